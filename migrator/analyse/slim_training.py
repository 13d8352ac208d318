"""slim's helpers whose results are more than tensors: pairs of gradients and variables, and a restoring op."""

from __future__ import annotations

import ast

from migrator.analyse import containers
from migrator.analyse.machine import Machine
from migrator.analyse.primitives import Handler
from migrator.analyse.values import NONE, Arguments, Value, join, nodes_in
from migrator.api.row import Row


def _changed_gradients(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    pairs = arguments.named(row, row.params[0]) or NONE
    gradient, variable = containers.unpack(vm, join(containers.elements(vm, pairs, site)[0]), 2, site)
    settings = [value for value in arguments.all if value is not pairs]
    changed = vm.node("tensor", site, [gradient, variable, *settings], row.name, ["optional"])
    return vm.sequence([vm.sequence([changed, variable], kind="tuple")], False)


def _restoring(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    """The op holds its values itself, so its feed is empty."""
    variables = nodes_in(arguments.named(row, "var_list"))
    return vm.sequence(
        [vm.node("effect", site, (), row.name, row.traits, writes=variables), vm.mapping()], kind="tuple"
    )


HANDLERS: dict[str, Handler] = {
    "tf.contrib.training.clip_gradient_norms": _changed_gradients,
    "tf.contrib.training.multiply_gradients": _changed_gradients,
    "tf.contrib.framework.assign_from_checkpoint": _restoring,
}
