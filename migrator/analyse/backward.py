"""Functions under `tf.custom_gradient`. Each returns its result, and a function that only a gradient needs."""

from __future__ import annotations

import ast

from migrator.analyse.machine import Machine
from migrator.analyse.values import Api, Arguments, Function, Node, Seq, Value, nodes_in, upstream
from migrator.findings import Code

STYLE = "custom_gradient"


def takes_over(decorator: Value, function: Value | None) -> bool:
    """Tells whether this is `tf.custom_gradient` on a function of the project, and marks the function if so."""
    if isinstance(decorator, Api) and decorator.name == "tf.custom_gradient" and isinstance(function, Function):
        function.style = STYLE
        return True
    return False


def without_backward(vm: Machine, pair: Value, site: ast.AST) -> Value:
    """What the caller gets. The backward function is followed here, where its names still mean the same."""
    if not isinstance(pair, Seq) or not pair.exact or len(pair.items) != 2:
        return vm.report(site, Code.BACKWARD_PAIR, "return the result and its backward function as a plain pair")
    result, backward = pair.items
    given = Arguments(more=[vm.node("tensor", site, [result], "part")])
    made = nodes_in(vm.call(backward, given, site, direct=False))
    for node in nodes_in(result):
        vm.trace.backward.setdefault(node, []).extend(made)
    return result


def backward_nodes(vm: Machine, losses: Value | None) -> list[Node]:
    """What the backward functions compute for a gradient of these."""
    reached = upstream(nodes_in(losses)) if vm.trace.backward else set()
    return [node for result, made in vm.trace.backward.items() if result in reached for node in made]
