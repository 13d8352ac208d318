"""The project's subclasses of TensorFlow's classes: what they inherit, and what TensorFlow calls on them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse import dimensions, keras_layers, members, operations
from migrator.analyse.keras_layers import is_left_to_keras
from migrator.analyse.machine import Machine
from migrator.analyse.sources import attributes_set_in
from migrator.analyse.trace import ApiCall
from migrator.analyse.values import (
    NONE,
    Api,
    Arguments,
    Function,
    Host,
    Instance,
    Method,
    Node,
    Special,
    Value,
    nodes_in,
)
from migrator.api import lookup
from migrator.api.library.bases import BASES, LOOP_EVENTS, OPTIMIZER_HOOKS, PRIVATE_MEMBERS, SLOT_MAKERS
from migrator.findings import Code

_LAYERS = ("cell", "layer", "keras_layer")
_LAYER_METHODS = frozenset(["__call__", "apply", "build", "call", "add_weight", "add_variable"])
_SETTINGS = frozenset(["name", "dtype", "built", "trainable", "scope_name"])
_TRAINING = ("minimize", "compute_gradients", "apply_gradients")


def adopt(vm: Machine, instance: Instance, arguments: Arguments, site: ast.AST) -> None:
    """Gives an instance the part that TensorFlow's base class makes."""
    for base in instance.cls.foreign_bases:
        if isinstance(base, Api) and base.name.endswith(("Hook", "Listener")):
            methods = (cls.names[name].value for cls in instance.cls.lineage for name in cls.names.keys() & LOOP_EVENTS)
            vm.trace.called_back.update(one.node for one in methods if isinstance(one, Function))
        if isinstance(base, Api) and base.row and base.row.object_type in BASES and not is_left_to_keras(vm, base.row):
            kind = base.row.object_type
            held = [] if instance.cls.defines("__init__") and kind in _LAYERS else arguments.all
            instance.base = vm.special(kind, site, held, row=base.row, source=instance)
            vm.trace.api_calls.append(ApiCall(*vm.here(site), base.row, vm.graphs[-1], False, ()))
            if kind == "optimizer":
                _note_update_rule(vm, instance, site)
            return


def _note_update_rule(vm: Machine, optimizer: Instance, site: ast.AST) -> None:
    """The methods of the rule run in the order written, within `apply_gradients`. So they are converted in place."""
    assert optimizer.base and optimizer.base.row
    hooks = [name for name in OPTIMIZER_HOOKS if optimizer.cls.defines(name)]
    if hooks and optimizer.base.row.name != "tf.train.Optimizer":
        advice = "derive the class from `tf.train.Optimizer`, and write the whole rule in it"
        vm.report(site, Code.REMOVED_API, f"`{hooks[0]}` replaces a part of one of TensorFlow's optimizers; {advice}")
    bindings = (binding for cls in optimizer.cls.lineage for name, binding in cls.names.items() if name[0] == "_")
    vm.trace.called_back.update(one.value.node for one in bindings if hooks and isinstance(one.value, Function))


def inherited(vm: Machine, instance: Instance, name: str, site: ast.AST) -> Value:
    base = instance.base
    assert base and base.row
    if name == "__init__" or name in (_LAYER_METHODS if base.kind in _LAYERS else (*_TRAINING, *SLOT_MAKERS)):
        return Method(instance, name)
    if base.kind in _LAYERS and not _is_set_later(instance, name):
        vm.inspect(site, base, "inherited")
    if base.kind in _LAYERS and (name in _SETTINGS or name.startswith("_")):
        return Host()
    if name in PRIVATE_MEMBERS.get(base.row.name, ()):
        if name == "_call_if_callable":
            return Method(instance, name)
        return vm.node("tensor", site, [base], "part") if base.kind == "decoder_helper" else Host()
    if name.startswith("_") and base.kind not in _LAYERS and not _is_set_later(instance, name):
        return vm.report(site, Code.REMOVED_API, f"`{name}` is private to `{base.row.name}`; keep your own copy of it")
    return Host("attribute") if name.startswith("_") else members.special_attribute(vm, base, name, site)


def _is_set_later(instance: Instance, name: str) -> bool:
    return any(name in attributes_set_in(cls.node) for cls in instance.cls.lineage if cls.node)


def call_through_class(vm: Machine, name: str, arguments: Arguments, site: ast.AST) -> Value:
    """`Base.method(self, ...)`."""
    instance = arguments.get(0)
    if not isinstance(instance, Instance) or not instance.base:
        return vm.report(site, Code.REMOVED_API, f"`{name}` is called through its class; call it on the object")
    rest = Arguments(arguments.positional[1:], arguments.keywords, arguments.more, arguments.started)
    return vm.call(inherited(vm, instance, name, site), rest, site)


def call_method(vm: Machine, instance: Instance, name: str, arguments: Arguments, site: ast.AST) -> Value:
    assert instance.base
    if name == "__init__":
        instance.base.held += arguments.all
        return NONE
    if name == "_call_if_callable":
        return arguments.get(0) or Host()
    if name in SLOT_MAKERS:
        return vm.node("variable", site, (), "slot")
    if name in _TRAINING:
        return _train(vm, instance, name, arguments, site)
    if name in ("add_weight", "add_variable", "build"):
        return vm.node("variable", site, (), name, initial=nodes_in(*arguments.all))
    since = len(vm.trace.nodes)
    results = [] if name == "call" else list(_own_part(vm, instance, arguments, site))
    if instance.base.kind == "keras_layer":
        return keras_layers.call(
            vm, instance.base, Arguments([arguments.get(0) or NONE, *arguments.all, *results]), site, since
        )
    row = lookup(f"{instance.base.kind}.__call__")
    assert row
    return operations.apply_row(vm, row, Arguments([*arguments.all, *results]), site, instance.base)


def _train(vm: Machine, optimizer: Instance, name: str, arguments: Arguments, site: ast.AST) -> Value:
    assert optimizer.base and optimizer.base.row
    vm.trace.api_calls.append(ApiCall(*vm.here(site), optimizer.base.row, vm.graphs[-1], False, ()))
    if name != "minimize" or not any(map(optimizer.cls.defines, _TRAINING[1:])):
        return members.call_special_method(vm, optimizer.base, name, arguments, site)
    given = [arguments.get(0, "loss") or Host(), arguments.get(2, "var_list") or NONE]
    pairs = vm.call(vm.attribute(optimizer, "compute_gradients", site), Arguments(given), site, direct=False)
    for node in nodes_in(pairs):  # The project's method takes no tape.
        node.op = "tf.gradients" if node.op == "compute_gradients" else node.op
    options = {"global_step": arguments.get(1, "global_step") or NONE, "name": Host()}
    return vm.call(vm.attribute(optimizer, "apply_gradients", site), Arguments([pairs], options), site, direct=False)


def _own_part(vm: Machine, cell: Instance, arguments: Arguments, site: ast.AST) -> Iterator[Value]:
    vm.name_scopes.append(None)  # The cell opens a scope, whose name may get a number.
    try:
        first = arguments.get(0)
        shape = dimensions.shape_of(first) if isinstance(first, Node) else Special("shape")
        for name, given in ("build", Arguments([shape])), ("call", arguments):
            if cell.cls.defines(name):
                yield vm.call(vm.attribute(cell, name, site), given, site, direct=False)
    finally:
        vm.name_scopes.pop()
