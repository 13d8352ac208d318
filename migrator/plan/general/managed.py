"""Managed sessions, which become loops of the support module, and graph files."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from migrator.analyse.managed import is_managed
from migrator.analyse.sources import argument
from migrator.analyse.trace import Problem, Refusal, Run, Trace
from migrator.analyse.values import Special, is_none, options
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.findings import Code
from migrator.plan.data.changes import CallInstead, Rename, Replacement, Substitute
from migrator.plan.data.values import Ref

_METHODS = {"managed_session": "running", "prepare_or_wait_for_session": "start"}


def general_only(trace: Trace, has_graph_reader: bool) -> Iterator[Problem]:
    """What only the general form has. `has_graph_reader` says that a script beside this one loads a `.meta` file."""
    calls = {call.row.name: call for call in reversed(trace.api_calls) if "general" in call.row.traits}
    for name, call in reversed(calls.items()):
        yield call.problem(Code.GENERAL_FORM, f"there is no `{name.removeprefix('tf.')}`")
    yield from trace.for_general_form.values()
    for save in [one for one in trace.specials if one.kind == "save" and has_graph_reader][:1]:
        assert save.execution and save.site
        yield Problem(save.execution.file, save.site, Code.GENERAL_FORM, "this writes no graph, and a script loads one")


def _reads_file(trace: Trace) -> bool:
    return any("import_" in call.row.name or call.row.name == "tf.saved_model.load" for call in trace.api_calls)


def keeps_graphs_apart(trace: Trace) -> bool:
    """A file's tensors are found by name, so those of two graphs must not meet, even if neither has a variable."""
    return _reads_file(trace) and any(one.kind == "graph" and one.site for one in trace.specials)


def living_sessions(facts: Facts) -> set[ast.AST]:
    """Expressions that give a session and stay: a monitored one is a loop now, and a supervisor still starts."""
    trace = facts.trace
    made = {one.site for one in trace.specials if one.site and is_managed(one)}
    uses = (*trace.uses, *trace.inspections) if made else ()
    mentions = {use.node for use in uses if is_managed(use.value, "Monitored")}
    for problem in (one for one in trace.problems if mentions and "the session" in one.message):
        raise Refusal(problem)
    return made | mentions


def loop_of(runs: list[Run], facts: Facts) -> Ref | None:
    """The monitored session that this run is a step of, with its hooks."""
    receiver = _session_of(runs[0])
    values = [one for use in facts.uses_at[receiver] for one in options(use.value) if not is_none(one)]
    monitored = [is_managed(one, "Monitored") for one in values if isinstance(one, Special) and one.kind == "session"]
    if any(monitored) and not all(monitored):
        refuse(runs[0], "this runs a monitored session in one call and a plain one in another; write one run for each")
    if any(monitored) and runs[0].form == "scipy":
        refuse(runs[0], "this runs the hooks of a monitored session for each of SciPy's trials; pass a plain session")
    return Ref(receiver) if receiver and any(monitored) else None


def _session_of(run: Run) -> ast.expr | None:
    """The expression that names the run's session."""
    call = run.node
    assert isinstance(call, ast.Call)
    if run.form == "run":
        return getattr(call.func, "value", None)
    if run.form == "eval":  # A variable's takes no feed.
        return argument(call, 1, "session") or (None if run.feed else argument(call, 0, "session"))
    return argument(call, 0, "sess" if run.form == "global_step" else "session")


def change_managed(has_graph_reader: bool, has_many_stores: bool, facts: Facts) -> Iterator[Replacement]:
    """These take the place of what the table gives."""
    trace = facts.trace
    writes_graph = has_graph_reader or any(call.row.name.endswith("export_meta_graph") for call in trace.api_calls)
    for call in (call for call in trace.api_calls if isinstance(call.node, ast.Call)):
        function: Any = getattr(call.node, "func", call.node)
        kind, _, method = call.row.name.partition(".")
        if kind == "supervisor" and (method := _METHODS.get(method, method)) != function.attr:
            yield Substitute(function, Ref(function.value, (method,)))
        elif call.row.name == "tf.train.Saver" and writes_graph and function in trace.references:
            yield Rename(function, "support.GraphCheckpoints")
        elif call.row.name.startswith("graph."):
            if call.row.name == "graph.get_operations" and not _reads_file(trace):
                message = "the operations that code makes differ in TensorFlow 2; keep the tensors that this looks for"
                refuse(call, message, Code.GRAPH_API)
            yield CallInstead(call.node, call.row.target, (function.value,) * has_many_stores)
        elif call.row.name == "tf.io.write_graph" and not any(one.site is call.node for one in trace.specials):
            yield Rename(function, "tf.io.write_graph")
