"""Short ways to make and walk libcst nodes."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any, TypeVar

import libcst as cst

Expression = cst.BaseExpression
Entry = TypeVar("Entry", bound=cst.CSTNode)

PARENTHESES: dict[str, Any] = {"lpar": [cst.LeftParen()], "rpar": [cst.RightParen()]}
BARE: dict[str, Any] = {"lpar": [], "rpar": []}
_TIGHT_EQUALS = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.BaseList, cst.BaseDict, cst.BaseSet, cst.SimpleString)
_SEVERAL = cst.FlattenSentinel
_NO_CODE = ("whitespace", "lpar", "rpar", "comma", "dot", "equal", "bracket", "brace", "lines", "semicolon", "operator")


class Kinds(dict[type, bool]):
    """`kinds[type(node)]` is `isinstance`, which takes ten times as long for libcst's abstract classes."""

    def __init__(self, *classes: type) -> None:
        self._classes = classes

    def __missing__(self, kind: type) -> bool:
        self[kind] = issubclass(kind, self._classes)
        return self[kind]


def dotted(owner: Expression, *names: str) -> Expression:
    for name in names:
        owner = cst.Attribute(atom(owner), cst.Name(name))
    return owner


def call(function: Expression, *arguments: Expression | cst.Arg) -> cst.Call:
    given = [one if isinstance(one, cst.Arg) else cst.Arg(item(one)) for one in arguments]
    return cst.Call(atom(function), given)


def keyword(name: str | None, value: Expression) -> cst.Arg:
    return with_keyword(cst.Arg(item(value)), name) if name else cst.Arg(item(value))


def with_keyword(given: cst.Arg, name: str) -> cst.Arg:
    return given.with_changes(keyword=cst.Name(name), equal=given.equal if given.keyword else _TIGHT_EQUALS)


def parameter(name: str, default: Expression | None = None) -> cst.Param:
    return cst.Param(cst.Name(name), None, _TIGHT_EQUALS if default else cst.MaybeSentinel.DEFAULT, default, star="")


def function_of(body: Expression, *parameters: cst.Param) -> cst.Lambda:
    return cst.Lambda(cst.Parameters(parameters), item(body))


def listed(values: Sequence[Expression]) -> Expression:
    """As they follow `return`: one value, or a tuple without parentheses."""
    return values[0] if len(values) == 1 else cst.Tuple([cst.Element(item(value)) for value in values], **BARE)


def atom(node: Expression) -> Expression:
    """Safe next to an operator, or before a dot."""
    return node if node.lpar or isinstance(node, _ATOMS) else node.with_changes(**PARENTHESES)


def item(node: Expression) -> Expression:
    """Safe between commas."""
    return atom(node) if isinstance(node, cst.Tuple | cst.GeneratorExp | cst.Yield | cst.NamedExpr) else node


def appended(entries: Sequence[Entry], new: Iterable[Entry]) -> list[Entry]:
    """Arguments or parameters. What stood between the last one and the closing bracket stays there."""
    result = [*entries, *new]
    if entries and len(result) > len(entries):
        last: Any = entries[-1]
        spaced = {"value": item(last.value)} if isinstance(last, cst.Arg) else {}
        result[len(entries) - 1] = last.with_changes(**_ending(type(last)(cst.Name("_"))), **spaced)
        result[-1] = result[-1].with_changes(**_ending(last))
    return result


def without(entries: Sequence[Entry], kept: Sequence[Entry]) -> list[Entry]:
    """The comma after an entry goes with it, or else the one before."""
    return [*kept[:-1], kept[-1].with_changes(**_ending(entries[-1]))] if kept else []


def _ending(entry: cst.CSTNode) -> dict[str, Any]:
    parts = ("comma", "whitespace_after_arg", "whitespace_after_param")
    return {part: getattr(entry, part) for part in parts if hasattr(entry, part)}


class _Fields(dict[type, tuple[str, ...]]):
    """For each class of node, the fields that may hold others, last first."""

    def __init__(self, with_layout: bool) -> None:
        self._with_layout = with_layout

    def __missing__(self, kind: Any) -> tuple[str, ...]:
        names = [field.name for field in reversed(fields(kind)) if field.type not in (str, bool)]
        label = "attr" if kind is cst.Attribute else "keyword"
        code = (name for name in names if name != label and not any(word in name for word in _NO_CODE))
        self[kind] = tuple(names if self._with_layout else code)
        return self[kind]


_FIELDS = {with_layout: _Fields(with_layout) for with_layout in (False, True)}
_IS_NODE = Kinds(cst.CSTNode)


def walk(roots: Iterable[cst.CSTNode], with_layout: bool = False, stop_at: Container[type] = ()) -> Iterator[Any]:
    """Each node before its children. Without layout, the names of attributes and keywords are left out too."""
    pending: list[Any] = [*roots][::-1]
    fields_of = _FIELDS[with_layout]
    while pending:
        node = pending.pop()
        yield node
        for name in () if type(node) in stop_at else fields_of[type(node)]:
            value = getattr(node, name)
            if type(value) is tuple or type(value) is list:
                pending += value[::-1]
            elif _IS_NODE[type(value)]:
                pending.append(value)


def transformed(
    node: Any, transformer: cst.CSTTransformer, with_layout: bool = False, concerns: Callable[[Any], bool] = bool
) -> Any:
    """Like `node.visit`, but it rebuilds only the nodes whose children change, and skips what `walk` skips.

    The transformer is not told of a child unless that `concerns` it.
    """
    if not transformer.on_visit(node):
        return transformer.on_leave(node, node)
    changes: dict[str, Any] = {}
    if type(getattr(node, "leading_lines", None)) is list:  # The layout pass tells these from libcst's tuples.
        changes["leading_lines"] = tuple(node.leading_lines)
    for name in reversed(_FIELDS[with_layout][type(node)]):
        old = getattr(node, name)
        if type(old) is tuple or type(old) is list:
            new: list[Any] = []
            for child in old:
                if not concerns(child):
                    new.append(child)
                    continue
                if (result := transformed(child, transformer, with_layout, concerns)) is not child:
                    changes[name] = new
                new += result if type(result) is _SEVERAL else [result]
            if name in changes:
                changes[name] = tuple(new)
        elif _IS_NODE[type(old)] and concerns(old):
            result = transformed(old, transformer, with_layout, concerns)
            if result is not old:
                changes[name] = result
    return transformer.on_leave(node, copied(node, changes) if changes else node)


def copied(node: Entry, changes: dict[str, Any]) -> Entry:
    """`with_changes` in half the time."""
    names: tuple[str, ...] = node.__match_args__
    return type(node)(*[changes[name] if name in changes else getattr(node, name) for name in names])
