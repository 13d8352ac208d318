"""A dict that is filled from all of a list of placeholders surely has each as a key, however long the list is."""

from __future__ import annotations

import ast

from migrator.analyse.machine import Machine
from migrator.analyse.sources import has_jump, per_node, walk
from migrator.analyse.values import Entry, Map, Node, Seq

_KEEPS_WHOLE = (ast.Assign, ast.Return, ast.Dict)


def confirm_comprehension(vm: Machine, node: ast.DictComp, entries: list[Entry]) -> None:
    loop, *inner = node.generators
    if not inner and not loop.ifs and (source := _list_covered(loop, node.key)):
        _confirm(vm, source, entries)


def confirm_loop(vm: Machine, loop: ast.For | ast.AsyncFor, first_mutation: int) -> None:
    """For a loop that has just ended, and whose changes start at this place in the trace."""
    stores = _stores_in(loop)
    changes = vm.trace.mutations[first_mutation:] if stores else []
    for store, source in stores.items():
        holder, *others = {change.holder for change in changes if change.node is store} or [None]
        if isinstance(holder, Map) and not others and holder.branch is vm.branch and not vm.frame.may_have_left:
            _confirm(vm, source, holder.entries)


@per_node
def _stores_in(loop: ast.For | ast.AsyncFor) -> dict[ast.AST, ast.expr]:
    """The targets that each round sets, with the list whose items are their keys."""
    targets = (one for statement in loop.body if isinstance(statement, ast.Assign) for one in statement.targets)
    found = ((one, _list_covered(loop, one.slice)) for one in targets if isinstance(one, ast.Subscript))
    stores: dict[ast.AST, ast.expr] = {target: source for target, source in found if source}
    return stores if stores and not has_jump(loop) else {}


@per_node
def _list_covered(loop: ast.For | ast.AsyncFor | ast.comprehension, key: ast.expr) -> ast.expr | None:
    """The list of which `key` is each item in turn."""
    index: ast.expr | None
    item: ast.expr | None
    match loop.iter, loop.target:
        case ast.Call(ast.Name("range"), [ast.Call(ast.Name("len"), [source])]), index:
            item = None
        case ast.Call(ast.Name("enumerate"), [source], []), ast.Tuple([index, item]):
            pass
        case source, item:
            index = None
    spellings = [item and ast.unparse(item), index and ast.unparse(ast.Subscript(source, index, ast.Load()))]
    has_call = any(isinstance(node, ast.Call) for node in walk(source))
    return source if ast.unparse(key) in spellings and not has_call else None


def _confirm(vm: Machine, source: ast.expr, entries: list[Entry]) -> None:
    unsure = [
        (one, key) for one in entries if isinstance(key := one.key, Node) and key.kind == "input" and not one.sure
    ]
    if unsure and isinstance(listed := vm.evaluate(source), Seq) and not listed.mutations:
        for entry, key in unsure:
            if key in listed.items and _was_made_for(key, listed):
                entry.sure = True
                key.traits |= {"many"}


def _was_made_for(placeholder: Node, listed: Seq) -> bool:
    """Whether the list's own comprehension made it, so that it has no twin that the list lacks."""
    parents = placeholder.execution.file.parents
    around = parents.get(placeholder.site)
    is_item = isinstance(around, ast.ListComp) and isinstance(parents[around], _KEEPS_WHOLE)
    return is_item and placeholder.execution is listed.creator
