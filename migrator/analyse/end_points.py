"""slim's `outputs_collections`, and the dict of layers' outputs that is made from one."""

from __future__ import annotations

import ast

from migrator.analyse import arg_scopes
from migrator.analyse.machine import Machine
from migrator.analyse.values import Arguments, Entry, Host, Node, Value, is_none, leaves, text_of
from migrator.api.row import Row

_UNKNOWN_KEY = "outputs"  # Such a key is made from a scope's name, so it is none of the standard ones.


def note(vm: Machine, row: Row, arguments: Arguments, node: Node) -> None:
    """Adds a layer's outputs to the collections that its call or a scope names."""
    if not row.name.startswith("tf.contrib."):
        return
    if row.name.endswith("collect_named_outputs"):
        given = arguments.named(row, "collections")
    else:  # `repeat` and `stack` stand for the layers that they call.
        function = "" if "layer" in row.params else row.name
        scoped = arg_scopes.given_argument(vm, function, "outputs_collections")
        given = arguments.named(row, "outputs_collections") or scoped
    for key in leaves(given):
        if not is_none(key):
            vm.graphs[-1].collections.setdefault(text_of(key) or _UNKNOWN_KEY, []).append(node)


def _as_dict(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    """A step holds only what it has computed, so the outputs of the present call stand for all, if it has any."""
    key, collections = text_of(arguments.get(0, "collection")), vm.graphs[-1].collections
    nodes = [*collections.get(key or "", ()), *collections.get(_UNKNOWN_KEY, ())]
    own = [node for node in nodes if node.time > vm.frame.start]
    return vm.mapping([Entry(Host(), vm.node("tensor", site, own or nodes, "collection", ["records"]), False)])


HANDLERS = {"tf.contrib.layers.utils.convert_collection_to_dict": _as_dict}
