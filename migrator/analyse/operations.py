"""Calls of TensorFlow's functions: which nodes and objects they make, by the traits of their rows."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from functools import cache

from migrator.analyse import (
    arg_scopes,
    end_points,
    estimators,
    freezing,
    graphs,
    keras_layers,
    keras_models,
    managed,
    pipelines,
    slim_training,
)
from migrator.analyse.machine import Machine
from migrator.analyse.primitives import HANDLERS, call_back, collected, collection_key, mark_inner
from migrator.analyse.trace import ApiCall
from migrator.analyse.values import (
    Api,
    Arguments,
    Const,
    External,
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
    options,
    text_of,
    upstream,
)
from migrator.api import for_call
from migrator.api.library.bases import BASES
from migrator.api.row import Row
from migrator.findings import Code

_INERT = frozenset([Node, Const, Host, Api, External])  # TensorFlow calls nothing of the project's through these.

_HANDLERS = {
    **HANDLERS,
    **end_points.HANDLERS,
    **estimators.HANDLERS,
    **pipelines.HANDLERS,
    **managed.HANDLERS,
    **freezing.HANDLERS,
    **slim_training.HANDLERS,
    **keras_layers.HANDLERS,
    **keras_models.HANDLERS,
}


def _operands(receiver: Special | None, arguments: Arguments) -> list[Value]:
    return [receiver, *arguments.all] if receiver else arguments.all


@cache
def _tagged(traits: frozenset[str], tag: str) -> list[str]:
    """What follows `tag` in the traits that start with it."""
    return sorted([trait.removeprefix(tag) for trait in traits if trait.startswith(tag)])


def _make_object(vm: Machine, row: Row, arguments: Arguments, receiver: Special | None, site: ast.AST) -> Value:
    held = _operands(receiver, arguments)
    if row.object_type == "dataset" and "calls" in row.traits:
        first = len(vm.trace.nodes)
        held += call_back(vm, arguments, site, lambda: vm.node("tensor", site))
        mark_inner(vm, first)
    if row.object_type == "scope":  # The variables that are made under it pass through these.
        first, hooks = len(vm.trace.nodes), [arguments.named(row, name) for name in ("custom_getter", "regularizer")]
        call_back(vm, Arguments(list(filter(None, hooks))), site, lambda: Host("getter"))
        mark_inner(vm, first)
    if row.object_type == "tensor_array":  # It lasts for one run, and an eager one cannot enter a trace.
        held = [vm.node("tensor", site, held, row.name, ["transient"])]
    if row.object_type.startswith("table") and any(one.kind != "tensor" for one in upstream(nodes_in(*held))):
        return vm.report(site, Code.ARGUMENT, "a table is filled when it is made; give it constants, and feed nothing")
    if row.name.endswith("from_string_handle"):  # Each read needs the handle.
        return vm.special("iterator", site, held, row=row)
    if row.object_type == "iterator":  # Only its initializer needs what the dataset is made from.
        return vm.special("iterator", site, row=row, nodes=nodes_in(*held), source=held[0] if held else None)
    return vm.special(row.object_type, site, held, row=row, keywords=arguments.keywords)


def _collection_keys(row: Row, arguments: Arguments, usual: str) -> list[str | None]:
    """The collections that a call adds to. An argument may name others than the usual one, or none."""
    keys: list[str | None] = [usual]
    for parameter in _tagged(row.traits, "collects:"):
        given = arguments.named(row, parameter)
        if not given or (parameter == "collections" and is_none(given)):
            continue
        keys = [collection_key(leaf) for leaf in leaves(given) if not is_none(leaf)]
    return keys


def _is_false(value: Value | None) -> bool:
    return isinstance(value, Const) and value.value is False


def _start_of_name(vm: Machine, row: Row, arguments: Arguments, collection: str) -> str | None:
    """As much as is sure of the name by which a lookup in the collection finds what the call adds."""
    own = arguments.named(row, "name" if collection == "summaries" else "scope")
    is_plain = re.fullmatch(r"\w[\w/]*(?<!/)", text_of(own) or "") and is_none(arguments.named(row, "family"))
    if is_plain and collection in ("summaries", "losses"):
        return graphs.full_name(vm, own)
    is_absolute = (
        own is not None and not is_none(own) and (text_of(own) or "/").endswith("/") and collection == "losses"
    )
    scope = graphs.full_name(vm, Const(""))
    return f"{scope}/" if scope and not is_absolute else None


def _collect(vm: Machine, row: Row, arguments: Arguments, node: Node, site: ast.AST) -> None:
    for usual in _tagged(row.traits, "adds:"):
        is_update = usual == "update_ops"
        if is_update and _is_false(arg_scopes.training_flag(vm, row, arguments)):
            continue
        keys = _collection_keys(row, arguments, usual)
        added = vm.node("effect", site, [node], row.name, ["postpones"]) if is_update and keys else node
        added.name = _start_of_name(vm, row, arguments, usual)
        for key in keys:
            vm.graphs[-1].collections.setdefault(key or "", []).append(added)


def apply_row(vm: Machine, row: Row, arguments: Arguments, site: ast.AST, receiver: Special | None = None) -> Value:
    if row.refusal or keras_layers.is_left_to_keras(vm, row):
        return Host("refused")  # Reported where the name is written.
    variant = for_call(row, len(arguments.positional), arguments.keywords)
    if "calls" in row.traits and (lent := _lent_traits(vm, arguments)):
        row, variant = replace(row, traits=row.traits | lent), replace(variant, traits=variant.traits | lent)
    seeded = not is_none(arguments.named(row, "seed"))
    vm.trace.api_calls.append(ApiCall(*vm.here(site), variant, vm.graphs[-1], seeded, tuple(arguments.keywords)))
    if handler := _HANDLERS.get(row.name):
        return handler(vm, row, arguments, site)
    if receiver and receiver.kind in ("producer", "reader", "queue") and ("dequeue" in row.name or "read" in row.name):
        return pipelines.take(vm, receiver, row, arguments, site)
    if row.gives == "object":
        return _make_object(vm, variant, arguments, receiver, site)
    if row.gives not in ("tensor", "nest"):
        return _make_host_value(vm, row, arguments, site)
    inputs = _inputs(vm, row, arguments, receiver, site)
    traits = variant.traits - {"postpones"}
    if row.gives == "nest":
        traits |= {"nest"}
    if row.name == "tf.shape" or (row.name == "tf.unstack" and all("size" in one.traits for one in nodes_in(*inputs))):
        traits |= {"size"}
    if "postpones" in row.traits:
        return _with_update(vm, row, inputs, traits, site)
    if "valueless" in traits:
        return vm.node("effect", site, inputs, row.name, traits)
    if "adds:update_ops" in traits and not _updates_in_place(vm, row, arguments, traits):
        traits -= {"stateful"}
    name = graphs.full_name(vm, arguments.named(row, "name"))
    node = vm.node("tensor", site, inputs, row.name, traits, name=name, started=arguments.started)
    _collect(vm, row, arguments, node, site)
    end_points.note(vm, row, arguments, node)
    return node


def _lent_traits(vm: Machine, arguments: Arguments) -> set[str]:
    """A function that calls the TensorFlow functions that it is given does what they do."""
    rows = [
        leaf.row for leaf in leaves(*arguments.all, *arg_scopes.given_values(vm)) if isinstance(leaf, Api) and leaf.row
    ]
    return {trait for row in rows for trait in row.traits if not trait.startswith("collects:")} - {"effect"}


def _make_host_value(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    if "effect" in row.traits:
        vm.host_effect(site)
    if "scopes" in row.traits:  # It must find the variables that were made before it.
        vm.special("lookup", site)
    if row.name == "tf.TensorShape" and not nodes_in(*arguments.all):
        return Special("shape")
    if row.name == "tf.device" and any(
        isinstance(leaf, Function | Partial | Instance) for leaf in leaves(*arguments.all)
    ):
        vm.inspect(site, Special("device"), "function")
    nodes = nodes_in(*arguments.all)
    if "adds:losses" in row.traits:
        for node in nodes:
            _collect(vm, row, arguments, vm.node("tensor", site, [node], "collected", row.traits), site)
    elif nodes and row.name.startswith("tf.nest."):
        items = [*leaves(*arguments.all), *call_back(vm, arguments, site, lambda: nodes[0])]
        return vm.sequence([join(items)], False)
    else:
        for node in nodes:
            vm.inspect(site, node, "shape")
    return vm.host(row.name)


def _with_held(values: list[Value]) -> list[Value]:
    """The values, and what the TensorFlow objects among them were made from, at any depth."""
    found = list(leaves(*values))
    for value in found:
        part = value.base if type(value) is Instance and value.base and "decoder" in value.base.kind else value
        if type(part) is Special:
            found += [leaf for leaf in leaves(part, *part.held) if leaf not in found]
    return found


def _dropout_rates(values: list[Value]) -> set[Value]:
    """What dropout wrappers were given. A run that asks only for a cell's first state need not feed it."""
    wrappers = [one for one in values if isinstance(one, Special) and one.row and "DropoutWrapper" in one.row.name]
    return {option for wrapper in wrappers for held in wrapper.held for option in options(held)}


def _own_hooks(vm: Machine, values: list[Value], site: ast.AST) -> list[Value]:
    """What TensorFlow calls or reads of the project's own cells, helpers and decoders."""
    own = [(value, BASES[value.base.kind]) for value in values if isinstance(value, Instance) and value.base]
    return [vm.attribute(one, name, site) for one, names in own for name in names if one.cls.defines(name)]


def _inputs(vm: Machine, row: Row, arguments: Arguments, receiver: Special | None, site: ast.AST) -> list[Value]:
    """The operands, what the functions among them build, and the variables and collections that the op reads."""
    operands = [*_operands(receiver, arguments), *arg_scopes.given_functions(vm, row, arguments)]
    # The function of a `py_func` is host code, and runs with each step.
    if "py_func" not in row.name and not _INERT.issuperset(map(type, leaves(*operands))):
        reached, tensors = _with_held(operands), nodes_in(*operands)
        called = _own_hooks(vm, reached, site)
        operands += [one for one in called if isinstance(one, Node)]
        if row.name.endswith(("zero_state", "get_initial_state")):
            rates = _dropout_rates(reached)
            operands = [node for node in tensors if node not in rates]
        else:
            called += reached
            operands += [
                one.base for one in reached if type(one) is Instance and one.base and "decoder" in one.base.kind
            ]
        operands += call_back(vm, Arguments(called), site, lambda: vm.node("tensor", site, tensors, "part"))
    if "variables" in row.traits:
        operands.append(vm.node("variable", site, (), row.name))
    for key in _tagged(row.traits, "reads:"):
        operands += collected(vm, key, arguments.named(row, "scope"))
    return operands


def _updates_in_place(vm: Machine, row: Row, arguments: Arguments, traits: frozenset[str]) -> bool:
    """Batch norm does so only when it is told to use no collection, here or through an `arg_scope` or a caller."""
    if _is_false(arg_scopes.training_flag(vm, row, arguments)):
        return False
    if given := arguments.named(row, "updates_collections"):
        return any(map(is_none, leaves(given)))
    return (bool(vm.argument_scopes) or "calls" in traits) and vm.sources.mention("updates_collections")


def _with_update(vm: Machine, row: Row, operands: list[Value], traits: frozenset[str], site: ast.AST) -> Value:
    """A metric. Its value can be read at any time, as a variable's can."""
    state = [node for node in nodes_in(*operands) if node.kind == "variable"]
    update = vm.node("effect", site, operands, row.name, traits | {"postpones", "valued"}, writes=state)
    if row.gives == "tensor":
        return update
    return vm.sequence([state[-1], update], kind="tuple")
