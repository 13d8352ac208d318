"""Code that no pass ran still gets its names resolved."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable

from migrator.analyse import imports
from migrator.analyse.sources import File, names_set_in, per_node, walk
from migrator.analyse.trace import Trace
from migrator.analyse.values import Api, External, Module, Namespace


def resolve_unvisited(modules: Iterable[Module], trace: Trace) -> None:
    stores: dict[tuple[Namespace, str], set[ast.AST]] = defaultdict(set)
    for definition in trace.definitions:
        if type(definition.owner) is Module:
            stores[definition.owner, definition.name].add(definition.node)
    pending: dict[File, dict[str, list[ast.Name]]] = {}
    for module in modules:  # A file has one for each program that imports it.
        if (file := module.file) is None:
            continue
        if file not in pending:
            pending[file] = dict(file.loads)
        for name in [name for name in pending[file] if name in module.names]:
            if isinstance(module.names[name].value, (Api, External, Module)):
                is_rebound = len(stores[module, name]) > 1
                roots = [root for root in pending[file][name] if _is_global(file, root, is_rebound, trace)]
                done = {root for root in roots if _resolve(file, root, module, trace)}
                pending[file][name] = [root for root in pending[file][name] if root not in done]


def _resolve(file: File, root: ast.Name, module: Module, trace: Trace) -> bool:
    """Resolves each part of the dotted name that starts at `root`. Tells whether the whole is now known."""
    node: ast.AST = root
    while True:
        if node not in trace.references and node not in trace.externals:
            value = imports.resolve(module, node)
            if isinstance(value, Api):
                trace.references[node] = file, value
            elif isinstance(value, External):
                trace.externals[node] = file, value.name
        parent = file.parents[node]
        if type(parent) is not ast.Attribute or type(parent.ctx) is not ast.Load:
            return node in trace.references or node in trace.externals
        node = parent


def _is_global(file: File, root: ast.Name, is_rebound: bool, trace: Trace) -> bool:
    """Whether the name surely has the value that the module ends with."""
    if root in trace.references or root in trace.externals:
        return True
    scope = file.scope_of(root)
    return not is_rebound if scope is file.tree else root.id not in _bound_in(scope)


@per_node
def _bound_in(scope: ast.AST) -> set[str]:
    return {node.arg for node in walk(scope) if type(node) is ast.arg} | names_set_in(scope)
