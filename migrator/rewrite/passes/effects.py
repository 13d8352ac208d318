"""Makes each effect act when TensorFlow 1 ran it, and only then. Also guards what a step cannot compute, and tapes."""

from __future__ import annotations

import ast
from functools import reduce
from typing import Any

import libcst as cst

from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change
from migrator.plan.data.plan import Concern
from migrator.rewrite.base import PlanPass
from migrator.rewrite.nodes import Expression, appended, atom, call, dotted, function_of, keyword, parameter
from migrator.rewrite.statements import Statement, assign, block, line, within
from migrator.rewrite.writer import unbroken

_NONE = cst.Name("None")


class OrderOfEffects(PlanPass):
    concern = Concern.EFFECTS

    def expression(self, one: Change, node: Any) -> Any:
        match one:
            case change.Postpone(bound=bound, copied=copied):
                names = {name: self.source(name, bare=True) for name in bound}
                values = {
                    name.value: call(dotted(name, "copy")) if key in copied else name for key, name in names.items()
                }
                return self.support("Update", function_of(node, *map(parameter, values, values.values())))
            case change.Skippable(label=label, otherwise=otherwise):
                fallback = [self.value(otherwise)] if otherwise else []
                return self.support("unless_skipped", self.constant(label), function_of(node), *fallback)
            case change.Apply(target=target):
                return call(self.api(target), node)
            case change.DeferCall():
                return node.with_changes(func=self.support("deferred", node.func))
            case change.PassTape():
                return node.with_changes(args=appended(node.args, [keyword("tape", cst.Name("tape"))]))
            case change.TakeStep(loss=loss, global_step=global_step):
                given = [self.source(loss), cst.Name("tape"), *map(self.source, filter(None, [global_step]))]
                return call(dotted(node.func.value, "step"), *given)
            case change.Watch():
                return self.support("watch", node)
        return super().expression(one, node)

    def statements(self, one: Change, lines: list[Statement]) -> list[Statement]:
        match one:
            case change.Skippable(label=label):
                return [within(self.support("skippable", self.constant(label)), lines)]
            case change.OwnRecord(label=label):
                return [within(self.support("own_record", self.constant(label)), lines)]
            case change.Guard(node=statement, tensors=tensors, targets=targets):
                tests: list[Expression] = [_is_there(self.source(tensor, bare=True)) for tensor in tensors]
                test = reduce(lambda left, right: cst.BooleanOperation(left, cst.And(), right), tests)
                otherwise = [assign(map(self.source, targets), _NONE)] if targets else []
                otherwise = [line(cst.Return(_NONE))] if isinstance(statement, ast.Return) else otherwise
                return [cst.If(unbroken(test), block(lines), cst.Else(block(otherwise)) if otherwise else None)]
        return super().statements(one, lines)


def _is_there(tensor: Expression) -> Expression:
    return cst.Comparison(atom(tensor), [cst.ComparisonTarget(cst.IsNot(), _NONE)])
