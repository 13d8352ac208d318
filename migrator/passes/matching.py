"""Joins a file's libcst tree to its `ast` tree, and keeps the bytes that libcst would lose."""

from __future__ import annotations

import ast
import difflib
from functools import cached_property

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from migrator.analyse.sources import File
from migrator.read.source import split_lines
from migrator.read.syntax import parse


class Matched:
    def __init__(self, file: File) -> None:
        self.file = file
        self.wrapper = MetadataWrapper(cst.parse_module(file.text), unsafe_skip_copy=True)
        self._printed = self.wrapper.module.code

    def range_of(self, node: cst.CSTNode) -> CodeRange:
        try:
            return self.wrapper.resolve(PositionProvider)[node]
        except KeyError:
            raise ValueError("this node is not in the file; pass the original node, not the updated one") from None

    def ast_of(self, node: cst.CSTNode) -> ast.AST | None:
        """The `ast` node of an expression or a statement."""
        where = self.range_of(node)
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            return self._by_range.get((where.start.line, where.start.column))
        return self._by_range.get((where.start.line, where.start.column, where.end.line, where.end.column))

    def text_of(self, module: cst.Module) -> str:
        """`module` as text. libcst drops a form feed and the like; lines that the pass left alone get them back."""
        text = module.code
        if text == self._printed or self._printed == self.file.text:
            return self.file.text if text == self._printed else text
        printed, new, own = split_lines(self._printed), split_lines(text), split_lines(self.file.text)
        if len(printed) == len(own):
            for start, new_start, size in difflib.SequenceMatcher(None, printed, new, False).get_matching_blocks():
                new[new_start : new_start + size] = own[start : start + size]
            if ast.dump(parse("".join(new))) == ast.dump(parse(text)):
                return "".join(new)
        raise ValueError("libcst cannot keep the layout of this file")

    @cached_property
    def _by_range(self) -> dict[tuple[int, ...], ast.AST]:
        # libcst's positions are those of the text as it prints it, and count characters where `ast` counts bytes.
        twin = self.file.tree if self._printed == self.file.text else parse(self._printed)
        lines = self._printed.encode().split(b"\n")

        def column(line: int, offset: int) -> int:
            return len(lines[line - 1][:offset].decode(errors="replace"))

        found: dict[tuple[int, ...], ast.AST] = {}
        for placed, node in zip(ast.walk(twin), ast.walk(self.file.tree), strict=True):
            if isinstance(placed, ast.expr | ast.stmt | ast.arg) and placed.end_lineno:
                start = placed.lineno, column(placed.lineno, placed.col_offset)
                end = placed.end_lineno, column(placed.end_lineno, placed.end_col_offset or 0)
                is_definition = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
                found[start if is_definition else (*start, *end)] = node  # Of two in one place, the inner one stays.
        return found
