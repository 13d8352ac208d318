"""Attributes and methods of tensors, variables and TensorFlow's other objects."""

from __future__ import annotations

import ast

from migrator.analyse import backward, dimensions, graphs, keras_layers, operations, overrides, primitives
from migrator.analyse.machine import Machine
from migrator.analyse.sources import File
from migrator.analyse.values import (
    NONE,
    Arguments,
    Entry,
    Function,
    Host,
    Method,
    Node,
    Special,
    Value,
    is_none,
    join,
    nodes_in,
    upstream,
)
from migrator.api import lookup
from migrator.api.members import is_old_member
from migrator.findings import Code

_ASSIGNING = frozenset(["assign", "assign_add", "assign_sub"])
_NODE_METHODS = _ASSIGNING | {
    *("clone", "_replace", "stack"),  # of a cell's state, and of an array in it
    "eval",
    "run",
    "minimize",
    "get_shape",
    "set_shape",
    "load",
    "read_value",
    "value",
    "initialized_value",
}
_GRAPH_INTERNALS = frozenset(
    ["inputs", "outputs", "consumers", "type", "node_def", "initial_value", "control_inputs", "count_up_to"]
)
_GRAPH_FUNCTIONS = ("device", "name_scope", "control_dependencies", "add_to_collection", "get_collection")
_GRAPH_WRITERS = ("write_graph", "FileWriter", "SummaryWriter", "add_graph")
_RATES = ("_lr", "_learning_rate")
_OPTIMIZER_SETTINGS = (*_RATES, "_lr_t", "_learning_rate_tensor", "_beta1", "_beta2", "_epsilon", "_momentum", "_decay")
_OPTIMIZER_CONSTANTS = frozenset(["GATE_NONE", "GATE_OP", "GATE_GRAPH"])


def _unsupported(vm: Machine, what: str, site: ast.AST) -> Host:
    message = f"`{what}` works on the graph itself, which TensorFlow 2 does not keep; port it by hand"
    return vm.report(site, Code.GRAPH_API, message)


def _is_key(node: ast.AST, file: File) -> bool:
    parent = file.parents.get(node)
    if isinstance(parent, ast.Dict):
        return node in parent.keys
    return node is getattr(parent, "slice", None) or node is getattr(parent, "key", None)


def node_attribute(vm: Machine, node: Node, name: str, site: ast.AST) -> Value:
    if name in _NODE_METHODS:
        return Method(node, name)
    if (
        name == "name" and node.kind == "input" and _is_key(site, vm.frame.file)
    ):  # A feed knows a placeholder by its name, too.
        vm.inspect(site, node, "name as key")
        return node
    if name in ("shape", "dtype", "name", "device", "trainable"):
        vm.inspect(site, node, "name" if name == "name" else "shape")
        return dimensions.shape_of(node) if name == "shape" else Host()
    if name == "__class__" and ("nest" in node.traits or node.op == "part"):
        vm.inspect(site, node, "shape")
        return Host("attribute")  # Calling it packs tensors again, as into a cell's state.
    if name == "op":
        vm.inspect(site, node, "op")
        return node
    if name == "graph":
        return node.graph
    if name == "initializer":
        vm.inspect(site, node, name)
        return vm.special("action", site, [node])
    if name == "outputs" and "operation" in node.traits:
        vm.inspect(site, node, name)
        return vm.sequence([node], False)
    if name in _GRAPH_INTERNALS or name.startswith(("_", "scatter_")):
        return _unsupported(vm, f".{name}", site)
    return vm.node("tensor", site, [node], "part")


def call_node_method(vm: Machine, node: Node, name: str, arguments: Arguments, site: ast.AST) -> Value:
    if name == "get_shape":
        vm.inspect(site, node, "shape")
        return dimensions.shape_of(node)
    vm.inspect(site, node, name)
    if name in _ASSIGNING:
        return primitives.assignment(vm, name, node, arguments.all, site)
    if name == "load":
        return NONE
    if name == "set_shape":
        if node.kind != "tensor":
            return vm.report(site, Code.LATE_SHAPE, "give the shape where the placeholder or variable is made")
        node.inputs.append(vm.node("tensor", site, (), name, ["stateful"]))
        return NONE
    if name in ("eval", "run", "minimize"):
        return vm.report(site, Code.UNKNOWN_FETCH, f"`{name}` is passed around as a function; call it directly")
    return vm.node("tensor", site, [node, *arguments.all], name)


def _iterator_initializer(vm: Machine, iterator: Special, site: ast.AST) -> Value:
    vm.inspect(site, iterator, "initializer")
    is_fed = any(node.kind == "input" for node in upstream(iterator.nodes))
    if is_fed and iterator.source and not graphs.stand_in(vm, iterator.source, site):
        vm.report(site, Code.UNNAMED_DATASET, "give this iterator's dataset a name of its own in this scope")
    return vm.node("effect", site, iterator.nodes, "iterator.initializer")


def _layer_collection(vm: Machine, layer: Special, name: str, site: ast.AST) -> Value:
    """Like a collection of the graph, but of what the calls of this layer added."""
    calls = {use.node for use in vm.trace.inspections if use.value is layer}
    added = primitives.variables_of(vm) if name == "losses" else vm.graphs[-1].collections.get("update_ops", [])
    own = [node for node in added if node.site in calls]
    return vm.sequence([vm.node("tensor", site, own, "collection", ["records"])], False)


def special_attribute(vm: Machine, special: Special, name: str, site: ast.AST) -> Value:
    kind = special.kind
    if kind == "dimension":
        vm.inspect(site, special, name)
        if "_with" in name:
            return Method(special, name) if name == "merge_with" else Method(Host(), "as_list")
        return Host(size=special)
    if kind == "shape":
        if name in ("is_fully_defined", "num_elements") and (call := vm.frame.file.parents.get(site)):
            vm.inspect(call, special, "size test")
        if name == "as_list" or name in dimensions.GIVE_SHAPES:
            return Method(special, name)
        if name in ("ndims", "rank"):
            return Host(size=Special("rank", source=special.source))
        return Host() if name == "dims" else Method(Host(), "as_list")  # All its methods are pure.
    if kind == "config":
        return special
    if kind == "session" and name == "graph":
        return special.graph or special
    if kind == "session" and name == "graph_def":
        return vm.special("config", site)
    if kind == "op" and name in ("inputs", "outputs"):
        return vm.sequence(special.held, False)
    if kind.startswith("decoder") and name == "batch_size":
        return vm.node("tensor", site, [special], "part")
    if kind == "table" and name in ("init", "initializer"):
        return vm.special("action", site, row=lookup("tf.tables_initializer"))
    if kind == "iterator" and name == "initializer":
        return _iterator_initializer(vm, special, site)
    if kind in ("scope", "saver", "average") and name in ("name", "reuse", "original_name_scope", "last_checkpoints"):
        return Host()
    if kind == "saver" and name == "_max_to_keep":
        return Host()
    if kind == "supervisor" and name == "saver":
        return special.keywords[name]
    if kind == "optimizer" and name in _OPTIMIZER_CONSTANTS:
        return Host()
    if kind == "optimizer" and name in _OPTIMIZER_SETTINGS:
        is_tensor = name.endswith(("_t", "_tensor")) or (name in _RATES and nodes_in(special))
        return vm.node("tensor", site, [special], "part") if is_tensor else Host()
    if kind == "keras_layer" and name in ("input", "inputs", "output", "outputs"):
        message = f"only a functional model has its `{name}` here; keep that tensor in a name of your own"
        return special.keywords.get(name) or vm.report(site, Code.KERAS_SESSION, message)
    if kind == "keras_layer" and name in ("losses", "updates", "layers"):
        return keras_layers.listed(vm, special, name, site)
    if kind.endswith("layer") and name in ("losses", "updates"):
        return _layer_collection(vm, special, name, site)
    row = lookup(f"{kind}.{name}")
    if row and row.gives == "value":
        if row.target:
            vm.inspect(site, special, f"row {row.name}")
        if name.endswith(("variables", "weights")):
            return vm.sequence(primitives.variables_of(vm), False)
        is_weight = name.endswith(("kernel", "bias", "gamma", "beta", "embeddings")) or "moving" in name
        return join(primitives.variables_of(vm)) if is_weight else Host()
    return Method(special, name)


def _optimize(vm: Machine, optimizer: Special, name: str, arguments: Arguments, site: ast.AST) -> Value:
    if name in ("variables", "get_slot"):
        slot = vm.node("variable", site, (), "slot")
        return slot if name == "get_slot" else vm.sequence([slot], False)
    if name == "_get_beta_accumulators":
        return vm.sequence([vm.node("variable", site, (), "slot") for _ in range(2)], kind="tuple")
    if name in ("get_name", "get_slot_names"):
        return Host()
    if name not in ("minimize", "compute_gradients", "apply_gradients"):
        return _unsupported(vm, name, site)
    if any(isinstance(held, Function) for held in optimizer.held):
        message = "this optimizer got a function for a hyperparameter; pass its result, or a variable"
        return vm.report(site, Code.ARGUMENT, message)
    first = arguments.get(0, "loss", "grads_and_vars")
    listed = arguments.get(2 if name == "minimize" else 1, "var_list") if name != "apply_gradients" else first
    candidates = upstream(nodes_in(first)) if is_none(listed) else nodes_in(listed)
    trained = sorted((node for node in candidates if node.kind == "variable"), key=lambda node: node.time)
    if name == "compute_gradients":
        gradient = primitives.gradient(vm, first, listed, [], site, name)
        return vm.sequence([vm.sequence([gradient, join(trained)], kind="tuple")], False)
    writes = trained + nodes_in(arguments.get(1, "global_step"))
    traits = ["gradient"] if name == "minimize" else []
    operands = [node for node in nodes_in(first) if node.kind != "variable" or name == "minimize"]
    operands += backward.backward_nodes(vm, first) if name == "minimize" else []
    return vm.node("effect", site, [*operands, optimizer], name, traits, writes=writes, sources=nodes_in(listed))


def _average(vm: Machine, average: Special, name: str, arguments: Arguments, site: ast.AST) -> Value:
    if not average.nodes:
        average.nodes.append(vm.node("variable", site, (), "average"))
    if name == "apply":
        return vm.node("effect", site, [average, *arguments.all], "average.apply", ["records"], writes=average.nodes)
    vm.special("lookup", site)
    if name == "average":
        for node in nodes_in(*arguments.all):
            vm.inspect(site, node, "shape")
        return average.nodes[0]
    if name == "variables_to_restore":
        return vm.mapping([Entry(Host(), join(primitives.variables_of(vm)), False)])
    return Host() if name == "average_name" else _unsupported(vm, name, site)


def call_special_method(vm: Machine, special: Special, name: str, arguments: Arguments, site: ast.AST) -> Value:
    kind = special.kind
    if kind == "shape" and name == "as_list":
        return vm.sequence([Host(born=vm.trace.clock, size=special)], False)
    if kind in ("shape", "dimension"):
        return Special(kind) if name == "concatenate" else special
    if kind == "config" and isinstance(vm.frame.file.parents.get(site), ast.Expr):  # It only changes an option.
        return special
    vm.inspect(site, special, name)
    if kind == "optimizer":
        return _optimize(vm, special, name, arguments, site)
    if kind == "keras_layer":
        return keras_layers.call_method(vm, special, name, arguments, site)
    if kind == "decorator":
        return overrides.decorate(vm, special, arguments)
    if kind == "restorer":
        vm.special("restore", site, [special], source=graphs.special_of(arguments.get(0), "session"))
        vm.host_effect(site)
        return NONE
    if kind == "average":
        return _average(vm, special, name, arguments, site)
    if kind in ("session", "graph"):
        if name == "as_default":
            return vm.special("default", site, [special])
        if name == "__enter__" and kind == "session":
            vm.sessions.insert(0, special)
            return special
        if name in ("close", "finalize", "__exit__", "add_tensor_filter"):
            return NONE
        if name in ("get_tensor_by_name", "get_operation_by_name"):
            return graphs.by_name(vm, arguments.get(0, "name"), site, "operation" in name)
        user = getattr(vm.frame.file.parents.get(site), "func", None)
        writer = getattr(user, "attr", "") if name == "as_graph_def" else ""
        if writer in _GRAPH_WRITERS and not (writer == "write_graph" and vm.sources.use_freezing_tool):
            return vm.special("config", site)
        if name == "list_devices":
            return vm.host()
        if name == "gradient_override_map":
            return vm.special("overrides", site, arguments.all)
        if name.startswith(_GRAPH_FUNCTIONS) and special is vm.graphs[-1] and isinstance(site, ast.Call):
            vm.trace.default_graph_calls[site] = vm.frame.file
        if kind == "session" and not special.row and name[0] != "_" and not is_old_member("tf.Session", name):
            return Host("undefined")  # It is meant for another kind of argument, and failed on a session.
        if not lookup(f"{kind}.{name}"):
            return _unsupported(vm, f"{kind}.{name}", site)
    if kind == "saver" and (name in ("save", "restore") or "_last_checkpoints" in name):
        session = graphs.special_of(arguments.get(0, "sess"), "session")
        vm.special(name, site, [special], source=session, graph=special.graph)
        vm.host_effect(site)
        return vm.host()
    if kind == "scope" and name in ("reuse_variables", "set_initializer", "set_regularizer", "set_caching_device"):
        vm.special("lookup", site)
        return NONE
    if kind == "iterator" and name == "make_initializer":
        return vm.node("effect", site, arguments.all, "iterator.initializer")
    if row := lookup(f"{kind}.{name}") or lookup(f"{kind}.*"):
        return operations.apply_row(vm, row, arguments, site, special)
    return vm.report(site, Code.REMOVED_API, f"`{name}` of this {kind} has no counterpart here; port this call by hand")
