"""What a rewording must know to move whole statements into a function."""

from __future__ import annotations

import ast

from migrator.analyse.sources import File, inner_blocks
from migrator.normalize.text import source_of, span

JUMPS = (ast.Return, ast.Yield, ast.YieldFrom, ast.Await, ast.Global, ast.Nonlocal)


def leaves_statement(node: ast.AST, statement: ast.stmt, file: File) -> bool:
    """Whether it jumps to a loop around the statement, or is a string that indenting would change."""
    if isinstance(node, ast.Break | ast.Continue):
        loop = next(outer for outer in file.ancestors(node) if isinstance(outer, ast.For | ast.While))
        return not file.contains(statement, loop)
    is_string = isinstance(node, ast.Constant | ast.JoinedStr) and node.lineno != node.end_lineno
    return is_string and not isinstance(file.parents[node], ast.Expr) and source_of(file, node).endswith(('"""', "'''"))  # type: ignore[arg-type]


def indent_of(statement: ast.stmt, file: File) -> str:
    return file.lines[statement.lineno - 1][: statement.col_offset]


def indent_unit(file: File) -> str:
    inner = (indent_of(block[0], file) for statement in file.tree.body for block in inner_blocks(statement))
    return next((indent for indent in inner if indent and not indent.strip()), "    ")


def owns_its_lines(statement: ast.stmt, file: File) -> bool:
    rest = file.text[span(file, statement)[1] :].partition("\n")[0].strip(" \t;")
    return (
        not indent_of(statement, file).strip()
        and rest[:1] in ("", "#")
        and not getattr(statement, "decorator_list", ())
    )


def lines_of(statement: ast.stmt, file: File) -> tuple[int, int]:
    """Where its lines begin and end, with the comments and blank lines above them."""
    block, first = file.block_of(statement), statement.lineno - 1
    floor = block[block.index(statement) - 1].end_lineno if statement is not block[0] else 0
    while first > (floor or 0) and file.lines[first - 1].strip()[:1] in ("", "#"):
        first -= 1
    return sum(len(line) + 1 for line in file.lines[:first]), sum(
        len(line) + 1 for line in file.lines[: statement.end_lineno]
    )
