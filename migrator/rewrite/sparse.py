"""Parses a file without the lines that no pass looks into. They are half of a file, and libcst is slow."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator
from functools import lru_cache

import libcst as cst

from migrator.analyse.sources import File, inner_blocks, walk
from migrator.rewrite.matching import match
from migrator.rewrite.notes import is_note
from migrator.rewrite.printing import Verbatim
from migrator.rewrite.shortcuts import unvalidated

_PLAIN = (ast.Assign, ast.AugAssign, ast.Expr, ast.Return, ast.Assert, ast.Raise)
_name = lru_cache(maxsize=4096)(cst.Name)


def idle_lines(
    block: list[ast.stmt], file: File, touched: Container[ast.AST], whole: Container[ast.AST]
) -> Iterator[ast.stmt]:
    """Plain statements that have one line to themselves, are not `touched`, and lie in none that is needed `whole`."""
    for statement in block:
        if not isinstance(statement, _PLAIN):
            for inner in () if statement in whole else inner_blocks(statement):
                yield from idle_lines(inner, file, touched, whole)
        elif statement not in touched and not is_note(statement) and statement.lineno == statement.end_lineno:
            before, _, after = split_line(statement, file)
            if not before.strip() and after.lstrip()[:1] in ("", "#"):
                yield statement


def parse_without(idle: list[ast.stmt], file: File) -> tuple[cst.Module, dict[ast.AST, cst.CSTNode]]:
    """The module, and the pairs that `match` gives."""
    lines, texts = list(file.lines), {}
    for statement in idle:
        before, texts[statement], after = split_line(statement, file)
        lines[statement.lineno - 1] = f"{before}pass{after}"
    with unvalidated():
        module = cst.parse_module("\n".join(lines))
    pairs = match(file.tree, module, texts)
    for statement, text in texts.items():
        names = [_name(node.id) for node in walk(statement) if type(node) is ast.Name]
        # Nothing else holds this tree yet, so it need not be copied.
        object.__setattr__(pairs[statement], "body", (Verbatim(text, names),))
    return module, pairs


def split_line(node: ast.stmt | ast.expr, file: File) -> tuple[str, str, str]:
    """What stands before a node of one line, its own text, and what follows it."""
    line, start, end = file.lines[node.lineno - 1].encode(), node.col_offset, node.end_col_offset
    return line[:start].decode(), line[start:end].decode(), line[end:].decode()
