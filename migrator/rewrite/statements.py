"""Statements with their comments. A removed one leaves a stand-in, so that later passes still find its place."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import libcst as cst

from migrator.rewrite.nodes import Expression, walk

Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement

NOTHING = cst.Pass()
# These ask for at least one or two blank lines. The layout pass merges them with their neighbours.
GAP, WIDE_GAP = cst.EmptyLine(indent=False), cst.EmptyLine(indent=False)
MARKERS = (NOTHING, GAP, WIDE_GAP)

_SMALL = frozenset([cst.Assign, cst.AugAssign, cst.Expr, cst.Return, cst.Call])


class NewIndent(str):
    """Marks a new block. The layout pass gives it the indentation that the file uses most."""


def line(statement: cst.BaseSmallStatement | Expression) -> cst.SimpleStatementLine:
    return cst.SimpleStatementLine([cst.Expr(statement) if isinstance(statement, Expression) else statement])


def assign(targets: Iterable[Any], value: Expression) -> cst.SimpleStatementLine:
    return line(cst.Assign([cst.AssignTarget(target) for target in targets], value))


def block(body: Sequence[Statement]) -> cst.IndentedBlock:
    return cst.IndentedBlock(body or [nothing()], indent=NewIndent("    "))


def within(context: Expression, body: Sequence[Statement], name: str = "") -> cst.With:
    return cst.With([cst.WithItem(context, cst.AsName(cst.Name(name)) if name else None)], block(body))


def nothing(lead: Iterable[cst.EmptyLine] = ()) -> cst.SimpleStatementLine:
    return cst.SimpleStatementLine([NOTHING], leading_lines=list(lead))


def is_nothing(statement: cst.CSTNode) -> bool:
    return type(statement) is cst.SimpleStatementLine and statement.body[0] is NOTHING


def as_gaps(lead: Iterable[cst.EmptyLine]) -> list[cst.EmptyLine]:
    """Blank lines that have lost their statement should not add up with others."""
    return [one if one.comment or one is WIDE_GAP else GAP for one in lead]


def comment(text: str) -> cst.EmptyLine:
    return cst.EmptyLine(comment=cst.Comment(text))


def lost_comments(
    old: Sequence[cst.CSTNode], new: Sequence[cst.CSTNode], in_blocks: bool = True
) -> list[cst.EmptyLine]:
    stops = _SMALL if in_blocks else _SMALL | {cst.IndentedBlock}
    had, has = ([*walk(roots, with_layout=True, stop_at=stops)] for roots in (old, new))

    def comments(nodes: list[Any], others: list[Any]) -> Counter[str]:
        """It does not look into the parts that both sides have."""
        shared, parts = Counter(id(one) for one in others if type(one) in _SMALL), []
        for node in nodes:
            if type(node) is cst.Comment or (type(node) in _SMALL and not shared[id(node)]):
                parts.append(node)
            elif type(node) in _SMALL:
                shared[id(node)] -= 1
        return Counter(node.value for node in walk(parts, with_layout=True) if type(node) is cst.Comment)

    before = comments(had, has)
    if not before:
        return []
    after = comments(has, had)
    # A stub keeps its statement as a comment, and with it the comments of that statement.
    quoted = after - before
    return [comment(text) for text in (before - after).elements() if not any(text in one for one in quoted)]
