"""Applies the API table: new names and arguments. Also resolves version checks, and writes stubs."""

from __future__ import annotations

import ast
import textwrap
from typing import Any

import libcst as cst

from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change
from migrator.plan.data.plan import Concern
from migrator.rewrite.base import PlanPass
from migrator.rewrite.nodes import Expression, appended, atom, call, dotted, keyword, walk, with_keyword
from migrator.rewrite.statements import Statement, comment, line, nothing

_HOLE = "_argument_"


class ApiNames(PlanPass):
    concern = Concern.API

    def expression(self, one: Change, node: Any) -> Any:
        match one:
            case change.ChangeArguments(keywords=keywords, defaults=defaults):
                names: dict[object, str] = dict(keywords)
                sources = ((given, self.trees.place_of(given.value)) for given in node.args)
                kept = [
                    self.trees.carry(one, with_keyword(one, names[at])) if at in names else one for one, at in sources
                ]
                return node.with_changes(
                    args=appended(kept, [keyword(name, self._fill(text)) for name, text in defaults])
                )
            case change.ConvertArgument(template=template):
                match node:
                    case cst.BinaryOperation(cst.Integer("1") | cst.Float("1." | "1.0"), cst.Subtract(), rate):
                        return rate if template == "1 - {}" else self._fill(template, node)
                return self._fill(template, node)
            case change.MethodToFunction(target=target):
                return node.with_changes(func=self.api(target), args=[cst.Arg(node.func.value), *node.args])
            case change.LabelTensor(tensor=tensor, of_op=of_op):
                name = self.builtin("getattr", self.source(tensor), self.constant("name"), self.constant("tensor"))
                parts = call(dotted(name, "partition"), self.constant(":"))
                return cst.Subscript(parts, [cst.SubscriptElement(cst.Index(cst.Integer("0")))]) if of_op else name
            case change.CompareIdentity():
                same = self.support("same_as", node.left, *(target.comparator for target in node.comparisons))
                if not isinstance(node.comparisons[0].operator, cst.NotEqual):
                    return same
                return cst.UnaryOperation(cst.Not(), same)  # Where it is an operand, it has parentheses already.
        return super().expression(one, node)

    def _fill(self, template: str, argument: Expression | None = None) -> Expression:
        """A template of the API table, with the argument for its `{}`."""
        filled: Any = cst.parse_expression(template.format(_HOLE))
        for name in [node for node in walk([filled]) if isinstance(node, cst.Name) and node.value in ("tf", _HOLE)]:
            is_enclosed = isinstance(argument, cst.BaseNumber) or not template.endswith(" {}")
            new = self.api("tf") if name.value == "tf" or not argument else argument if is_enclosed else atom(argument)
            filled = filled.visit(_Put(name, new))
        return self.constant(filled.evaluated_value) if isinstance(filled, cst.SimpleString) else filled

    def statements(self, one: Change, lines: list[Statement]) -> list[Statement]:
        match one:
            case change.KeepBranch(block=kept):
                blocks = (
                    node for node in walk(lines) if isinstance(node, cst.IndentedBlock | cst.SimpleStatementSuite)
                )
                found = (body for body in blocks if any(self.trees.source_of(own) in kept for own in body.body))
                return self.unwrapped(body) if (body := next(found, None)) else []
            case change.Stub(node=ast.stmt() as statement, message=message):
                own = self.file.lines[statement.lineno - 1 : statement.end_lineno]
                own[0] = (
                    " " * statement.col_offset + own[0][statement.col_offset :]
                    if own[0][: statement.col_offset].strip()
                    else own[0]
                )
                old = [comment(f"# {text}".rstrip()) for text in textwrap.dedent("\n".join(own)).split("\n")]
                error = call(cst.Name("NotImplementedError"), self.constant(message))
                return [nothing(old), line(cst.Raise(error))] if message else [nothing(old)]
        return super().statements(one, lines)


class _Put(cst.CSTTransformer):
    """Unlike `deep_replace`, it keeps the other names as the objects that they are."""

    def __init__(self, old: cst.Name, new: Expression) -> None:
        self.old, self.new = old, new

    def visit_Name(self, node: cst.Name) -> bool:
        return False

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> Expression:
        return self.new if original_node is self.old else updated_node
