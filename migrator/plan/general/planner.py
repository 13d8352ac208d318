"""The stages of planning the general form. It asks the trace only where tensors are made, and where the graph runs."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from migrator.analyse.sources import File, walk
from migrator.analyse.trace import Problem, Refusal, Trace
from migrator.analyse.values import upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.run_checks import check_numbers
from migrator.dataflow.units import Units
from migrator.findings import Code
from migrator.plan.changes.api_names import rename_api
from migrator.plan.changes.checkpoints import change_checkpoints
from migrator.plan.changes.collected import Collected
from migrator.plan.changes.dead_code import remove_dead_code, removed_by
from migrator.plan.changes.dead_values import find_dead
from migrator.plan.changes.fetched_numbers import convert_fetched
from migrator.plan.changes.iterators import restart_iterators
from migrator.plan.changes.loop_lookups import loop_lookups
from migrator.plan.changes.models import new_store_for_each_test
from migrator.plan.changes.shared_sites import shared_site_problems
from migrator.plan.changes.sizes import change_sizes, filled_constants
from migrator.plan.changes.support_members import missing_members
from migrator.plan.changes.variables import change_in_place
from migrator.plan.data.builders import Builders, StepModule
from migrator.plan.data.changes import Apply, CallStep, KeepBranch, KeepItems, Record, Replacement, Stub
from migrator.plan.data.plan import Concern, Plan
from migrator.plan.general import calls, managed
from migrator.plan.general.blocks import plan_blocks
from migrator.plan.general.builders import mark_builders
from migrator.plan.general.graph_code import find_graph_code
from migrator.plan.general.host_work import record_host_work
from migrator.plan.oddities import races
from migrator.plan.oddities.search import find_common_oddities
from migrator.plan.sessions import Sessions, find_sessions, has_many_graphs
from migrator.plan.stubs import left_out

_NAMES = (("Model", "model"), ("GraphModel", "graph_model"), ("TracedModel", "traced_model"))
_MAX_CAUSES = 3


def make_general_plan(
    trace: Trace, files: list[File], stubs: Mapping[ast.stmt, str], causes: Sequence[Problem], has_graph_reader: bool
) -> Plan:
    """`causes` says why the other forms declined."""
    facts = Facts(trace, frozenset(), Units(trace, frozenset(), frozenset()))
    for run in facts.distinct_runs:
        check_numbers(run, upstream(run.nodes, run.fed), facts)
    sessions, (name, instance) = _sessions(facts), _free_names(files)

    # The calls that change in place, and what goes with the sessions.
    found = Collected([*map(_why, causes[:_MAX_CAUSES]), *find_common_oddities(facts), *races.in_general_form(facts)])
    found.add(Concern.API, [KeepBranch(shim, tuple(kept)) for shim, (_, kept) in trace.shims.items()])
    found.add(Concern.API, [Stub(statement, message) for statement, message in stubs.items()])
    found.add(Concern.API, rename_api(trace, left_out(trace, stubs)))
    found.supersede(Concern.API, [*filled_constants(facts), *loop_lookups(facts), *calls.no_ops(found.changes())])
    found.add(Concern.API, [*change_sizes(facts), *convert_fetched(facts), *missing_members(trace)])
    found.add(
        Concern.VARIABLES, [*calls.engine_calls(found.engine_calls, sessions, facts), *new_store_for_each_test(facts)]
    )
    found.add(
        Concern.VARIABLES, calls.postpone_assignments(change_in_place(found.engine_calls, sessions, facts), facts)
    )
    found.add(Concern.CHECKPOINTS, [*change_checkpoints(sessions, trace), *restart_iterators(trace)])
    found.add(Concern.RUNS, calls.replace_runs(dict.fromkeys(files, instance), sessions, facts))
    found.supersede(Concern.CHECKPOINTS, [*managed.change_managed(has_graph_reader, sessions.has_many_stores, facts)])
    dead, still_meant = find_dead({}, sessions, facts)
    living = managed.living_sessions(facts)
    dead = {node: file for node, file in dead.items() if node not in living}
    found.add(Concern.RUNS, (one for one in still_meant if one.node not in living))
    found.add(Concern.RUNS, remove_dead_code(dead, found.changes(), files, facts))

    # The builders, and what must not happen again when they are repeated.
    removed = removed_by(found.changes(), files) | left_out(trace, stubs)
    code = find_graph_code(facts, removed, sessions.has_many_stores)
    marked = mark_builders(code, removed, files, facts)
    found.add(Concern.VARIABLES, calls.change_members(marked, sessions, facts))
    replaced = {change.node for change in found.changes() if isinstance(change, Replacement)}
    found.add(Concern.EFFECTS, calls.postpone_effects(replaced | removed, files, facts))
    for change in record_host_work(marked, code, removed, sessions.reinitializes, files, facts):
        found.add(Concern.EFFECTS if isinstance(change, Apply) else Concern.VARIABLES, [change])
    found.add(Concern.VARIABLES, [Record(expression, "built") for expression in marked.expressions])
    lambdas = (one for one in marked.functions if isinstance(one, ast.Lambda))
    found.add(Concern.EFFECTS, [Apply(one, "support.builder") for one in (*lambdas, *marked.callees)])
    if problems := [*found.errors, *shared_site_problems(found.changes(), trace)]:
        raise Refusal(*problems)

    steps = [change.node for change in found.changes() if isinstance(change, CallStep)]
    steps += [run.node for run in trace.runs if run.form == "freeze"]
    steps += [call.node for call in trace.api_calls if "runs" in call.row.traits]
    functions = tuple(one for one in marked.functions if isinstance(one, ast.FunctionDef))
    modules = tuple(
        StepModule(first, name, instance) for first in _first_users([*steps, *code.sites, *marked.inside], steps, files)
    )
    builders = Builders(functions, tuple(plan_blocks(marked.blocks, removed | _thinned_out(found), files)), modules)
    hidden = frozenset(name for name in ("int", "bool", "list", "getattr") if not facts.is_builtin(name))
    written = {change.node for change in found.changes() if getattr(change, "target", "") == "tf.io.write_graph"}
    warnings = tuple(sorted({warning.finding() for warning in found.warnings if warning.node not in written}))
    return Plan(tuple(files), (), MappingProxyType(found.by_concern()), warnings, hidden, builders)


def _thinned_out(found: Collected) -> set[ast.AST]:
    """The items that go from tuples, such as the `sess` of `net, sess = ...`."""
    thinned = (one for one in found.changes() if isinstance(one, KeepItems))
    return {item for one in thinned for at, item in enumerate(getattr(one.node, "elts", ())) if at not in one.positions}


def _why(cause: Problem) -> Problem:
    message = f"this program gets the general form, which is harder to read. In the plainer ones, {cause.message}"
    return Problem(cause.file, cause.node, Code.GENERAL_FORM, message)


def _sessions(facts: Facts) -> Sessions:
    """A fetch that the analysis could not follow may be any initializer, and a loop or a file may set variables too."""
    trace, sessions = facts.trace, find_sessions(facts)
    has_many = has_many_graphs(trace) or managed.keeps_graphs_apart(trace)
    is_open = trace.problems or any("general" in call.row.traits for call in trace.api_calls)
    kept = {one.site for one in trace.specials if one.kind == "action"} if is_open else sessions.kept_initializers
    return replace(sessions, kept_initializers=kept, uses_store=True, has_many_stores=has_many)


def _free_names(files: list[File]) -> tuple[str, str]:
    taken = {name for file in files for name in file.identifiers}
    numbered = ((f"Model{number}", f"model_{number}") for number in itertools.count(2))
    return next(names for names in itertools.chain(_NAMES, numbered) if taken.isdisjoint(names))


def _first_users(users: Iterable[ast.AST], steps: list[ast.AST], files: list[File]) -> Iterator[ast.stmt]:
    """In each file that calls a step: the first statement at the top level that defines, builds or runs anything."""
    wanted = set(users)
    for file in (file for file in files if any(step in file.parents for step in steps)):
        body = file.tree.body
        yield next(
            one for one in body if isinstance(one, ast.FunctionDef | ast.ClassDef) or not wanted.isdisjoint(walk(one))
        )
