"""The order in which the plan is made. Each stage relies on those above it, and the first refusal ends the plan."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass

from migrator.analyse.sources import File
from migrator.analyse.trace import Problem, Refusal, Trace
from migrator.plan import placement
from migrator.plan.callers import warnings_for_callers
from migrator.plan.calls.dead import DeadCode
from migrator.plan.calls.graph_calls import GraphCalls
from migrator.plan.calls.renames import Renames, name_problems
from migrator.plan.calls.shared_sites import shared_site_problems
from migrator.plan.edits import Edits
from migrator.plan.flow.demands import align, check_feeds, demands_of
from migrator.plan.flow.facts import Facts
from migrator.plan.flow.handover import check_displays, mark_handed_over
from migrator.plan.flow.needs import Needs
from migrator.plan.methods.assembly import write_methods
from migrator.plan.methods.classes import write_classes
from migrator.plan.methods.group_methods import GroupWriter
from migrator.plan.methods.layout import Layout
from migrator.plan.methods.lifting import Lifting
from migrator.plan.methods.setups import Setups
from migrator.plan.methods.statements import Statements
from migrator.plan.methods.step_methods import StepWriter, run_of
from migrator.plan.models import optimizers
from migrator.plan.models.builds import Builds
from migrator.plan.models.captures import Captures
from migrator.plan.models.escapes import Escapes
from migrator.plan.models.fetches import Results
from migrator.plan.models.groups import group_units
from migrator.plan.models.homes import Homes
from migrator.plan.models.sites import Sites
from migrator.plan.models.step_builder import StepBuilder
from migrator.plan.models.steps import Step
from migrator.plan.replay.effects import Effects
from migrator.plan.replay.guards import Guards
from migrator.plan.replay.host_work import Replay
from migrator.plan.replay.sessions import Sessions
from migrator.plan.resets import reset_between_tests
from migrator.plan.restate.idioms import restate_idioms
from migrator.plan.retries import Split
from migrator.plan.stubs import left_out


@dataclass
class Plan:
    edits: Edits
    warnings: list[Problem]
    steps: list[Step]


def plan(trace: Trace, files: list[File], stubs: Mapping[ast.stmt, str]) -> Plan:
    """Runs the stages, and starts again whenever one of them asks for smaller units."""
    skipped = left_out(trace, stubs)
    restate_idioms(trace)
    _stop_for([*name_problems(trace, skipped), *trace.problems])
    split: set[ast.AST] = set()
    while True:
        edits = Edits(stubbed=dict(stubs), unwrapped={shim: kept for shim, (_, kept) in trace.shims.items()})
        try:
            return _run_stages(Facts(trace, split), files, skipped, edits)
        except Split as request:
            if split.issuperset(request.nodes):
                raise AssertionError("the same split was asked for twice") from None
            split.update(request.nodes)


def _run_stages(facts: Facts, files: list[File], skipped: set[ast.AST], edits: Edits) -> Plan:
    trace = facts.trace
    _stop_for(trace.problems)
    placement.check_loose_nodes(facts)
    computing = [unit for unit in facts.units.by_node.values() if unit.role == "compute"]
    placement.split_mixed_statements(computing, facts)

    # What the runs need.
    sessions, needs = Sessions(facts), Needs(facts)
    sessions.check()
    mark_handed_over(facts, needs)
    demands = [demand for run in trace.runs for demand in demands_of(run, facts, needs)]
    align(demands, facts, needs)
    check_feeds(demands)
    check_displays(demands, needs)
    effects = Effects(facts, needs, demands)
    guards = Guards(effects, demands)

    # Where the code goes: with its run, or into a model that holds it.
    homes, replay = Homes(facts, needs, files), Replay(facts, needs, demands, sessions.reinitializes)
    captures = Captures(facts, needs, replay, homes, edits)
    hoisted = optimizers.find_hoistable(computing, facts)
    with_run = placement.units_that_go_with_their_run(computing, demands, facts)
    placement.keep_host_work_in_place(computing, with_run, facts)
    held = [unit for unit in computing if unit not in with_run]
    replay.plan(held, guards, effects, sessions.sees_slots, hoisted)
    placement.find_homes(held, captures)
    setups = Setups(captures)
    optimizers.hoist(hoisted, captures)
    for unit in held:
        captures.plan(unit)

    # The steps, and what they return.
    builder, results = StepBuilder(captures, effects, with_run), Results(effects)
    sites = Sites(builder, results, sessions, demands)
    for variants in sites.variants.values():
        results.of(run_of(variants[0]))
    results.dissolve(edits)
    escapes = Escapes(sites)
    results.drop_unused_names(edits, {read.node for read in escapes.reads})
    builds = Builds(sites, held)
    guarded = [execution for executions in guards.executions.values() for execution in executions]
    guards.edit(edits, replay.executions_that_record(guarded))
    effects.edit(edits)

    # The methods. It is settled by now which mentions vanish.
    lifting = Lifting(facts, needs, edits, results.vanishes)
    groups = group_units(held, [*sites.steps, *builds.own_steps], homes, effects, replay)
    writer = StepWriter(GroupWriter(Statements(builder, results, lifting), groups, builds.exports))
    calls = GraphCalls(facts, sessions, replay, edits)
    methods = write_methods(sites, builds, writer, calls)

    # The edits in place.
    renames = Renames(trace, edits, skipped)
    calls.edit(renames.engine_calls)
    sites.edit(writer.parameter_names)
    escapes.edit()
    sessions.edit(edits)
    replay.edit(edits)
    dead = DeadCode(facts, sessions, edits, escapes.unused)
    _stop_for([*renames.problems, *trace.problems, *shared_site_problems(trace, edits)])

    # The classes. They come last, since a set-up can move past the statements that were removed.
    write_classes(Layout(setups, captures), sites, builds, held, methods)
    if sessions.uses_store:
        reset_between_tests(trace, edits)
    dead.keep_model_state()
    dead.remove_emptied_methods()

    warnings = [*sessions.warnings(), *effects.warnings, *calls.warnings, *lifting.warnings]
    return Plan(edits, warnings + warnings_for_callers(groups, facts), sites.steps)


def _stop_for(problems: list[Problem]) -> None:
    if problems:
        raise Refusal(*problems)
