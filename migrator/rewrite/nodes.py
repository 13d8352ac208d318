"""Short ways to make and walk libcst nodes."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import fields
from functools import cache
from operator import is_not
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


@cache
def _fields(kind: Any, with_layout: bool) -> tuple[str, ...]:
    names = [field.name for field in fields(kind)][::-1]
    is_label = "attr" if kind is cst.Attribute else "keyword"
    return tuple(name for name in names if with_layout or not (name == is_label or any(w in name for w in _NO_CODE)))


def walk(roots: Iterable[cst.CSTNode], with_layout: bool = False, stop_at: Container[type] = ()) -> Iterator[Any]:
    """Each node before its children. Without layout, the names of attributes and keywords are left out too."""
    pending: list[Any] = [*roots][::-1]
    while pending:
        node = pending.pop()
        yield node
        for name in () if type(node) in stop_at else _fields(node.__class__, with_layout):
            value = getattr(node, name)
            if type(value) is tuple or type(value) is list:
                pending += value[::-1]
            elif hasattr(value, "visit"):  # `isinstance` is slow for an abstract class.
                pending.append(value)


def transformed(node: Any, transformer: cst.CSTTransformer, with_layout: bool = False) -> Any:
    """Like `node.visit`, but it rebuilds only the nodes whose children change, and skips what `walk` skips."""
    if not transformer.on_visit(node):
        return transformer.on_leave(node, node)
    changes: dict[str, Any] = {}
    if type(getattr(node, "leading_lines", None)) is list:  # The layout pass tells these from libcst's tuples.
        changes["leading_lines"] = tuple(node.leading_lines)
    for name in reversed(_fields(node.__class__, with_layout)):
        old = getattr(node, name)
        if type(old) is tuple or type(old) is list:
            new = [transformed(child, transformer, with_layout) for child in old]
            if any(map(is_not, old, new)):
                changes[name] = tuple(part for one in new for part in (one if type(one) is _SEVERAL else [one]))
        elif hasattr(old, "visit") and (child := transformed(old, transformer, with_layout)) is not old:
            changes[name] = child
    return transformer.on_leave(node, node.with_changes(**changes) if changes else node)
