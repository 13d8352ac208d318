"""Lines after a `return` or the like. Nothing shows what they would do, and the names that they read may go."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import EXITS, File, inner_blocks, names_in, statements_in, walk
from migrator.analyse.trace import Trace
from migrator.analyse.values import Node, Special
from migrator.dataflow.lists import paired
from migrator.normalize.text import Batch, Rewording, span

_PASS_ERRORS_ON = ("Session", "as_default", "device", "name_scope", "variable_scope")


def comment_out_unreachable(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """Only where they mention a tensor, a session or the like."""
    made = paired((one.file, one.name) for one in trace.definitions if isinstance(one.value, Node | Special))
    for file, names in made.items():
        for tail in _tails(file):
            parts = [part for statement in tail for part in walk(statement)]
            mentioned = {part.attr for part in parts if isinstance(part, ast.Attribute)}.union(*map(names_in, tail))
            # These give the function its kind, or a name its scope, without running.
            is_declaring = any(isinstance(part, ast.Yield | ast.YieldFrom | ast.Global) for part in parts)
            if not is_declaring and not mentioned.isdisjoint(names):
                yield _as_comments(tail, file)


def _tails(file: File) -> Iterator[list[ast.stmt]]:
    for block in (block for statement in statements_in(file.tree.body) for block in inner_blocks(statement)):
        at = next((at for at, one in enumerate(block[:-1]) if _always_exits(one)), None)
        if at is not None and block[at + 1].lineno != block[at].end_lineno:
            yield block[at + 1 :]


def _always_exits(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(_, body, orelse):
            return any(map(_always_exits, body)) and any(map(_always_exits, orelse))
        case ast.With(items, body):
            called = (getattr(getattr(item.context_expr, "func", None), "attr", "") for item in items)
            return all(name in _PASS_ERRORS_ON for name in called) and any(map(_always_exits, body))
    return isinstance(statement, EXITS)


def _as_comments(tail: list[ast.stmt], file: File) -> Rewording:
    indent = file.lines[tail[0].lineno - 1][: tail[0].col_offset]
    start, end = span(file, tail[0])[0] - len(indent), span(file, tail[-1])[1]
    lines = file.text[start:end].split("\n")
    text = "\n".join(f"{indent}# {line.removeprefix(indent)}" if line.strip() else line for line in lines)
    return Rewording(file, ((start, end, text),))
