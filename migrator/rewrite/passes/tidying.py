"""Drops what the other passes have left without a meaning: idle statements, and comments on sessions that are gone."""

from __future__ import annotations

from typing import Any

import libcst as cst

from migrator.plan.data.models import moved_by
from migrator.plan.data.plan import Plan
from migrator.rewrite.base import Walker
from migrator.rewrite.notes import is_about_plumbing
from migrator.rewrite.statements import as_gaps, is_nothing, lost_comments, nothing
from migrator.rewrite.trees import Trees


class Tidying(Walker):
    def __init__(self, plan: Plan, trees: Trees) -> None:
        super().__init__(plan, trees)
        self._moved = moved_by(plan.models)

    def on_visit(self, node: cst.CSTNode) -> bool:
        source = self.trees.source_of(node)
        is_untouched = source is not None and self.trees.pristine.get(source) is node
        return not is_untouched and not isinstance(node, cst.BaseExpression | cst.SimpleStatementLine | cst.EmptyLine)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = self.trees.carry(original_node, updated_node)
        if not isinstance(node, cst.SimpleStatementLine):
            return node
        if self._is_idle(node):
            lead = as_gaps(node.leading_lines)
            return nothing([*lead, *lost_comments([node], [nothing(lead)])])
        if is_nothing(node) and (kept := _without_plumbing(list(node.leading_lines))) != list(node.leading_lines):
            return self.trees.changed(node, leading_lines=kept)
        return node

    def _is_idle(self, statement: cst.SimpleStatementLine) -> bool:
        match statement.body:
            case [cst.Assign([cst.AssignTarget(cst.Name(target))], cst.Name(value))]:  # It was `self.x = x`.
                return target == value and self.trees.source_of(statement) in self._moved
            case [cst.Expr(cst.Call(cst.Name("run_updates") as function, given))]:
                are_gone = all(isinstance(one.value, cst.Name) and one.value.value == "None" for one in given)
                return function in self.trees.imported and are_gone
        return False


def _without_plumbing(lead: list[cst.EmptyLine]) -> list[cst.EmptyLine]:
    """Only the lines right above the statement are about it. One of several may continue a sentence."""
    last = list(lead)
    while last and last[-1].comment:
        last.pop()
    comments = [one.comment.value for one in lead[len(last) :] if one.comment]
    return last if all(map(is_about_plumbing, comments)) else lead
