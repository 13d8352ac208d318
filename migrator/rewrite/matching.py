"""Pairs a file's `ast` nodes with its libcst nodes. It goes by structure, which is ten times as fast as by position."""

from __future__ import annotations

import ast
from collections.abc import Callable, Container, Iterator, Sequence
from operator import attrgetter
from typing import Any

import libcst as cst

Pairs = Iterator[tuple[Any, Any]]


def _same(*fields: str) -> dict[str, str]:
    return {field: field for field in fields}


_BLOCKS = {"body": "body", "orelse": "orelse"}
_DEFINITION = {"decorator_list": "decorators", "body": "body"}
# For each class of `ast` node, its fields and the libcst fields that hold the same.
_FIELDS: dict[str, dict[str, str]] = {
    **dict.fromkeys(("Module", "match_case"), _same("body")),
    **dict.fromkeys(("FunctionDef", "AsyncFunctionDef"), _DEFINITION | {"args": "params", "returns": "returns"}),
    "ClassDef": _DEFINITION | _same("bases", "keywords"),
    "Lambda": {"args": "params", "body": "body"},
    **dict.fromkeys(("If", "While", "IfExp"), _BLOCKS | _same("test")),
    **dict.fromkeys(("For", "AsyncFor"), _BLOCKS | _same("target", "iter")),
    **dict.fromkeys(("With", "AsyncWith"), _same("items", "body")),
    **dict.fromkeys(("Try", "TryStar"), _BLOCKS | _same("handlers", "finalbody")),
    "ExceptHandler": _same("type", "body"),
    "Match": _same("subject", "cases"),
    "withitem": {"context_expr": "item", "optional_vars": "asname"},
    "Assign": _same("targets", "value"),
    **dict.fromkeys(("AugAssign", "NamedExpr"), _same("target", "value")),
    "AnnAssign": _same("target", "annotation", "value"),
    "Raise": _same("exc", "cause"),
    "Assert": _same("test", "msg"),
    **dict.fromkeys(("Import", "ImportFrom"), _same("names")),
    **dict.fromkeys(("Expr", "Return", "Attribute", "Starred", "Yield", "YieldFrom", "keyword"), _same("value")),
    "arg": _same("annotation"),
    "BinOp": _same("left", "right"),
    "UnaryOp": {"operand": "expression"},
    "Await": {"value": "expression"},
    "Compare": {"left": "left", "comparators": "comparisons"},
    **dict.fromkeys(("List", "Tuple", "Set"), {"elts": "elements"}),
    "Slice": _same("lower", "upper", "step"),
}
# libcst nodes that only hold another, which is what the `ast` node stands for.
_HOLDERS: dict[type, Callable[[Any], Any]] = {
    **dict.fromkeys((cst.IndentedBlock, cst.SimpleStatementSuite, cst.Else, cst.Finally), attrgetter("body")),
    **dict.fromkeys((cst.Element, cst.Index), attrgetter("value")),
    cst.AssignTarget: attrgetter("target"),
    cst.Decorator: attrgetter("decorator"),
    cst.Annotation: attrgetter("annotation"),
    cst.AsName: attrgetter("name"),
    cst.From: attrgetter("item"),
    cst.ComparisonTarget: attrgetter("comparator"),
    cst.SubscriptElement: attrgetter("slice"),
}


def match(tree: ast.AST, module: cst.CSTNode, unparsed: Container[ast.AST] = ()) -> dict[ast.AST, cst.CSTNode]:
    """A statement that has a line to itself is paired with that line."""
    found = {}
    pending: list[tuple[Any, Any]] = [(tree, module)]
    for node, twin in pending:
        while type(twin) in _HOLDERS:
            twin = _HOLDERS[type(twin)](twin)
        if node is None or twin is None or type(twin) is cst.ImportStar:
            continue
        if type(node) is list:
            pending += zip(node, _spread(twin), strict=True) if node else ()
            continue
        if type(twin) is cst.Arg and not isinstance(node, ast.keyword | ast.Starred):
            twin = twin.value
        found[node], kind = twin, type(node).__name__
        if type(twin) is cst.SimpleStatementLine:
            if node in unparsed:
                continue
            twin = twin.body[0]
        if kind in _FIELDS:
            pending += [(getattr(node, own), getattr(twin, other)) for own, other in _FIELDS[kind].items()]
        if kind in _SPECIAL:
            pending += _SPECIAL[kind](node, twin)
    return found


def _spread(twins: Any) -> list[Any]:
    """Statements that share a line count one by one, and an `elif` is a block of one."""
    if type(twins) in (cst.If, cst.ImportStar):
        return [twins]
    shared = ((twin.body if type(twin) is cst.SimpleStatementLine and twin.body[1:] else [twin]) for twin in twins)
    return [twin for parts in shared for twin in parts]


def _call(node: ast.Call, twin: cst.Call) -> Pairs:
    yield node.func, twin.func
    yield node.args, [given for given in twin.args if not given.keyword and given.star != "**"]
    yield node.keywords, [given for given in twin.args if given.keyword or given.star == "**"]


def _parameters(node: ast.arguments, twin: cst.Parameters) -> Pairs:
    positional = [*twin.posonly_params, *twin.params]
    yield [*node.posonlyargs, *node.args, *node.kwonlyargs], [*positional, *twin.kwonly_params]
    yield node.defaults, [parameter.default for parameter in positional if parameter.default]
    yield node.kw_defaults, [parameter.default for parameter in twin.kwonly_params]
    yield from ((node.vararg, twin.star_arg), (node.kwarg, twin.star_kwarg))


def _subscript(node: ast.Subscript, twin: cst.Subscript) -> Pairs:
    """The tuple in `x[a, b]` has no node of its own."""
    is_bare = isinstance(node.slice, ast.Tuple) and not isinstance(getattr(twin.slice[0].slice, "value", 0), cst.Tuple)
    yield node.value, twin.value
    if isinstance(node.slice, ast.Tuple) and (
        is_bare or len(twin.slice) > 1 or isinstance(twin.slice[0].comma, cst.Comma)
    ):
        yield (
            [getattr(one, "value", one) if isinstance(one, ast.Starred) else one for one in node.slice.elts],
            twin.slice,
        )
    else:
        yield node.slice, twin.slice[0]


def _chain(node: ast.BoolOp, twin: Any) -> Pairs:
    for value in node.values[:0:-1]:
        yield value, twin.right
        twin = twin.left
    yield node.values[0], twin


def _dict(node: ast.Dict, twin: cst.Dict) -> Pairs:
    yield node.keys, [getattr(element, "key", None) for element in twin.elements]
    yield node.values, [element.value for element in twin.elements]


def _comprehension(node: Any, twin: Any) -> Pairs:
    yield from ((getattr(node, part), getattr(twin, part)) for part in ("elt", "key", "value") if hasattr(node, part))
    loop = twin.for_in
    for own in node.generators:
        yield from ((own.target, loop.target), (own.iter, loop.iter), (own.ifs, [one.test for one in loop.ifs]))
        loop = loop.inner_for_in


def _formatted(node: ast.JoinedStr, twin: cst.CSTNode) -> Pairs:
    def fields(parts: Sequence[Any]) -> Iterator[Any]:
        for part in parts:
            if isinstance(part, cst.ConcatenatedString | cst.FormattedString):
                yield from fields(part.parts if isinstance(part, cst.FormattedString) else [part.left, part.right])
            elif isinstance(part, cst.FormattedStringExpression):
                yield from (part.expression, *fields(part.format_spec or ()))
            elif isinstance(part, ast.FormattedValue):
                yield from (part.value, *fields(getattr(part.format_spec, "values", ())))

    yield list(fields(node.values)), list(fields([twin]))


def _delete(node: ast.Delete, twin: cst.Del) -> Pairs:
    is_list = isinstance(twin.target, cst.Tuple) and not twin.target.lpar
    yield node.targets, getattr(twin.target, "elements", ()) if is_list else [twin.target]


_SPECIAL: dict[str, Callable[[Any, Any], Pairs]] = {
    "Call": _call,
    "arguments": _parameters,
    "Subscript": _subscript,
    "BoolOp": _chain,
    "Dict": _dict,
    "JoinedStr": _formatted,
    "Delete": _delete,
    "match_case": lambda node, twin: iter([(node.guard, twin.guard)]),
    **dict.fromkeys(("ListComp", "SetComp", "DictComp", "GeneratorExp"), _comprehension),
}
