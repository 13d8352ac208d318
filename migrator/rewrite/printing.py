"""Turns libcst nodes into text. This file alone hooks into libcst's code generator, to spare it work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import libcst as cst
from libcst._nodes.internal import CodegenState

from migrator.rewrite.shortcuts import IGNORE

_OPENING, _CLOSING = frozenset("([{"), frozenset(")]}")


@dataclass(frozen=True)
class Verbatim(cst.BaseSmallStatement):
    """A statement of one line that was never parsed. It has its names, since new ones must not hide them."""

    text: str
    names: Sequence[cst.Name]

    def _visit_and_replace_children(self, visitor: Any) -> Verbatim:
        return self

    def _codegen_impl(self, state: CodegenState, default_semicolon: bool = False) -> None:
        state.add_token(self.text)


class Break(NamedTuple):
    """A line break within a statement. Lines and columns count from the statement's start."""

    node: cst.ParenthesizedWhitespace
    line: int  # the one that it starts
    column: int
    bracket: tuple[int, int] | None  # just inside the innermost open one


class Printed(NamedTuple):
    text: str
    breaks: list[Break]


class _NoRecord:
    __enter__ = __exit__ = IGNORE


_NO_RECORD = _NoRecord()


class _Printer(CodegenState):
    """The hooks for positions, which libcst calls several times for each node, took half of the time."""

    before_codegen = after_codegen = IGNORE

    def __init__(self, indent: str, newline: str) -> None:
        super().__init__(indent, newline)
        self.add_token: Any = self.tokens.append

    def record_syntactic_position(self, node: cst.CSTNode, **ends: Any) -> Any:
        return _NO_RECORD


class _BreakFinder(_Printer):
    def __init__(self) -> None:
        super().__init__("    ", "\n")
        self.ends: dict[int, cst.CSTNode] = {}  # by the index of their last token

    def after_codegen(self, node: cst.CSTNode) -> None:
        if type(node) is cst.ParenthesizedWhitespace or type(node) is cst.FormattedStringText:
            self.ends[len(self.tokens) - 1] = node


def code_of(node: cst.CSTNode, module: cst.Module) -> str:
    printer = _Printer(module.default_indent, module.default_newline)
    node._codegen(printer)
    return "".join(printer.tokens)


def printed(statement: cst.BaseSmallStatement) -> Printed:
    """A fifth of the time that libcst's position provider takes."""
    finder, breaks, brackets = _BreakFinder(), [], list[tuple[int, int]]()
    statement._codegen(finder)
    text, line, column = "".join(finder.tokens), 0, 0
    for at, token in enumerate(finder.tokens) if "\n" in text else ():
        if "\n" in token:
            line, column = line + token.count("\n"), len(token.rpartition("\n")[2])
        else:
            column += len(token)
        if node := finder.ends.get(at):
            if type(node) is cst.ParenthesizedWhitespace:
                breaks.append(Break(node, line, column, brackets[-1] if brackets else None))
        elif token in _OPENING:
            brackets.append((line, column))
        elif token in _CLOSING:
            brackets.pop()
    return Printed(text, breaks)
