"""Edits to source text at the positions of `ast` nodes."""

from __future__ import annotations

import ast
from itertools import accumulate

Located = ast.expr | ast.stmt | ast.alias | ast.keyword


class Splices:
    """Replacements that do not overlap. `ast` counts columns in UTF-8 bytes, so they are made on bytes."""

    def __init__(self, text: str) -> None:
        self.data = text.encode()
        self._starts = [0, *accumulate(len(line) + 1 for line in self.data.split(b"\n"))]
        self._edits: list[tuple[int, int, str]] = []

    def line_start(self, line: int) -> int:
        return min(self._starts[line - 1], len(self.data))

    def span(self, node: Located) -> tuple[int, int]:
        end = self.line_start(node.end_lineno or 0) + (node.end_col_offset or 0)
        return self.line_start(node.lineno) + node.col_offset, end

    def source(self, node: Located) -> str:
        return self.data[slice(*self.span(node))].decode(errors="replace")

    def replace(self, start: int, end: int, text: str) -> None:
        self._edits.append((start, end, text))

    def result(self) -> str:
        data = self.data
        for start, end, text in sorted(self._edits, key=lambda edit: edit[:2])[::-1]:
            data = data[:start] + text.encode() + data[end:]
        return data.decode()


def first_line(statement: ast.stmt) -> int:
    """Where a statement starts, with its decorators."""
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
