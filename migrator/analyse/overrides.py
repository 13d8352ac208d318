"""Gradients that a program writes itself: `RegisterGradient`, `gradient_override_map` and `Defun`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager

from migrator.analyse.machine import Machine
from migrator.analyse.values import Arguments, Function, Host, Map, Node, Special, Value, leaves, nodes_in, text_of
from migrator.findings import Code

# The types of op whose gradient can be replaced, and the function that makes each.
_MAKERS = {
    **{name.title(): f"tf.{name}" for name in ("identity", "sign", "round", "floor", "ceil", "tanh", "sigmoid")},
    **{name.title(): f"tf.nn.{name}" for name in ("relu", "relu6", "elu", "selu")},
    **dict.fromkeys(["PyFunc", "PyFuncStateless"], "tf.py_func"),
}
_ACTIVATIONS = {*(f"tf.nn.{name}" for name in ("relu", "relu6", "elu", "selu")), "tf.tanh", "tf.sigmoid"}
# These hold no such op but their activation.
_PLAIN_LAYER = re.compile(
    r"tf\.(layers|contrib\.layers|contrib\.slim)\."
    r"(dense|fully_connected|\w*conv(olution)?(\dd)?(_transpose)?|batch_norm(alization)?|\w+_pool(ing)?\dd|dropout|flatten)"
)
_COMPOUNDS = ("tf.nn.crelu", "tf.nn.relu_layer", "tf.nn.swish")


def decorate(vm: Machine, decorator: Special, arguments: Arguments) -> Value:
    """The function keeps its meaning. TensorFlow calls the gradient functions, though the project does not."""
    function = arguments.get(0) or Host()
    if decorator.row and decorator.row.name == "tf.RegisterGradient":
        decorator.source = function
    gradients = leaves(decorator.source, *decorator.held)
    vm.trace.called_back.update(one.node for one in gradients if isinstance(one, Function))
    return function


@contextmanager
def overriding(vm: Machine, block: Special) -> Iterator[Value]:
    """What `with graph.gradient_override_map(...)` does. Each op that it affects is a call by name, or a layer's."""
    site, given = block.site, block.held[0] if block.held else None
    assert site
    entries = given.entries if isinstance(given, Map) and given.exact else []
    makers = {_MAKERS.get(text_of(entry.key) or "") for entry in entries}
    if not entries or None in makers:
        known = ", ".join(_MAKERS)
        vm.report(site, Code.GRAPH_API, f"only the gradients of {known} can be overridden; use `tf.custom_gradient`")
    needed = [node for entry in entries for node in _read_by_gradient(vm, text_of(entry.value), site)]
    first = len(vm.trace.nodes)
    yield Host()
    for node in vm.trace.nodes[first:]:
        if node.op in makers and _is_called_by_name(vm, node):
            vm.trace.overridden.add(node.site)
            node.inputs += needed
        elif _PLAIN_LAYER.fullmatch(node.op) and makers <= _ACTIVATIONS:
            node.traits |= {"overridden"}
            node.inputs += needed * (node.kind == "tensor")
        elif node.op in makers or _may_hide_ops(node, "tf.identity" in makers):
            advice = "call the ops to override by name, and move the rest out of the block"
            vm.report(site, Code.GRAPH_API, f"this may also override ops inside `{node.op}`; {advice}")


def _read_by_gradient(vm: Machine, name: str | None, site: ast.AST) -> list[Node]:
    """What the function of this name computes. It may use tensors of the code around it."""
    if name == "Identity":
        return []
    registered = [one for one in vm.trace.specials if one.kind == "decorator" and one.source]
    fitting = [one for one in registered if name is None or text_of(next(iter(one.held), None)) in (None, name)]
    if not fitting:
        vm.report(site, Code.GRAPH_API, f"the program has registered no gradient `{name}` yet; register it above")
    part = vm.node("tensor", site, (), "part")
    given = Arguments([Special("op", held=[part])], more=[part])
    return [node for one in fitting[-1:] for node in nodes_in(vm.call(one.source or Host(), given, site, direct=False))]


def _is_called_by_name(vm: Machine, node: Node) -> bool:
    if not isinstance(node.site, ast.Call) or node.site.func not in vm.trace.references:
        return False
    return bool(node.site.args) or node.op == "tf.py_func"


def _may_hide_ops(node: Node, of_identity: bool) -> bool:
    if of_identity:  # Most functions may add one, and so does each variable.
        return node.op.startswith("tf.") and node.op != "tf.constant"
    return node.kind == "tensor" and (node.op in _COMPOUNDS or not node.traits.isdisjoint(("calls", "variables")))
