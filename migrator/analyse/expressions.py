"""Evaluates expressions."""

from __future__ import annotations

import ast
import builtins
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from migrator.analyse import containers, folding, functions, rounds, whole_lists
from migrator.analyse.machine import Machine
from migrator.analyse.operators import binary, boolean, compare, fold, shown, truth, unary
from migrator.analyse.values import (
    NONE,
    Api,
    Arguments,
    Class,
    Const,
    Entry,
    External,
    Function,
    Host,
    Instance,
    Module,
    Node,
    Scope,
    Seq,
    Special,
    Value,
    join,
    leaves,
    nodes_in,
    options,
    text_of,
)

MAX_UNROLLED = 32


def unbound(vm: Machine, name: str) -> Value:
    """The value of a name that no scope of the project has."""
    if name == "__name__":
        return Const("__main__" if vm.frame.file is vm.entry else vm.frame.file.path)
    for recording in vm.recordings:  # The name may be bound by the time of a later call.
        scope: Scope | None = vm.scope
        while scope:
            recording.touch(scope, name)
            scope = scope.outer
    if hasattr(builtins, name) or name in ("xrange", "__file__"):
        return External(name)
    vm.unbound[name] = vm.trace.clock
    return Host("undefined" if vm.frame.file not in vm.open_files else "")


def _spread(vm: Machine, parts: Sequence[ast.expr]) -> tuple[list[Value], bool]:
    items: list[Value] = []
    exact = True
    for part in parts:
        if type(part) is ast.Starred:
            more, known = containers.elements(vm, vm.evaluate(part.value), part)
            items += more
            exact = exact and known
        else:
            items.append(vm.evaluate(part))
    return items, exact


def display(vm: Machine, node: ast.List | ast.Tuple | ast.Set) -> Value:
    items, exact = _spread(vm, node.elts)
    if type(node) is ast.Set:
        vm.inspect(node, join(items), "identity")
        return vm.sequence(items, False, "set")
    return vm.sequence(items, exact, "list" if type(node) is ast.List else "tuple")


def _entry(vm: Machine, key: ast.expr, value: ast.expr, sure: bool = True) -> Entry:
    entry = Entry(vm.evaluate(key), vm.evaluate(value), sure)
    containers.note_key(vm, entry.key, key)
    return entry


def dictionary(vm: Machine, node: ast.Dict) -> Value:
    entries = []
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            entries += containers.entries_of(vm, vm.evaluate(value), node)
        else:
            entries.append(_entry(vm, key, value))
    return containers.merge_entries(vm, entries)


def comprehension(vm: Machine, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
    results: list[Entry] = []

    def generate(depth: int, sure: bool) -> Value:
        if depth == len(node.generators):
            if isinstance(node, ast.DictComp):
                results.append(_entry(vm, node.key, node.value, sure))
            else:
                results.append(Entry(NONE, vm.evaluate(node.elt), sure))
            return NONE
        generator = node.generators[depth]
        items, exact = containers.elements(vm, vm.evaluate(generator.iter), generator.iter)
        if not exact and (count := _unpacked_length(vm, node)):
            items, exact = [join(items)] * count, True
        elif len(items) > MAX_UNROLLED or not (exact or _are_keys(node, items)):
            items, exact = [join(items)], False
        for item in items:
            assign(vm, generator.target, item)
            answers = [truth(vm, vm.evaluate(test), test) for test in generator.ifs]
            if exact and all(answers):
                generate(depth + 1, sure)
            elif False not in answers:
                if answers:
                    vm.select(item)
                first, began = len(results), vm.trace.clock
                rounds.repeatedly(vm, generator, partial(generate, depth + 1, False))
                if all(type(leaf) in (Host, Const) for leaf in leaves(item)):  # There may be no round at all.
                    vm.may_drop(*(entry.value for entry in results[first:]), before=began)
        return NONE

    outer, vm.scope = vm.scope, Scope(outer=vm.scope, frame=vm.frame, born=vm.trace.clock)
    try:
        generate(0, True)
    finally:
        vm.scope = outer
    if isinstance(node, ast.DictComp):
        whole_lists.confirm_comprehension(vm, node, results)
        return containers.merge_entries(vm, results)
    exact = bool(results) and all(entry.sure for entry in results)
    kind = "iterator" if isinstance(node, ast.GeneratorExp) else "list"
    return vm.sequence([entry.value for entry in results], exact, kind)


def _are_keys(node: ast.expr, items: list[Value]) -> bool:
    """In `{key: old[key] for key in old}`, each key keeps its own value, even if some may be missing."""
    return isinstance(node, ast.DictComp) and len(items) > 1 and None not in map(text_of, items)


def _unpacked_length(vm: Machine, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> int:
    """Three, for `a, b, c = [make() for _ in range(n)]`."""
    match vm.frame.file.parents.get(node):
        case ast.Assign(targets=[ast.Tuple(elts=names) | ast.List(elts=names)]):
            is_plain = len(node.generators) == 1 and not node.generators[0].ifs
            return len(names) if is_plain and not any(isinstance(name, ast.Starred) for name in names) else 0
    return 0


def assign(vm: Machine, target: ast.expr, value: Value) -> None:
    if type(target) is ast.Name:
        vm.bind(vm.scope, target.id, value, target)
    elif type(target) is ast.Attribute:
        set_attribute(vm, vm.evaluate(target.value), target.attr, value, target)
    elif type(target) is ast.Subscript:
        containers.set_item(vm, vm.evaluate(target.value), vm.evaluate(target.slice), value, target)
    elif type(target) is ast.Starred:
        assign(vm, target.value, vm.sequence([value], False))
    elif isinstance(target, (ast.Tuple, ast.List)):
        if ast.Starred in map(type, target.elts):
            items, exact = containers.elements(vm, value, target)
            if exact and len(items) >= len(target.elts) - 1:
                return _assign_around_star(vm, target.elts, items)
            value = vm.sequence(items, False)
        for part, item in zip(target.elts, containers.unpack(vm, value, len(target.elts), target), strict=True):
            assign(vm, part, item)


def _assign_around_star(vm: Machine, targets: list[ast.expr], items: list[Value]) -> None:
    start = [type(target) for target in targets].index(ast.Starred)
    end = start + len(items) - len(targets) + 1
    for target, value in zip(targets, [*items[:start], vm.sequence(items[start:end]), *items[end:]], strict=True):
        assign(vm, target.value if isinstance(target, ast.Starred) else target, value)


def set_attribute(vm: Machine, target: Value, attribute: str, value: Value, site: ast.AST) -> None:
    for owner in options(target):
        if isinstance(owner, (Instance, Class, Module)):
            if isinstance(owner, Instance) and owner.is_folded and owner is target:
                value = folding.absorbed(vm, owner, attribute, value)
            old = owner.names.get(attribute)
            vm.bind(owner, attribute, value if owner is target or not old else join([old.value, value]), site)
        elif isinstance(owner, Host):
            containers.change_host(vm, owner, [value], site)
            if nodes_in(value):
                owner.tensors = {**(owner.tensors or {}), attribute: value}
        elif isinstance(owner, Api | External):
            vm.set_outside(owner.name, site)
        elif isinstance(owner, Special | Node | Function):
            vm.inspect(site, owner, "set")


def conditional(vm: Machine, node: ast.IfExp) -> Value:
    answer = truth(vm, vm.evaluate(node.test), node.test)
    vm.trace.conditionals[node] = vm.frame.node
    if answer is None or node in vm.forced or vm.frame.function is None:
        vm.trace.visited.update((node.body, node.orelse))
        return vm.either([partial(vm.evaluate, node.body), partial(vm.evaluate, node.orelse)])
    taken = node.body if answer else node.orelse
    vm.trace.visited.add(taken)
    return vm.evaluate(taken)


def subscript(vm: Machine, node: ast.Subscript) -> Value:
    value, index = vm.evaluate(node.value), vm.evaluate(node.slice)
    if type(value) is Const and value.shim:
        if isinstance(index, Seq):
            return fold(lambda whole, *bounds: whole[slice(*bounds)], value, *index.items)
        return fold(operator.getitem, value, index)
    return containers.get_item(vm, value, index, node)


def slicing(vm: Machine, node: ast.Slice) -> Value:
    bounds = [vm.evaluate(part) if part else NONE for part in (node.lower, node.upper, node.step)]
    return vm.sequence(bounds, kind="slice")


def formatted(vm: Machine, node: ast.JoinedStr) -> Value:
    parts = [vm.evaluate(part.value if isinstance(part, ast.FormattedValue) else part) for part in node.values]
    shown(vm, parts, node)
    fields = [part for part in node.values if isinstance(part, ast.FormattedValue)]
    if any(field.conversion != -1 or field.format_spec for field in fields):
        return Host()
    return fold(lambda *pieces: "".join(map(str, pieces)), *parts)


def named(vm: Machine, node: ast.NamedExpr) -> Value:
    value = vm.evaluate(node.value)
    assign(vm, node.target, value)
    return value


def yielded(vm: Machine, node: ast.Yield | ast.YieldFrom) -> Value:
    value = vm.evaluate(node.value) if node.value else NONE
    if vm.frame.yields is not None:
        vm.frame.yields += containers.elements(vm, value, node)[0] if isinstance(node, ast.YieldFrom) else [value]
    return Host()


def arguments_of(vm: Machine, node: ast.Call) -> Arguments:
    vm.trace.clock += 1
    arguments = Arguments([], {}, [], vm.trace.clock)
    for part in node.args:
        if type(part) is not ast.Starred:
            (arguments.more or arguments.positional).append(vm.evaluate(part))
            continue
        items, exact = containers.elements(vm, vm.evaluate(part.value), part)
        if not exact:
            arguments.more += items or [Host()]
        elif arguments.more:  # Their positions are not known any more.
            arguments.more += items
        else:
            arguments.positional += items
    for keyword in node.keywords:
        value = vm.evaluate(keyword.value)
        if keyword.arg:
            arguments.keywords[keyword.arg] = value
            continue
        for entry in containers.entries_of(vm, value, node):
            word = text_of(entry.key)
            if word is None:
                arguments.more.append(entry.value)
            else:
                arguments.keywords[word] = entry.value if entry.sure else join([entry.value, Host()])
    return arguments


EVALUATORS: dict[type, Callable[[Machine, Any], Value]] = {
    ast.List: display,
    ast.Tuple: display,
    ast.Set: display,
    ast.Dict: dictionary,
    ast.ListComp: comprehension,
    ast.SetComp: comprehension,
    ast.DictComp: comprehension,
    ast.GeneratorExp: comprehension,
    ast.BinOp: lambda vm, node: binary(vm, node.op, vm.evaluate(node.left), vm.evaluate(node.right), node),
    ast.UnaryOp: unary,
    ast.BoolOp: boolean,
    ast.Compare: compare,
    ast.IfExp: conditional,
    ast.Subscript: subscript,
    ast.Slice: slicing,
    ast.JoinedStr: formatted,
    ast.NamedExpr: named,
    ast.Yield: yielded,
    ast.YieldFrom: yielded,
    ast.Lambda: functions.define,
    ast.Await: lambda vm, node: vm.evaluate(node.value),
    ast.Starred: lambda vm, node: vm.evaluate(node.value),
}
