"""Makes variables TensorFlow 2's, and keeps what graph code did once from happening again in each trace."""

from __future__ import annotations

import ast
from typing import Any

import libcst as cst

from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change
from migrator.plan.data.plan import Concern
from migrator.rewrite.base import PlanPass
from migrator.rewrite.nodes import appended, atom, call, dotted, function_of, keyword, without
from migrator.rewrite.statements import Statement, block, line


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
                update = dotted(self.source(variable), method)
                return call(self.support("postponed", update) if one.is_postponed else update, *given)
            case change.MakeLayer(inputs=inputs) if not self.trees.origins[node.func].is_inner:  # It names the layer.
                return call(node.func, self.source(inputs))
            case change.MakeLayer(call=planned, width=width):
                made = self._operand(planned)
                return made.with_changes(args=[cst.Arg(cst.parse_expression(ast.unparse(width))), *made.args])
            case change.Construct(call=planned):
                return self._operand(planned)
            case change.NameVariable(name=name):
                others = [given for given in node.args if not given.keyword or given.keyword.value != "name"]
                return node.with_changes(
                    args=appended(without(node.args, others), [keyword("name", self.constant(name))])
                )
            case change.BuildOptimizer(variables=variables):
                return call(dotted(node, "build"), self.value(variables))
            case change.EnterGraph(graph=graph):
                return node.with_changes(item=call(dotted(self.source(graph), "as_default")), asname=None)
        return super().expression(one, node)

    def _operand(self, value: change.Operand) -> Any:
        if not isinstance(value, change.Call):
            return self.constant(value) if isinstance(value, int) else self.value(value)
        callee = self.api(value.callee) if isinstance(value.callee, str) else self.source(value.callee)
        keywords = (keyword(name, self._operand(given)) for name, given in value.keywords)
        return callee if value.arguments is None else call(callee, *map(self._operand, value.arguments), *keywords)

    def statements(self, one: Change, lines: list[Statement]) -> list[Statement]:
        match one, lines[0]:
            case change.MakePlainModule(), cst.ClassDef(bases=bases):
                return [lines[0].with_changes(bases=appended(bases, [cst.Arg(self.api("tf.Module"))]))]
            case change.InitializeBase(node=ast.FunctionDef() as function), cst.FunctionDef(body=body):
                body = body if isinstance(body, cst.IndentedBlock) else block(self.unwrapped(body))
                own, cut = list(body.body), int(ast.get_docstring(function) is not None)
                own.insert(cut, line(call(dotted(call(cst.Name("super")), "__init__"))))
                return [lines[0].with_changes(body=body.with_changes(body=own))]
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
