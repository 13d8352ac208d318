"""Keras's functional models: their inputs, and the layers between those and their outputs."""

from __future__ import annotations

import ast

from migrator.analyse.machine import Machine
from migrator.analyse.values import Arguments, Instance, Node, Seq, Special, Value, nodes_in
from migrator.api.library.keras import FUNCTIONAL, INPUT, MERGES
from migrator.api.row import Row
from migrator.findings import Code


def _input(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    return vm.node("input", site, (), row.name, ["records"])


def _merge(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    node = vm.node("tensor", site, arguments.all, row.name, row.traits)
    vm.trace.layer_calls[node] = None, nodes_in(arguments.get(0, "inputs"))
    return node


def _layers_behind(vm: Machine, outputs: list[Node]) -> list[Value] | None:
    """None if anything but a layer lies on the way."""
    pending, seen, layers = list(outputs), set(outputs), dict[Value, None]()
    for node in pending:
        if node in vm.trace.layer_calls:
            layer, sources = vm.trace.layer_calls[node]
            layers |= dict.fromkeys([layer] if layer else [])
        elif node.op == "part" and all("nest" in one.traits for one in node.inputs):
            sources = node.inputs
        elif node.op == INPUT.name:
            continue
        else:
            return None
        pending += [one for one in sources if one not in seen]
        seen.update(sources)
    return list(layers)[::-1] if outputs else None


def _model(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    sides = {side: arguments.named(FUNCTIONAL, f"{side}s") for side in ("input", "output")}
    inputs, layers = nodes_in(sides["input"]), _layers_behind(vm, nodes_in(sides["output"]))
    if layers is None or not inputs or any(node.op != INPUT.name for node in inputs):
        message = "only Keras's layers may lead from this model's `Input`s to its outputs; put each op in a `Lambda`"
        return vm.report(site, Code.KERAS_SESSION, message)
    members: dict[str, Value] = {}
    for side, given in sides.items():
        assert given
        is_list = isinstance(given, Seq)
        members[side] = given.items[0] if isinstance(given, Seq) and given.exact and len(given.items) == 1 else given
        members[f"{side}s"] = given if is_list else vm.sequence([given])
    bases = (one.base if isinstance(one, Instance) else one for one in layers)
    made = [node for one in bases if isinstance(one, Special) for node in one.nodes]
    return vm.special("keras_layer", site, layers, row=FUNCTIONAL, keywords=members, nodes=made)


HANDLERS = {INPUT.name: _input, FUNCTIONAL.name: _model, **{row.name: _merge for row in MERGES}}
