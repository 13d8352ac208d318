"""Makes variables TensorFlow 2's, and keeps what graph code did once from happening again in each trace."""

from __future__ import annotations

from typing import Any

import libcst as cst

from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change
from migrator.plan.data.plan import Concern
from migrator.rewrite.base import PlanPass
from migrator.rewrite.nodes import atom, call, dotted, function_of
from migrator.rewrite.statements import Statement, block


class VariablesAndScopes(PlanPass):
    concern = Concern.VARIABLES

    def expression(self, one: Change, node: Any) -> Any:
        match one:
            case change.Defer():
                return function_of(node)
            case change.Record(how=how, as_list=as_list):
                return self.support(how, function_of(self.builtin("list", node) if as_list else node))
            case change.UpdateVariable(method=method, variable=variable, value=value, indices=indices):
                given = [self.source(part) for part in (indices, value) if part]
                if indices and "_nd_" not in method:
                    given = [call(self.api("tf.IndexedSlices"), *reversed(given))]
                return call(dotted(self.source(variable), method), *given)
            case change.EnterGraph(graph=graph):
                return node.with_changes(item=call(dotted(self.source(graph), "as_default")), asname=None)
        return super().expression(one, node)

    def statements(self, one: Change, lines: list[Statement]) -> list[Statement]:
        match one, lines[0]:
            case change.FirstTraceOnly(), _:
                return [cst.If(self.support("first_call"), block(lines))]
            case change.RebindToResult(), cst.SimpleStatementLine(body=[cst.AugAssign(target, operator, value)]):
                plain = getattr(cst, type(operator).__name__.removesuffix("Assign"))()
                operand = value if isinstance(value, cst.BaseNumber) else atom(value)
                return [
                    lines[0].with_changes(
                        body=[cst.Assign([cst.AssignTarget(target)], cst.BinaryOperation(target, plain, operand))]
                    )
                ]
        return super().statements(one, lines)
