"""Replaces each run by the call of its step, and removes sessions with the code that only served them."""

from __future__ import annotations

from typing import Any

import libcst as cst

from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change
from migrator.plan.data.plan import Concern
from migrator.rewrite.base import PlanPass
from migrator.rewrite.nodes import Expression, call, dotted, function_of, keyword, listed


class SessionsAndRuns(PlanPass):
    concern = Concern.RUNS

    def expression(self, one: Change, node: Any) -> Any:
        match one:
            case change.CallStep():
                return self._call_step(one)
            case change.DescribeInput(dtype=dtype, shape=shape, name=name):
                given = [self.source(shape) if shape else cst.Name("None"), self.source(dtype)]
                return call(self.api("tf.TensorSpec"), *given, *([keyword("name", self.source(name))] if name else []))
            case change.ReadValues(fetches=fetches, how=how):
                return self._read(self.source(fetches), how)
            case change.KeepItems(positions=positions):
                return listed([node.elements[at].value for at in positions])
            case change.EnterNothing():
                return node.with_changes(item=call(self.api("contextlib.nullcontext"), node.item), asname=None)
        return super().expression(one, node)

    def _call_step(self, one: change.CallStep) -> Expression:
        step = self.value(one.model.then(one.step))
        if one.form == "freeze":
            return self.support("freeze_step", step, *map(self._argument, one.arguments))
        result = call(step, *map(self._argument, one.arguments))
        if one.form == "scipy":
            values = function_of(self._read(result, one.to_numpy) if one.to_numpy else result)
            return self.support("minimize_with_scipy", values, *map(self._argument, one.callbacks))
        if one.to_numpy == "each":
            each = call(dotted(cst.Name("value"), "numpy"))
            return cst.GeneratorExp(each, cst.CompFor(cst.Name("value"), result))
        if one.to_numpy or one.form == "global_step":
            return self._read(result, one.to_numpy or "int")
        return result

    def _argument(self, given: change.Argument) -> cst.Arg:
        if isinstance(given.value, change.FedInputs):
            inputs = cst.List([cst.Element(self.value(one)) for one in given.value.inputs])
            return cst.Arg(self.support("as_tensors", inputs, self.source(given.value.feed)), star="*")
        value = self.value(given.value)
        if given.as_array:
            value = call(self.api("np.asarray"), value, self.api(f"np.{given.as_array}"))
        elif given.like:
            value = self.support("tensors_like", self.value(given.like), value)
        return keyword(given.keyword, self.builtin("bool", value) if given.as_bool else value)

    def _read(self, fetches: Any, how: str) -> Expression:
        if how in ("int", "nested"):
            return self.builtin("int", fetches) if how == "int" else self.support("to_numpy", fetches)
        if how == "one":
            return call(dotted(fetches, "numpy"))
        values = [call(dotted(element.value, "numpy")) for element in fetches.elements]
        return listed(values) if how == "unpacked" else type(fetches)([cst.Element(value) for value in values])
