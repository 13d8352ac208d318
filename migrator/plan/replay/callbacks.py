"""A regularizer or an initializer ran when its variable was made. Now it runs again, and must see the same values."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from migrator.analyse.backward import STYLE
from migrator.analyse.sources import File, argument, dotted_parts
from migrator.analyse.trace import Event, Execution, Frame, Read
from migrator.analyse.values import Holder, Host, Node, nodes_in, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.syntax import call_of


def frozen_in_callbacks(facts: Facts, reinitializes: bool) -> Iterator[tuple[ast.AST, File]]:
    """For variables that host code makes. What a step makes is recorded with all else that the step does."""
    trace = facts.trace
    for variable in (node for node in trace.nodes if node.kind == "variable" and node.started):
        is_regularized = "regularizer" in variable.execution.file.text
        if facts.units.in_step(variable.execution) or not (reinitializes or is_regularized):
            continue
        span = _creation_of(variable)
        for read in facts.between(trace.reads, span):
            if _is_called_back(read, variable) and _changes_later(read, variable.started, variable.time, facts):
                yield whole_value(read), read.file
        for event in facts.between(trace.host_effects, span) if reinitializes and variable.initial else ():
            is_used = isinstance(event.node, ast.Call) and not isinstance(event.file.parents[event.node], ast.Expr)
            if is_used and _is_called_back(event, variable):
                yield event.node, event.file


def frozen_in_initial_values(facts: Facts) -> Iterator[tuple[ast.AST, File]]:
    """A later initialization evaluates them again. Their plain names are bound by then, but no attribute or item."""
    for variable in (node for node in facts.trace.nodes if node.op == "tf.Variable" and node.started):
        initial = argument(variable.site, 0, "initial_value") if isinstance(variable.site, ast.Call) else None
        if not initial or not any("random" in node.traits for node in upstream(variable.initial)):
            continue
        for read in facts.between(facts.trace.reads, _creation_of(variable)):
            is_part = not isinstance(whole := whole_value(read), ast.Name) and read.file.contains(initial, whole)
            if is_part and _changes_later(read, variable.started, variable.time, facts):
                yield whole, read.file


def _creation_of(variable: Node) -> Execution:
    return replace(variable.execution, start=variable.started, end=variable.time)


def late_reads(facts: Facts) -> Iterator[Read]:
    """Host values that change after a constraint or a backward function is made. A gradient step calls those."""
    trace = facts.trace
    for frame in (frame for frame in trace.frames if not frame.direct and _is_called_late(frame)):
        for read in facts.between(trace.reads, frame):
            if not nodes_in(read.value) and _changes_later(read, frame.start, frame.end, facts):
                yield read


def check_late_reads(facts: Facts) -> None:
    """Only the general form keeps a record of what such a function saw."""
    for read in late_reads(facts):
        refuse(read, f"`{read.name}` changes after this function is handed over; bind its value as a default argument")


def _is_called_late(frame: Frame) -> bool:
    caller = frame.caller.frame.function if frame.caller else None
    if frame.caller and caller and caller.style == STYLE and isinstance(frame.caller.node, ast.Return):
        return True
    given = (one.value for one in getattr(frame.call, "keywords", ()) if (one.arg or "").endswith("constraint"))
    return any(one is frame.node or dotted_parts(one)[-1:] == [getattr(frame.node, "name", "")] for one in given)


def _is_called_back(event: Event, variable: Node) -> bool:
    return (
        any(outer.frame.call is variable.site for outer in event.execution.chain()) or event.frame.call is variable.site
    )


def _changes_later(read: Read, start: int, end: int, facts: Facts) -> bool:
    if read.definitions[-1].time > start or facts.held_nodes(read.value, "variable"):
        return False
    held = list(facts.contents(read.value))
    changes = [change.end for value in held if isinstance(value, Host) for change in value.root.changes]
    changes += [change.time for value in held if isinstance(value, Holder) for change in value.mutations]
    return any(time > end for time in [*changes, *(made.time for made in facts.bindings_of(read))])


def whole_value(read: Read) -> ast.AST:
    """All of `config["decay"]`, short of a method that is called."""
    node, file = read.node, read.file
    while isinstance(parent := file.parents[node], ast.Attribute | ast.Subscript) and parent.value is node:
        if call_of(parent, file):
            break
        node = parent
    return node
