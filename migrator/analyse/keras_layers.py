"""Keras's layers in graph code: what a call builds, what a layer lists, and the session and phase that Keras keeps."""

from __future__ import annotations

import ast

from migrator.analyse import graphs
from migrator.analyse.machine import Machine
from migrator.analyse.primitives import call_back
from migrator.analyse.trace import ApiCall, Use
from migrator.analyse.values import (
    NONE,
    Arguments,
    Const,
    Instance,
    Seq,
    Special,
    Value,
    is_none,
    leaves,
    nodes_in,
    upstream,
)
from migrator.api import lookup
from migrator.api.library.keras import FUNCTIONAL, INPUT, PREDICT
from migrator.api.row import Row
from migrator.findings import Code

_PHASED = ("BatchNormalization", "Dropout")
_RECURRENT = ("LSTM", "GRU", "SimpleRNN", "Bidirectional")
_UPDATE = "keras_update"
_EXPLICIT = "pass a placeholder of your own to the layers as `training`, and feed that"


def is_left_to_keras(vm: Machine, row: Row) -> bool:
    """A program that ran eagerly goes on with Keras 3."""
    return "keras" in row.traits and vm.sources.mention("enable_eager_execution")


def _within(layer: Special) -> list[Special]:
    """The layer, and those that it holds."""
    inner = [one for one in leaves(*layer.held) if isinstance(one, Special) and one.kind == "keras_layer"]
    return [layer, *(part for one in inner for part in _within(one))]


def _is_a(layer: Special, *kinds: str) -> bool:
    return layer.row is not None and layer.row.name.endswith(kinds)


def call(vm: Machine, layer: Special, arguments: Arguments, site: ast.AST, since: int | None = None) -> Value:
    """`since` is the number of nodes before the project's own `call` method ran."""
    first, layers, row = len(vm.trace.nodes) if since is None else since, _within(layer), lookup("keras_layer.__call__")
    assert row
    seeded = any("seed" in one.keywords for one in layers)
    vm.trace.api_calls.append(ApiCall(*vm.here(site), row, vm.graphs[-1], seeded, tuple(arguments.keywords)))
    if {"mask", "constants"} & {key for key, value in arguments.keywords.items() if not is_none(value)}:
        vm.report(site, Code.KERAS_SESSION, "masks of Keras's layers are not migrated; apply the mask with ops")
    takes_phase = _is_a(layer, *_PHASED, "Sequential") or layer.row is FUNCTIONAL
    given = arguments.keywords.get("training") or (arguments.get(1) if takes_phase else None)
    if any(_is_a(one, *_PHASED) for one in layers) and (given is None or any(map(is_none, leaves(given)))):
        is_inner = any(frame.instance and frame.instance.base for frame in vm.stack)  # It gets its caller's phase.
        vm.trace.learning_phases.append(Use(*vm.here(site), layer, "told" if given or is_inner else "untold"))
    if _is_a(layer, "Sequential") and any(node.op == INPUT.name for node in nodes_in(*layer.held)):
        vm.report(site, Code.KERAS_SESSION, "this `Sequential` holds an `Input`; give its first layer an `input_shape`")
    held, tensors = [value for one in layers for value in one.held], nodes_in(*arguments.all)
    parts = call_back(vm, Arguments(held), site, lambda: vm.node("tensor", site, tensors, "part"))
    traits = {*row.traits, *["random"] * any(_is_a(one, "Dropout") for one in layers)}
    traits |= {"nest"} if _is_a(layer, *_RECURRENT) or isinstance(layer.keywords.get("output"), Seq) else set()
    weights = vm.node("variable", site, (), row.name)
    node = vm.node("tensor", site, [*arguments.all, layer, *parts, weights], row.name, traits)
    vm.trace.layer_calls[node] = layer.source or layer, nodes_in(arguments.get(0, "inputs"))
    if any(_is_a(one, "BatchNormalization") for one in layers):
        vm.node("effect", site, [node], _UPDATE, ["postpones"])
    for one in layers:
        one.nodes += [made for made in vm.trace.nodes[first:] if made.kind == "variable" or made.op == _UPDATE]
    return node


def listed(vm: Machine, layer: Special, name: str, site: ast.AST) -> Value:
    """`losses`, `updates` and `layers`."""
    if name == "layers":
        owner = layer.source
        held = [one.value for one in owner.names.values()] if isinstance(owner, Instance) else layer.held
        return vm.sequence([one for one in leaves(*held) if isinstance(one, Special | Instance)], False)
    own = [node for node in layer.nodes if (node.op == _UPDATE) == (name == "updates")]
    return vm.sequence([vm.node("tensor", site, own, "collection", ["records"])], False)


def call_method(vm: Machine, layer: Special, name: str, arguments: Arguments, site: ast.AST) -> Value:
    if name in ("__call__", "apply"):
        return call(vm, layer, arguments, site)
    if name == "add" and _is_a(layer, "Sequential"):
        if any(node.kind == "input" for node in upstream(nodes_in(*arguments.all))):
            advice = "pass all the layers to `Sequential` in one list"
            return vm.report(site, Code.KERAS_SESSION, f"this adds a layer that holds a placeholder; {advice}")
        layer.held += arguments.all
        assert layer.row
        vm.trace.api_calls.append(
            ApiCall(*vm.here(site), Row("keras_layer.add", traits=layer.row.traits), vm.graphs[-1], False, ())
        )
        return NONE
    if name == "predict" and layer.row is FUNCTIONAL and arguments.keywords.keys() <= {"x", "batch_size", "verbose"}:
        vm.trace.api_calls.append(ApiCall(*vm.here(site), PREDICT, vm.graphs[-1], False, ()))
        vm.host_effect(site)
        return vm.host()
    if name not in ("get_weights", "set_weights", "count_params"):
        advice = (
            "train and run the layers with a session, or upgrade a program that uses only Keras with Keras's own guide"
        )
        return vm.report(site, Code.KERAS_SESSION, f"`{name}` of a Keras layer or model is not migrated; {advice}")
    session = _session_of_keras(vm)
    if session is None and name != "count_params":
        return vm.report(
            site, Code.KERAS_SESSION, "Keras would open a session of its own here; call `set_session` first"
        )
    vm.special("restore" if name == "set_weights" else "lookup", getattr(site, "func", site), source=session)
    vm.host_effect(site)
    return vm.host()


def _session_of_keras(vm: Machine) -> Special | None:
    return vm.sessions[-1] if vm.sessions else graphs.special_of(vm.graphs[0].keywords.get("keras"), "session")


def _set_session(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    vm.forbid_summary()
    vm.graphs[0].keywords["keras"] = arguments.get(0, "session") or NONE
    return vm.special("config", site, row=row)


def _get_session(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    session = _session_of_keras(vm) or vm.special("session", site)
    vm.graphs[0].keywords.setdefault("keras", session)
    return session


def _learning_phase(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    vm.trace.learning_phases.append(Use(*vm.here(site), vm.graphs[-1], "asked"))
    vm.report(site, Code.KERAS_SESSION, f"the layers that this learning phase reaches lie too far from it; {_EXPLICIT}")
    return vm.node("input", site, [Const(False)], "tf.placeholder_with_default")


HANDLERS = {
    "tf.keras.backend.set_session": _set_session,
    "tf.keras.backend.get_session": _get_session,
    "tf.keras.backend.learning_phase": _learning_phase,
}
