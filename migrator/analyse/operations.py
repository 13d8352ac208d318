"""Calls of TensorFlow's functions: which nodes and objects they make."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from migrator.analyse import graphs
from migrator.analyse.machine import Flow, Machine
from migrator.analyse.trace import ApiCall
from migrator.analyse.values import (
    NONE,
    Api,
    Arguments,
    Const,
    Function,
    Host,
    Instance,
    Node,
    Partial,
    Special,
    Value,
    is_none,
    join,
    leaves,
    nodes_in,
    text_of,
    upstream,
)
from migrator.api import for_call
from migrator.api.row import Row
from migrator.findings import Code

Handler = Callable[[Machine, Row, Arguments, ast.AST], Value]
_VARIABLE_KEYS = ("variables", "weights", "biases", "global_step")


def variables_of(vm: Machine) -> list[Node]:
    return [node for node in vm.graphs[-1].nodes if node.kind == "variable"]


def _session(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    target = arguments.named(row, "target")
    if not is_none(target) and text_of(target) != "" and not isinstance(target, Special):
        vm.report(site, Code.DISTRIBUTED, "this session runs on a server; use a `tf.distribute` strategy instead")
    session = vm.special(
        "session", site, graph=graphs.special_of(arguments.named(row, "graph"), "graph") or vm.graphs[-1]
    )
    if row.name == "tf.InteractiveSession":
        vm.sessions.insert(0, session)
        del vm.sessions[1:]
    return session


def _reset(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    vm.graphs[0] = vm.special("graph", site, graph=None)
    return NONE


def _placeholder(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    default = [arguments.get(0, "input")] if row.name.endswith("default") else []
    name = graphs.full_name(vm, arguments.named(row, "name"))
    computed = [node for node in nodes_in(*default) if node.kind == "tensor"]
    if any(node.kind != "tensor" or node.traits & {"random", "stateful"} for node in upstream(computed)):
        return vm.node("tensor", site, default, row.name, name=name)  # Like any tensor, it may be fed.
    return vm.node("input", site, default, row.name, name=name, initial=nodes_in(*arguments.all))


def _variable(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    name = graphs.full_name(vm, arguments.named(row, "name") if "step" not in row.name else Const("global_step"))
    if name and row.name != "tf.Variable" and (known := [node for node in variables_of(vm) if node.name == name]):
        vm.special("lookup", site)
        return known[0]
    first = len(vm.trace.nodes)
    results = _call_back(vm, arguments, site, lambda: Host())
    _mark_inner(vm, first)
    initial = nodes_in(*arguments.all, *results)
    trainable = arguments.named(row, "trainable")
    traits = (
        []
        if is_none(trainable) or isinstance(trainable, Api) or getattr(trainable, "value", False)
        else ["untrainable"]
    )
    return vm.node("variable", site, (), row.name, traits, name=name, initial=initial, started=arguments.started)


def _mark_inner(vm: Machine, first: int) -> None:
    for node in vm.trace.nodes[first:]:
        node.traits |= {"inner"}


def assignment(vm: Machine, op: str, target: Value | None, operands: list[Value], site: ast.AST) -> Node:
    # The target is no input: writing a variable does not read it.
    written = [node for node in upstream(nodes_in(target)) if node.kind == "variable"]
    chained = [node for node in nodes_in(target) if node.kind != "variable"]
    return vm.node("effect", site, [*chained, *operands], op, ["valued"], writes=written)


def _assign(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    target = arguments.get(0, "ref")
    return assignment(vm, row.name, target, [value for value in arguments.all if value is not target], site)


def _group(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    actions = [leaf for leaf in leaves(*arguments.all) if isinstance(leaf, Special) and leaf.kind == "action"]
    if actions and any(isinstance(leaf, Node) for leaf in leaves(*arguments.all)):
        return vm.report(site, Code.STRUCTURE, "this groups an initializer with other ops; run the initializer apart")
    if actions:
        return vm.special("action", site, actions, row=row)
    return vm.node("effect", site, arguments.all, row.name)


def _action(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    return vm.special("action", site, arguments.all[:1] if "var_list" in row.params else (), row=row)


def gradient(vm: Machine, ys: Value | None, xs: Value | None, others: list[Value], site: ast.AST, op: str) -> Node:
    sources = nodes_in(xs)
    return vm.node("tensor", site, [ys, xs, *others], op, ["gradient", "optional"], sources=sources)


def _gradients(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    node = gradient(vm, arguments.named(row, "ys"), arguments.named(row, "xs"), arguments.all, site, row.name)
    return vm.sequence([node], False)


def _scipy(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    for name in ("equalities", "inequalities", "var_to_bounds"):
        if not is_none(arguments.named(row, name)):
            vm.report(site, Code.ARGUMENT, f"`{name}` is not supported; call `scipy.optimize.minimize` yourself")
    return vm.node("tensor", site, arguments.all, "scipy", ["gradient", "records", "scopes"])


def collection_key(value: Value | None) -> str | None:
    if isinstance(value, Api):
        return value.name.rpartition(".")[2].lower().removeprefix("global_")
    return text_of(value)


def _collected(vm: Machine, key: str | None, scope: Value | None) -> list[Node]:
    collections = vm.graphs[-1].collections
    nodes = list(collections.get("", []))  # added under a key that is not known
    nodes += [node for one in collections.values() for node in one] if key is None else collections.get(key, [])
    if prefix := text_of(scope):
        nodes = [
            node
            for node in nodes
            if node.name is None
            or not prefix.replace("/", "").replace("_", "").isalnum()
            or node.name.startswith(prefix)
        ]
    return nodes + (variables_of(vm) if key in (None, "regularization_losses") else [])


def _may_be_under(variable: Node, prefix: str) -> bool:
    is_pattern = not re.fullmatch(r"[\w/]*", prefix)
    return (
        is_pattern or variable.scope is None or variable.scope.startswith(prefix) or prefix.startswith(variable.scope)
    )


def _query(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    vm.special("lookup", site)
    key = collection_key(arguments.get(0, "key")) if "collection" in row.name else "variables"
    if (
        key
        and key.endswith(_VARIABLE_KEYS)
        and all(n.kind == "variable" for n in vm.graphs[-1].collections.get(key, []))
    ):
        prefix = text_of(arguments.named(row, "scope")) or ""
        chosen = [node for node in variables_of(vm) if _may_be_under(node, prefix)]
        return vm.sequence(chosen or variables_of(vm) or [Host("attribute")], False)
    nodes = _collected(vm, key, arguments.get(1, "scope"))
    if key != "regularization_losses" and all(node.kind in ("variable", "input") for node in nodes):
        return vm.sequence(nodes or variables_of(vm)[: key not in ("update_ops", "summaries", "losses")], False)
    return vm.sequence([vm.node("tensor", site, nodes, "collection", ["records"])], False)


def _add_to_collection(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    vm.special("lookup", site)
    for node in nodes_in(arguments.get(1, "value")):
        added = node if node.kind == "variable" else vm.node("tensor", site, [node], "collected", ["records"])
        for key in leaves(arguments.get(0, "name", "names")):
            vm.graphs[-1].collections.setdefault(collection_key(key) or "", []).append(added)
    return NONE


def _run_app(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    script = vm.modules[vm.entry.path].names
    main = arguments.get(0, "main") or (script["main"].value if "main" in script else NONE)
    return vm.call(main, Arguments([Host()]), site, direct=False)


def _object(kind: str, vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    return vm.special(kind, site, arguments.all, row=row)


HANDLERS: dict[str, Handler] = {
    "tf.Session": _session,
    "tf.InteractiveSession": _session,
    "tf.get_default_session": lambda vm, row, arguments, site: (
        vm.sessions[-1] if vm.sessions else vm.special("session", site)
    ),
    "tf.Graph": lambda vm, row, arguments, site: vm.special("graph", site, graph=None),
    "tf.get_default_graph": lambda vm, row, arguments, site: vm.graphs[-1],
    "tf.reset_default_graph": _reset,
    "tf.control_dependencies": partial(_object, "controls"),
    "tf.name_scope": partial(_object, "name_scope"),
    "tf.gradients": _gradients,
    "tf.contrib.opt.ScipyOptimizerInterface": _scipy,
    "tf.app.run": _run_app,
    "tf.set_random_seed": partial(_object, "seed"),
    **dict.fromkeys(["tf.ConfigProto", "tf.GPUOptions", "tf.RunOptions", "tf.RunMetadata"], partial(_object, "config")),
    **dict.fromkeys(["tf.placeholder", "tf.sparse_placeholder", "tf.placeholder_with_default"], _placeholder),
    **dict.fromkeys(["tf.group", "tf.no_op"], _group),
    **dict.fromkeys(["tf.add_to_collection", "tf.add_to_collections"], _add_to_collection),
    **{
        f"tf.{name}": handler
        for handler, names in {
            _variable: """Variable get_variable get_local_variable train.get_or_create_global_step
                train.create_global_step train.get_global_step contrib.framework.variable
                contrib.framework.model_variable""",
            _assign: """assign assign_add assign_sub scatter_update scatter_add scatter_sub scatter_mul scatter_div
                scatter_min scatter_max scatter_nd_update scatter_nd_add scatter_nd_sub""",
            _action: """global_variables_initializer local_variables_initializer variables_initializer
                initialize_all_variables initialize_variables tables_initializer""",
            _query: """global_variables trainable_variables local_variables model_variables moving_average_variables
                get_collection get_collection_ref contrib.framework.get_variables contrib.framework.get_model_variables
                contrib.framework.get_trainable_variables contrib.framework.get_variables_by_suffix
                contrib.framework.get_variables_by_name contrib.framework.get_variables_to_restore""",
        }.items()
        for name in names.split()
    },
}


def _call_back(vm: Machine, arguments: Arguments, site: ast.AST, operand: Callable[[], Value]) -> list[Value]:
    """TensorFlow calls the functions that it is given while it builds the graph."""
    results: list[Value] = []
    for leaf in leaves(*arguments.all):
        callable_object = isinstance(leaf, Instance) and any("__call__" in cls.names for cls in leaf.cls.lineage)
        if isinstance(leaf, Function | Partial) or callable_object:

            def branch(callee: Value = leaf) -> Flow:
                results.append(vm.call(callee, Arguments(more=[operand()]), site, direct=False))
                return Flow.NEXT

            vm.maybe(branch)
    return results


def _make_object(vm: Machine, row: Row, arguments: Arguments, receiver: Special | None, site: ast.AST) -> Value:
    held = [*([receiver] if receiver else []), *arguments.all]
    if row.object_type == "dataset":
        first = len(vm.trace.nodes)
        held += _call_back(vm, arguments, site, lambda: vm.node("tensor", site)) if "calls" in row.traits else []
        _mark_inner(vm, first)
    if row.object_type == "iterator":  # Only its initializer needs what the dataset is made from.
        return vm.special("iterator", site, row=row, nodes=nodes_in(*held), source=held[0] if held else None)
    return vm.special(row.object_type, site, held, row=row)


def _collect(vm: Machine, row: Row, arguments: Arguments, node: Node, site: ast.AST) -> None:
    for key in [trait.removeprefix("adds:") for trait in sorted(row.traits) if trait.startswith("adds:")]:
        keys: list[str | None] = [key]
        for parameter in [
            trait.removeprefix("collects:") for trait in sorted(row.traits) if trait.startswith("collects:")
        ]:
            given = arguments.named(row, parameter)
            if given and (parameter != "outputs_collections") and not (is_none(given) and parameter == "collections"):
                keys = [collection_key(leaf) for leaf in leaves(given) if not is_none(leaf)]
        if key == "update_ops" and getattr(arguments.get(-1, "training", "is_training"), "value", True) is False:
            continue
        added = vm.node("effect", site, [node], row.name, ["postpones"]) if key == "update_ops" and keys else node
        added.name = graphs.full_name(vm, Const("")) and f"{graphs.full_name(vm, Const(''))}/" or None
        for name in keys:
            vm.graphs[-1].collections.setdefault(name or "", []).append(added)


def apply_row(vm: Machine, row: Row, arguments: Arguments, site: ast.AST, receiver: Special | None = None) -> Value:
    if row.refusal:
        return Host("refused")  # Reported where the name is written.
    variant = for_call(row, len(arguments.positional), arguments.keywords)
    passed = [leaf for leaf in leaves(*arguments.all, *vm.argument_scopes) if isinstance(leaf, Api) and leaf.row]
    if "calls" in row.traits and (lent := {trait for api in passed if api.row for trait in api.row.traits}):
        lent = {trait for trait in lent if not trait.startswith("collects:")} - {"effect"}
        row, variant = replace(row, traits=row.traits | lent), replace(variant, traits=variant.traits | lent)
    seeded = not is_none(arguments.named(row, "seed"))
    vm.trace.api_calls.append(ApiCall(*vm.here(site), variant, vm.graphs[-1], seeded, tuple(arguments.keywords)))
    if handler := HANDLERS.get(row.name):
        return handler(vm, row, arguments, site)
    if row.gives == "object":
        return _make_object(vm, variant, arguments, receiver, site)
    if row.gives not in ("tensor", "nest"):
        if "effect" in row.traits:
            vm.host_effect(site)
        for node in nodes_in(*arguments.all):
            if "adds:losses" in row.traits:
                _collect(vm, row, arguments, vm.node("tensor", site, [node], "collected", row.traits), site)
            elif row.name.startswith("tf.nest."):
                return vm.sequence(
                    [join([*leaves(*arguments.all), *_call_back(vm, arguments, site, lambda n=node: n)])], False
                )  # type: ignore[misc]
            else:
                vm.inspect(site, node, "shape")
        return vm.host(row.name)
    operands: list[Value] = [*([receiver] if receiver else []), *arguments.all]
    if "py_func" not in row.name:  # Its function is host code, and runs with each step.
        given = Arguments(
            operands + [held for one in leaves(*operands) if isinstance(one, Special) for held in one.held]
        )
        tensors = nodes_in(*operands)
        operands += _call_back(vm, given, site, lambda: vm.node("tensor", site, tensors, "part"))
    if "variables" in row.traits:
        operands.append(vm.node("variable", site, (), row.name))
    for trait in sorted(row.traits):
        if trait.startswith("reads:"):
            operands += _collected(vm, trait.removeprefix("reads:"), arguments.named(row, "scope"))
    traits = variant.traits - {"postpones"} | ({"nest"} if row.gives == "nest" else set())
    name = graphs.full_name(vm, arguments.named(row, "name"))
    if "postpones" in row.traits:
        return _with_update(vm, row, operands, traits, site)
    if "valueless" in traits:
        return vm.node("effect", site, operands, row.name, traits)
    if "adds:update_ops" in traits:  # Batch norm updates in place only when it is told to use no collection.
        given = arguments.named(row, "updates_collections")
        told_here = given is not None and any(map(is_none, leaves(given)))
        told_elsewhere = (
            given is None and (vm.argument_scopes or "calls" in traits) and vm.sources.mention("updates_collections")
        )
        is_off = getattr(arguments.named(row, "is_training"), "value", True) is False
        traits -= set() if (told_here or told_elsewhere) and not is_off else {"stateful"}
    node = vm.node("tensor", site, operands, row.name, traits, name=name, started=arguments.started)
    _collect(vm, row, arguments, node, site)
    return node


def _with_update(vm: Machine, row: Row, operands: list[Value], traits: frozenset[str], site: ast.AST) -> Value:
    """A metric. Its value can be read at any time, as a variable's can."""
    state = [node for node in nodes_in(*operands) if node.kind == "variable"]
    update = vm.node("effect", site, operands, row.name, traits | {"postpones", "valued"}, writes=state)
    if row.gives == "tensor":
        return update
    return vm.sequence([state[-1], update], kind="tuple")
