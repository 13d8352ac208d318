"""Drops what the other passes have left without a meaning: idle statements, and words on sessions that are gone."""

from __future__ import annotations

import ast
from typing import Any

import libcst as cst

from migrator.plan.data.models import moved_by
from migrator.plan.data.plan import Plan
from migrator.rewrite.base import Walker
from migrator.rewrite.docstrings import without_parameters
from migrator.rewrite.nodes import BARE, Kinds
from migrator.rewrite.notes import is_about_plumbing
from migrator.rewrite.printing import Verbatim
from migrator.rewrite.scopes import text_of
from migrator.rewrite.statements import as_gaps, is_nothing, lost_comments, nothing
from migrator.rewrite.trees import Trees

_IS_PART_OF_A_LINE = Kinds(cst.BaseExpression, cst.Parameters, cst.EmptyLine, cst.TrailingWhitespace)


class Tidying(Walker):
    def __init__(self, plan: Plan, trees: Trees) -> None:
        super().__init__(plan, trees)
        self._moved = moved_by(plan.models)

    def concerns(self, node: cst.CSTNode) -> bool:
        if _IS_PART_OF_A_LINE[type(node)]:
            return False
        source = self.trees.source_of(node)
        return source is None or self.trees.pristine.get(source) is not node

    def on_visit(self, node: cst.CSTNode) -> bool:
        return type(node) is not cst.SimpleStatementLine

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = self.trees.carry(original_node, updated_node)
        if type(node) is cst.FunctionDef and isinstance(source := self.trees.source_of(node), ast.FunctionDef):
            return self._with_true_docstring(node, source)
        if type(node) is cst.Try and node.handlers and (last := node.finalbody):
            is_empty = all(map(is_nothing, last.body.body)) and not lost_comments([last], [])
            return self.trees.changed(node, finalbody=None) if is_empty else node
        if type(node) is not cst.SimpleStatementLine or type(node.body[0]) is Verbatim:
            return node
        if self._is_idle(node):
            lead = as_gaps(node.leading_lines)
            return nothing([*lead, *lost_comments([node], [nothing(lead)])])
        if is_nothing(node) and (kept := _without_plumbing(list(node.leading_lines))) != list(node.leading_lines):
            return self.trees.changed(node, leading_lines=kept)
        match node.body:
            case [cst.Expr(cst.Call(lpar=[_]) as call)] if "\n" not in text_of(call) and self._was_assigned(node):
                return self.trees.changed(node, body=[cst.Expr(self.trees.changed(call, **BARE))])
        return node

    def _was_assigned(self, statement: cst.SimpleStatementLine) -> bool:
        return isinstance(self.trees.source_of(statement), ast.Assign)

    def _with_true_docstring(self, function: Any, source: ast.FunctionDef) -> cst.FunctionDef:
        """Without the parameters that the function has lost."""
        kept = {one.name.value for one in [*function.params.params, *function.params.kwonly_params]}
        gone = [one.arg for one in [*source.args.args, *source.args.kwonlyargs] if one.arg not in kept]
        match function.body.body[0]:
            case cst.SimpleStatementLine([cst.Expr(cst.SimpleString(text))]) as first if gone:
                new = self.trees.changed(first, body=[cst.Expr(cst.SimpleString(without_parameters(text, gone)))])
                return self.trees.changed(
                    function, body=function.body.with_changes(body=[new, *function.body.body[1:]])
                )
        return function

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
