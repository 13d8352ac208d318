"""Edits of the source text by the positions of its nodes."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from typing import NoReturn

from migrator.analyse.sources import File
from migrator.plan.retries import Restate

Positioned = ast.stmt | ast.expr


def span(file: File, node: Positioned) -> tuple[int, int]:
    """Offsets into the text. Those of the syntax tree count bytes."""
    assert node.end_lineno is not None and node.end_col_offset is not None
    lines = file.text.split("\n")

    def offset(line: int, column: int) -> int:
        return sum(map(len, lines[: line - 1])) + line - 1 + len(lines[line - 1].encode()[:column].decode())

    return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)


def source_of(file: File, node: Positioned) -> str:
    start, end = span(file, node)
    return file.text[start:end]


def separator(file: File, statement: ast.stmt) -> str:
    """What goes between simple statements that take this one's place."""
    indent = file.text.split("\n")[statement.lineno - 1][: statement.col_offset]
    return "; " if indent.strip() else f"\n{indent}"


def statements_after(file: File, statement: ast.stmt) -> list[ast.stmt]:
    """Those in its own block."""
    block = file.block_of(statement)
    return block[block.index(statement) + 1 :]


def restate(file: File, replacements: Mapping[Positioned, str]) -> NoReturn:
    """The nodes must not overlap."""
    text = file.text
    for (start, end), new in sorted(((span(file, node), new) for node, new in replacements.items()), reverse=True):
        text = text[:start] + new + text[end:]
    raise Restate(file, text)


def stored_names(statements: Iterable[ast.AST]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
