"""Datasets need no threads to be started. The calls that started them go, with a coordinator that served only them.

A program that has runners of its own keeps them all.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Set

from migrator.analyse.sources import File
from migrator.analyse.trace import Read, Trace
from migrator.analyse.values import Host, options
from migrator.plan.data.changes import Change, Remove, Rename, Substitute
from migrator.plan.data.values import Constant, Container

_START, _COORDINATOR = "tf.train.start_queue_runners", "tf.train.Coordinator"
_RUNNER = "tf.train.QueueRunner"


def remove_runners(trace: Trace, skipped: Set[ast.AST]) -> Iterator[Change]:
    starts = {
        node: file for node, (file, api) in trace.references.items() if api.name == _START and node not in skipped
    }
    calls = {call: file for node, file in starts.items() if getattr(call := file.parents[node], "func", None) is node}
    if not calls:
        return
    if any(one.row.name == _RUNNER for one in trace.api_calls):
        yield from (Rename(node, "support.start_queue_runners") for node in starts)
        return
    made = {one.node: one.file for one in trace.api_calls if one.row.name == _COORDINATOR} | calls
    reads = [read for read in trace.reads if any(_is_runner_value(one) for one in options(read.value))]
    changes = [_without(read, calls.keys()) for read in reads] + [
        _unassigned(call, file) for call, file in made.items()
    ]
    if all(changes):
        yield from {change.node: change for change in changes if change}.values()
        return
    for call, file in calls.items():
        parent = file.parents[call]
        yield Remove(parent) if isinstance(parent, ast.Expr) else Substitute(call, Container("list", ()))


def _is_runner_value(value: object) -> bool:
    return isinstance(value, Host) and value.origin in (_START, _COORDINATOR)


def _unassigned(call: ast.AST, file: File) -> Change | None:
    match statement := file.parents[call]:
        case ast.Expr() | ast.Assign([ast.Name()]):
            return Remove(statement)
    return None


def _without(read: Read, starts: Set[ast.AST]) -> Change | None:
    """What becomes of this use of a coordinator or of the threads, if it can go."""
    file, statement = read.file, read.file.statement_of(read.node)
    if not isinstance(read.node, ast.Name) or any(isinstance(one.node, ast.arg) for one in read.definitions):
        return None
    if start := next((outer for outer in file.ancestors(read.node) if outer in starts), None):
        return _unassigned(start, file)
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(), "join"), [] | [ast.Name()])):
            given = statement.value.args if isinstance(statement.value, ast.Call) else []
            return Remove(statement) if all(_reads_runners(one, read) for one in given) else None
        case ast.Expr(ast.Call(ast.Attribute(owner, "request_stop"), [], [])) if owner is read.node:
            return None if _is_polled_later(statement, file) else Remove(statement)
        case ast.For(ast.Name(), threads, [ast.Expr(ast.Call(ast.Attribute(ast.Name(), "join")))], []):
            return Remove(statement) if threads is read.node else None
        case ast.While(ast.UnaryOp(ast.Not(), ast.Call(ast.Attribute(owner, "should_stop"))) as test):
            return Substitute(test, Constant(True)) if owner is read.node else None
        case ast.If(ast.Call(ast.Attribute(owner, "should_stop")), [ast.Break()], []) if owner is read.node:
            return Remove(statement)
    return None


def _reads_runners(node: ast.expr, beside: Read) -> bool:
    scope, name = beside.frame.scope, getattr(node, "id", "")
    return scope is not None and name in scope.names and all(map(_is_runner_value, options(scope.names[name].value)))


def _is_polled_later(statement: ast.stmt, file: File) -> bool:
    """Whether a `should_stop` may see this request."""
    loops = [outer for outer in file.ancestors(statement) if isinstance(outer, ast.For | ast.While)]
    polls = [node for node in file.parents if isinstance(node, ast.Attribute) and node.attr == "should_stop"]
    scope = file.scope_of(statement)
    return any(
        file.scope_of(poll) is not scope
        or poll.lineno > statement.lineno
        or any(file.contains(one, poll) for one in loops)
        for poll in polls
    )
