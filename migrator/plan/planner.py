"""The stages of planning, in order. Each takes what earlier ones gave, changes none of it, and gives data."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from types import MappingProxyType

from migrator.analyse.sources import File
from migrator.analyse.trace import Refusal
from migrator.dataflow.stages import Dataflow
from migrator.plan.changes.api_names import rename_api
from migrator.plan.changes.branches import keep_both_branches
from migrator.plan.changes.checkpoints import change_checkpoints
from migrator.plan.changes.collected import Collected
from migrator.plan.changes.dead_code import remove_dead_code, remove_leftovers, removed_by
from migrator.plan.changes.dead_values import find_dead
from migrator.plan.changes.effects import order_effects
from migrator.plan.changes.escapes import change_escapes
from migrator.plan.changes.fetched_numbers import convert_fetched
from migrator.plan.changes.host_arrays import copy_changing_arrays
from migrator.plan.changes.iterators import restart_iterators
from migrator.plan.changes.loop_lookups import loop_lookups
from migrator.plan.changes.members import change_members, supplied_calls
from migrator.plan.changes.models import change_bases, change_places, finish_models, rename_owned
from migrator.plan.changes.runs import initialize_directly, replace_runs
from migrator.plan.changes.session_flags import rename_session_flags
from migrator.plan.changes.shared_sites import shared_site_problems
from migrator.plan.changes.signatures import call_signed, describe_by_specs, drop_key_parameters, sign_steps
from migrator.plan.changes.sizes import change_sizes, filled_constants
from migrator.plan.changes.support_members import missing_members
from migrator.plan.changes.variables import change_variables, unseeded_draws
from migrator.plan.data.changes import CallStep, KeepBranch, Stub
from migrator.plan.data.models import moved_by
from migrator.plan.data.plan import Concern, Plan
from migrator.plan.methods.assembly import plan_methods
from migrator.plan.methods.helpers import keyword_gradients, pass_tensors
from migrator.plan.methods.regions import find_regions
from migrator.plan.methods.signatures import find_signatures
from migrator.plan.methods.statements import Statements
from migrator.plan.methods.tapes import step_optimizers
from migrator.plan.models.attributes import find_attributes
from migrator.plan.models.bases import families_with_plain_base
from migrator.plan.models.classes import find_classes
from migrator.plan.models.forms import choose_form
from migrator.plan.models.holdings import Holdings
from migrator.plan.models.layout import place_classes
from migrator.plan.models.optimizers import find_hoistable
from migrator.plan.models.receivers import runs_that_need_steps
from migrator.plan.oddities.search import find_oddities
from migrator.plan.replay.recording import plan_replay
from migrator.plan.sessions import find_sessions
from migrator.plan.steps.builds import plan_builds
from migrator.plan.steps.escapes import decide_fates, find_escapes
from migrator.plan.steps.fetches import plan_fetches
from migrator.plan.steps.runs import plan_steps
from migrator.plan.stubs import left_out


def make_plan(flow: Dataflow, files: list[File], stubs: Mapping[ast.stmt, str]) -> Plan:
    facts, trace = flow.facts, flow.facts.trace

    # The models: which classes there are, and what they keep.
    sessions, hoisted, step_runs = find_sessions(facts), find_hoistable(flow), runs_that_need_steps(flow)
    classes = find_classes(flow, step_runs.values(), files)
    form = choose_form(flow, sessions, classes, hoisted)
    attributes = find_attributes(flow, classes, form.stability, hoisted, form.lifted)
    sessions, replay = form.sessions, plan_replay(flow, form.sessions, form.stability, form.hoisted)

    # The steps: what each computes, takes and returns, and where variables are built.
    fetches = plan_fetches(flow)
    steps, attributes = plan_steps(step_runs, fetches, flow, replay, classes, attributes)
    escapes = find_escapes(steps, flow)
    builds, attributes = plan_builds(steps.all, escapes.exported, flow, replay, classes, attributes)
    fates = decide_fates(escapes, steps, builds, flow)
    ordering = order_effects(fetches, escapes, flow, replay, attributes)

    # The methods that they are cut into.
    helpers = pass_tensors(flow, ordering.vanished)
    regions = find_regions([*steps.all, *(step for build in builds for step in build.own)], flow, replay, classes)
    statements = Statements(flow, replay, attributes, ordering, helpers)
    methods, attributes = plan_methods(steps, builds, regions, fetches, unseeded_draws(trace) & facts.live, statements)

    # The changes in place.
    found = Collected([*flow.schedule.races.values(), *helpers.warnings, *methods.warnings, *find_oddities(flow)])
    found.add(Concern.MODELS, helpers.changes)
    built, tape_changes = step_optimizers(form.optimizers, form.is_saved, methods.tape_changes)
    found.add(Concern.EFFECTS, [*ordering.changes, *tape_changes])
    found.add(Concern.API, [KeepBranch(shim, tuple(kept)) for shim, (_, kept) in trace.shims.items()])
    found.add(Concern.API, [Stub(statement, message) for statement, message in stubs.items()])
    found.add(Concern.API, [*rename_api(trace, left_out(trace, stubs)), *change_members(facts)])
    found.supersede(Concern.API, [*filled_constants(facts), *loop_lookups(facts), *keyword_gradients(helpers, facts)])
    found.add(
        Concern.API,
        [*change_sizes(facts), *convert_fetched(facts), *copy_changing_arrays(facts), *missing_members(trace)],
    )
    found.add(Concern.EFFECTS, keep_both_branches(facts))
    found.add(Concern.VARIABLES, change_variables(found.engine_calls, sessions, replay, facts))
    found.withdraw(form.callees)
    found.add(Concern.VARIABLES, [*form.changes, *built])
    found.add(Concern.CHECKPOINTS, [*change_checkpoints(sessions, trace), *restart_iterators(trace)])
    found.supersede(Concern.CHECKPOINTS, [*initialize_directly(fetches, steps, sessions)])
    found.add(Concern.RUNS, replace_runs(steps, methods.of_step, fetches, sessions, facts))
    passed_on, unused = change_escapes(fates, steps, classes, flow)
    dead, still_meant = find_dead(unused, sessions, facts)
    found.add(Concern.RUNS, [*passed_on, *still_meant])
    found.add_unless_replaced(Concern.API, supplied_calls(found.engine_calls, ordering.vanished, facts))
    found.add(Concern.RUNS, remove_dead_code(dead, found.changes(), files, facts))
    found.add_unless_replaced(Concern.RUNS, rename_session_flags(found.changes(), files, facts))
    if problems := [*found.errors, *shared_site_problems(found.changes(), trace)]:
        raise Refusal(*problems)

    # Where new classes go. This comes last, since a set-up can move past the statements that were removed.
    removed = removed_by(found.changes(), files)
    layout, attributes = place_classes(methods.builds, removed, flow, replay.built, classes, attributes)

    # Signatures. Whether a decorator can name a step's inputs depends on where its class stands.
    calls = {change.node: change for change in found.changes(Concern.RUNS) if isinstance(change, CallStep)}
    signatures = find_signatures(steps, calls, methods, builds, layout, flow, classes, attributes)
    specs = describe_by_specs(steps, signatures, facts)
    methods, layout = sign_steps(methods, layout, signatures, specs.keys(), attributes, facts)
    found.withdraw({getattr(site, "func", site) for site in specs})
    found.supersede(Concern.RUNS, [*specs.values(), *call_signed(calls, signatures, fetches, facts)])
    found.add_unless_replaced(Concern.RUNS, drop_key_parameters(steps, specs.keys(), classes, facts))

    plain = set() if sessions.uses_store else families_with_plain_base(classes, Holdings(flow, attributes))
    models = tuple(finish_models(methods, layout, plain, classes, attributes, facts))
    renames, aliases = rename_owned(layout, attributes, facts)
    found.add(Concern.MODELS, change_bases((cls for cls in classes.all if cls.family not in plain), is_plain=False))
    found.add(Concern.VARIABLES, change_bases((cls for cls in classes.all if cls.family in plain), is_plain=True))
    found.add(Concern.MODELS, [*change_places(layout, sessions.uses_store, classes, attributes, facts), *aliases])
    found.add_unless_replaced(Concern.VARIABLES, renames)
    gone = (removed | moved_by(models)) - {change.node for change in found.changes(Concern.MODELS)}
    found.add(Concern.MODELS, remove_leftovers(gone, escapes.exported, attributes, facts))
    found.add_stand_ins(trace.stand_ins)

    hidden = frozenset(name for name in ("int", "bool", "list", "getattr") if not facts.is_builtin(name))
    warnings = tuple(sorted({warning.finding() for warning in found.warnings}))
    return Plan(tuple(files), models, MappingProxyType(found.by_concern()), warnings, hidden)
