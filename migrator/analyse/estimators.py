"""An estimator calls its `model_fn` in each mode, each time in a new graph."""

from __future__ import annotations

import ast
from functools import partial

from migrator.analyse.machine import Flow, Machine
from migrator.analyse.primitives import Handler
from migrator.analyse.values import NONE, Arguments, Const, Function, Host, Instance, Partial, Value, leaves
from migrator.api.library.estimators import MODES
from migrator.api.row import Row


def _parameters(callee: Value, vm: Machine, site: ast.AST) -> list[str]:
    """Those that are still open."""
    if isinstance(callee, Instance) and callee.cls.defines("__call__"):
        return _parameters(vm.attribute(callee, "__call__", site), vm, site)
    if isinstance(callee, Partial):
        return [name for name in _parameters(callee.callee, vm, site) if name not in callee.keywords]
    spec = callee.node.args if isinstance(callee, Function) else None
    return [one.arg for one in (*spec.args, *spec.kwonlyargs)] if spec else []


def _call_in_mode(vm: Machine, model_fn: Value, mode: str, params: Value, site: ast.AST) -> Flow:
    """A `mode` object marks the start, and a `mode_end` one holds what the call gave."""
    start = vm.special("mode", site, [Const(mode)])
    vm.graphs.append(vm.special("graph", site, graph=None))
    try:
        features = vm.node("tensor", site, (), "input_fn.get_next")
        labels = NONE if mode == MODES["PREDICT"] else vm.node("tensor", site, (), "input_fn.get_next")
        offered = {"features": features, "labels": labels, "mode": Const(mode), "params": params, "config": Host()}
        wanted = _parameters(model_fn, vm, site)
        given = Arguments([], {name: value for name, value in offered.items() if name in wanted})
        vm.special("mode_end", site, [vm.call(model_fn, given, site, direct=False)], source=start)
    finally:
        vm.graphs.pop()
    return Flow.NEXT


def _estimator(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    given = arguments.named(row, "params")
    params = Host() if given is None or "TPU" in row.name else given  # A `TPUEstimator` adds to them.
    for model_fn in leaves(arguments.named(row, "model_fn")):
        for mode in dict.fromkeys(MODES.values()) if _parameters(model_fn, vm, site) else ():
            vm.maybe(partial(_call_in_mode, vm, model_fn, mode, params, site))
    return vm.special("estimator", site, row=row)


def _spec(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    named = {name: value for name in row.params if (value := arguments.named(row, name))}
    return vm.special("spec", site, arguments.all, row=row, keywords=named)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(["tf.estimator.Estimator", "tf.estimator.tpu.TPUEstimator"], _estimator),
    **dict.fromkeys(["tf.estimator.EstimatorSpec", "tf.estimator.tpu.TPUEstimatorSpec"], _spec),
}
