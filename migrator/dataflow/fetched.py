"""Follows a host expression back to the tensors that runs fetched for it, through names, lists, calls and sums."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from migrator.analyse.sources import argument, dotted_parts, statements_in
from migrator.analyse.trace import Definition
from migrator.analyse.values import Const, Holder, Map, Node, Seq, Value, options
from migrator.dataflow.facts import Facts
from migrator.dataflow.forms import single_indices
from migrator.dataflow.syntax import elements

ANY = ...  # an index that is not known
ALL_AXES = (ANY,) * 6
_MAX_VISITS = 200
_KEEP_THE_ITEMS = "array asarray copy list tuple iter islice reversed sorted flatten ravel reshape".split()  # noqa: SIM905
_KEEP_THE_SHAPE = ("abs", "sqrt", "exp", "log", "log10", "round", "square", "clip", "astype", "tanh", "float64")


class Origin(NamedTuple):
    """A value, with the indices that lead from it to the expression in question."""

    source: ast.AST | Value
    indices: tuple[object, ...] = ()
    is_computed: bool = False  # on the way, so that its type may have changed

    def to(self, source: ast.AST | Value, *indices: object) -> Origin:
        return Origin(source, (*indices, *self.indices)[: len(ALL_AXES)], self.is_computed)

    def item(self, source: ast.AST | Value) -> Origin:
        return Origin(source, self.indices[1:], self.is_computed)

    def operand(self, source: ast.AST, *indices: object) -> Origin:
        return self.to(source, *indices)._replace(is_computed=True)


def fetched_for(start: Origin, facts: Facts) -> Iterator[tuple[Node, Origin]]:
    pending, seen = [start], {start}
    for origin in pending:
        if isinstance(origin.source, Node):
            yield origin.source, origin
        elif len(seen) < _MAX_VISITS:
            is_value = isinstance(origin.source, Value)
            steps = _in_value(origin, facts) if is_value else _in_expression(origin, facts)
            pending += (new := [one for one in dict.fromkeys(steps) if one not in seen])
            seen.update(new)


def _in_value(origin: Origin, facts: Facts) -> Iterator[Origin]:
    """A fetch has the structure of its result, so one stands for the other."""
    value, index = origin.source, origin.indices[0] if origin.indices else None
    assert isinstance(value, Value)
    if value in facts.trace.fetched:
        yield from map(origin.to, options(facts.trace.fetched[value]))
    if not origin.indices or not isinstance(value, Holder):
        return
    items: list[Value] = []
    if isinstance(value, Seq):
        is_known = value.exact and type(index) is int and -len(value.items) <= index < len(value.items)
        items = [value.items[index]] if is_known and type(index) is int else value.items
    elif isinstance(value, Map):
        items = [
            one.value
            for one in value.entries
            if index is ANY or not isinstance(one.key, Const) or one.key.value == index
        ]
    yield from (origin.item(option) for item in items for option in options(item))
    for call in {change.node for change in value.mutations}:
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "append" and call.args:
            yield origin.item(call.args[0])


def _in_expression(origin: Origin, facts: Facts) -> Iterator[Origin]:
    node = origin.source
    assert isinstance(node, ast.AST)
    if runs := facts.runs_at.get(node):
        yield from (origin.to(option) for run in runs for option in options(run.fetch))
        return
    for read in facts.reads_at.get(node, ()):
        if facts.held_nodes(read.value, "tensor") or facts.held_nodes(read.value, "variable"):
            continue  # This is graph code.
        yield from map(origin.to, options(read.value))
        for made in {one.node: one for one in read.definitions}.values():
            yield from _bound(made, origin)
    for function in {frame.node for frame in facts.callees.get(node, ()) if frame.direct}:
        body = getattr(function, "body", [])
        statements = [ast.Return(body)] if isinstance(body, ast.expr) else statements_in(body, False)
        yield from (origin.to(one.value) for one in statements if isinstance(one, ast.Return) and one.value)
    match node:
        case ast.BinOp(left, _, right):
            yield from map(origin.operand, (left, right))
        case ast.UnaryOp(operand=operand):
            yield origin.operand(operand)
        case ast.IfExp(_, body, orelse):
            yield from map(origin.to, (body, orelse))
        case ast.Subscript(whole):
            indices = single_indices(node)
            yield origin.to(whole, *(one.value if isinstance(one, ast.Constant) else ANY for one in indices))
        case ast.ListComp(item) | ast.GeneratorExp(item) if origin.indices:
            yield origin.item(item)
        case ast.List(items) | ast.Tuple(items) if origin.indices:
            at = origin.indices[0]
            yield from map(origin.item, items[at : at + 1] if type(at) is int else items)
        case ast.Call() if node in facts.trace.foreign_calls:
            yield from _through_library(node, origin, facts)


def _through_library(call: ast.Call, origin: Origin, facts: Facts) -> Iterator[Origin]:
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    if call.func in facts.trace.references:
        return
    is_method = isinstance(call.func, ast.Attribute) and call.func not in facts.trace.externals
    given = [getattr(call.func, "value", call.func)] * is_method + call.args
    axis = argument(call, 1 - is_method, "axis")
    if not given:
        return
    if name in _KEEP_THE_ITEMS:
        yield origin.to(given[0])
    elif name in _KEEP_THE_SHAPE:
        yield origin.operand(given[0])
    elif name in ("max", "min") and dotted_parts(call.func) == [name]:
        yield from [origin.to(given[0], ANY)] if len(given) == 1 else map(origin.to, given)
    elif name in ("max", "min", "amax", "amin"):
        yield origin.to(given[0], *(ALL_AXES if axis is None else [ANY]))
    elif dotted_parts(call.func) == ["sum"] or (name in ("sum", "mean", "argmax") and axis is not None):
        yield origin.operand(given[0], ANY)
    elif name == "next":
        yield origin.to(given[0], ANY)
    elif name == "enumerate" and origin.indices[1:2] == (1,):
        yield origin.item(call).item(call).to(given[0], ANY)
    elif name == "zip" and len(origin.indices) > 1 and type(at := origin.indices[1]) is int:
        yield from (origin.item(call).item(call).to(column, ANY) for column in given[at : at + 1])
    elif name in ("values", "get") and is_method:
        yield origin.to(given[0], *[ANY] * (name == "get"))
    elif name == "items" and origin.indices[1:2] == (1,):
        yield origin.item(call).item(call).to(given[0], ANY)


def _bound(made: Definition, origin: Origin) -> Iterator[Origin]:
    """What a binding took its value from."""
    target, parents = made.node, made.file.parents
    if isinstance(target, ast.arg):
        frame = getattr(made.owner, "frame", None)
        if frame and frame.direct and isinstance(frame.call, ast.Call):
            names = [one.arg for one in frame.node.args.args]
            at = names.index(target.arg) - frame.implicit if target.arg in names else -1
            yield from map(origin.to, filter(None, [argument(frame.call, at, target.arg)]))
        return
    while (items := elements(parents.get(target))) and isinstance(target, ast.expr):
        origin, target = origin.to(target, items.index(target)), parents[target]
    match parents.get(target):
        case ast.Assign(value=value) | ast.NamedExpr(value=value):
            yield origin.to(value)
        case ast.AugAssign(total, value=value):
            yield from map(origin.operand, (total, value))
        case ast.For(iter=value) | ast.comprehension(iter=value):
            yield origin.to(value, ANY)
