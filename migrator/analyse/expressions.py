"""Evaluates expressions."""

from __future__ import annotations

import ast
import builtins
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from migrator.analyse import containers, functions
from migrator.analyse.machine import Machine
from migrator.analyse.values import (
    NONE,
    Api,
    Arguments,
    Choice,
    Class,
    Const,
    Entry,
    External,
    Function,
    Host,
    Instance,
    Map,
    Module,
    Node,
    Partial,
    Scope,
    Seq,
    Special,
    Value,
    is_none,
    join,
    leaves,
    nodes_in,
    options,
    same,
    text_of,
)
from migrator.api import lookup

MAX_UNROLLED = 32
_FOLDED: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.USub: operator.neg,
    ast.In: lambda item, whole: item in whole,
    ast.NotIn: lambda item, whole: item not in whole,
}


def fold(function: Callable[..., Any], *operands: Value) -> Value:
    """`function` of constants, or an unknown value."""
    constants = [operand for operand in operands if isinstance(operand, Const)]
    if len(constants) < len(operands):
        return Host()
    try:
        result = function(*(constant.value for constant in constants))
    except (TypeError, ValueError, LookupError, ArithmeticError):
        return Host()
    if isinstance(result, str) and len(result) > 1000:
        return Host()
    return Const(result, any(constant.shim for constant in constants))


def truth(vm: Machine, value: Value, site: ast.AST) -> bool | None:
    if isinstance(value, Const):
        return bool(value.value)
    if isinstance(value, Choice):
        answers = {truth(vm, option, site) for option in value.options}
        return answers.pop() if len(answers) == 1 else None
    if isinstance(value, Seq) and value.exact:
        return bool(value.items)
    if isinstance(value, Map) and value.exact:
        return bool(value.entries)
    if isinstance(value, Node | Special):
        vm.inspect(site, value, "test")
        return True if value.kind in ("variable", "session", "saver", "optimizer") else None
    if isinstance(value, Api):
        return True if value.row and value.row.gives != "value" else None
    return True if isinstance(value, Function | Class | Partial | Module) else None


def name(vm: Machine, node: ast.Name) -> Value:
    if scope := vm.scope_with(node.id):
        return vm.read(scope, node.id, node)
    if node.id == "__name__":
        return Const("__main__" if vm.frame.file is vm.entry else vm.frame.file.path)
    if hasattr(builtins, node.id) or node.id in ("xrange", "__file__"):
        return External(node.id)
    return Host("undefined" if vm.frame.file not in vm.open_files else "")


def spread(vm: Machine, parts: Sequence[ast.expr]) -> tuple[list[Value], bool]:
    items: list[Value] = []
    exact = True
    for part in parts:
        if isinstance(part, ast.Starred):
            more, known = containers.elements(vm, vm.evaluate(part.value), part)
            items += more
            exact = exact and known
        else:
            items.append(vm.evaluate(part))
    return items, exact


def display(vm: Machine, node: ast.List | ast.Tuple | ast.Set) -> Value:
    items, exact = spread(vm, node.elts)
    if isinstance(node, ast.Set):
        vm.inspect(node, join(items), "identity")
    return vm.sequence(items, exact and not isinstance(node, ast.Set), type(node).__name__.lower())


def dictionary(vm: Machine, node: ast.Dict) -> Value:
    entries = []
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            entries += containers.entries_of(vm, vm.evaluate(value), node)
        else:
            entries.append(Entry(vm.evaluate(key), vm.evaluate(value)))
            containers.note_key(vm, entries[-1].key, key)
    return vm.mapping(entries)


def comprehension(vm: Machine, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
    results: list[Entry] = []

    def generate(depth: int, sure: bool) -> Value:
        if depth == len(node.generators):
            if isinstance(node, ast.DictComp):
                results.append(Entry(vm.evaluate(node.key), vm.evaluate(node.value), sure))
                containers.note_key(vm, results[-1].key, node.key)
            else:
                results.append(Entry(NONE, vm.evaluate(node.elt), sure))
            return NONE
        generator = node.generators[depth]
        items, exact = containers.elements(vm, vm.evaluate(generator.iter), generator.iter)
        if not exact or len(items) > MAX_UNROLLED:
            items, exact = [join(items)], False
        for item in items:
            assign(vm, generator.target, item)
            answers = [truth(vm, vm.evaluate(test), test) for test in generator.ifs]
            if exact and all(answers):
                generate(depth + 1, sure)
            elif False not in answers:
                if answers:
                    vm.select(item)
                vm.repeatedly(partial(generate, depth + 1, False))
        return NONE

    outer, vm.scope = vm.scope, Scope(outer=vm.scope, frame=vm.frame)
    try:
        generate(0, True)
    finally:
        vm.scope = outer
    if isinstance(node, ast.DictComp):
        return vm.mapping(results)
    return vm.sequence(
        [entry.value for entry in results],
        bool(results) and all(entry.sure for entry in results),
        "iterator" if isinstance(node, ast.GeneratorExp) else "list",
    )


def assign(vm: Machine, target: ast.expr, value: Value) -> None:
    if isinstance(target, ast.Name):
        vm.bind(vm.scope, target.id, value, target)
    elif isinstance(target, ast.Attribute):
        set_attribute(vm, vm.evaluate(target.value), target.attr, value, target)
    elif isinstance(target, ast.Subscript):
        containers.set_item(vm, vm.evaluate(target.value), vm.evaluate(target.slice), value, target)
    elif isinstance(target, ast.Starred):
        assign(vm, target.value, vm.sequence([value], False))
    elif isinstance(target, ast.Tuple | ast.List):
        if any(isinstance(part, ast.Starred) for part in target.elts):
            value = vm.sequence(containers.elements(vm, value, target)[0], False)
        for part, item in zip(target.elts, containers.unpack(vm, value, len(target.elts), target), strict=True):
            assign(vm, part, item)


def set_attribute(vm: Machine, target: Value, attribute: str, value: Value, site: ast.AST) -> None:
    for owner in options(target):
        if isinstance(owner, Instance | Class | Module):
            old = owner.names.get(attribute)
            vm.bind(owner, attribute, value if owner is target or not old else join([old.value, value]), site)
        elif isinstance(owner, Host):
            containers.change_host(vm, owner, [value], site)
        elif isinstance(owner, Api | External):
            vm.trace.settings.setdefault(owner.name, []).append(vm.tick())
            vm.host_effect(site)
        elif isinstance(owner, Special | Node | Function):
            vm.inspect(site, owner, "set")


def binary(vm: Machine, op: ast.operator, left: Value, right: Value, site: ast.AST) -> Value:
    if isinstance(op, ast.Mod) and (text_of(left) is not None or isinstance(left, Host) and isinstance(right, Seq)):
        shown(vm, [right], site)
        parts = right.items if isinstance(right, Seq) and right.exact else [right]
        return fold(lambda text, *rest: text % rest, left, *parts)
    sides = [*options(left), *options(right)]
    tensors = [side for side in sides if isinstance(side, Node) and "nest" not in side.traits]
    if any(isinstance(side, Seq) for side in sides) and not tensors:
        if not isinstance(op, ast.Add):  # Repetition, or an operation on sets.
            return vm.sequence([item for side in sides if isinstance(side, Seq) for item in side.items], False)
        (first, known), (second, also_known) = containers.elements(vm, left, site), containers.elements(vm, right, site)
        return vm.sequence(first + second, known and also_known)
    if any(isinstance(side, Node) for side in sides):
        return vm.node("tensor", site, [left, right], "operator")
    if any(isinstance(side, Special) and side.kind == "dimension" for side in sides):
        return Special("dimension")
    method = f"__{_OPERATOR_METHODS.get(type(op), '')}__"
    if isinstance(left, Instance) and any(method in cls.names for cls in left.cls.lineage):
        return vm.call(vm.attribute(left, method, site), Arguments([right]), site, direct=False)
    result = fold(_FOLDED[type(op)], left, right) if type(op) in _FOLDED else None
    return result if isinstance(result, Const) else vm.host()


_OPERATOR_METHODS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.MatMult: "matmul"}


def shown(vm: Machine, values: list[Value], site: ast.AST) -> None:
    for leaf in leaves(*values):
        if isinstance(leaf, Node):
            vm.inspect(site, leaf, "print")


def unary(vm: Machine, node: ast.UnaryOp) -> Value:
    operand = vm.evaluate(node.operand)
    if isinstance(node.op, ast.Not):
        answer = truth(vm, operand, node.operand)
        return Host() if answer is None else Const(not answer, isinstance(operand, Const) and operand.shim)
    if nodes_in(operand):
        return vm.node("tensor", node, [operand], "operator")
    return fold(operator.neg, operand) if isinstance(node.op, ast.USub) else vm.host()


def boolean(vm: Machine, node: ast.BoolOp) -> Value:
    deciding = isinstance(node.op, ast.Or)
    results: list[Value] = []
    for part in node.values:
        value = vm.evaluate(part)
        answer = deciding if part is node.values[-1] else truth(vm, value, part)
        if answer is None:
            results += [option for option in options(value) if not (deciding and is_none(option))]
        elif answer == deciding:
            results.append(value)
            break
    return vm.select(join(results)) if len(results) > 1 else join(results)


def _is_surely_none(value: Value) -> bool | None:
    def one(option: Value) -> bool | None:
        if isinstance(option, Host | External) or isinstance(option, Node) and "optional" in option.traits:
            return None
        return is_none(option)

    answers = {one(option) for option in options(value)}
    return answers.pop() if len(answers) == 1 else None


def compare(vm: Machine, node: ast.Compare) -> Value:
    left, *others = [vm.evaluate(part) for part in (node.left, *node.comparators)]
    op, right = node.ops[0], others[0]
    negated = isinstance(op, ast.IsNot | ast.NotEq | ast.NotIn)
    if isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) and nodes_in(left, right):
        return vm.node("tensor", node, [left, right], "operator")
    if len(others) > 1:
        return Host()
    if isinstance(op, ast.Is | ast.IsNot | ast.Eq | ast.NotEq) and is_none(right):
        if any(isinstance(option, Special | Node) for option in options(left)):
            vm.inspect(node, left, "none")
        answer = _is_surely_none(left)
        return Host() if answer is None else Const(answer != negated)
    if any(isinstance(option, Node) for option in options(left)):
        vm.inspect(node, left, "same" if isinstance(op, ast.Is | ast.IsNot) else "identity")
        return Host()
    if isinstance(op, ast.In | ast.NotIn) and isinstance(left, Const):
        if isinstance(right, Api) and isinstance(left.value, str):  # `"name" in dir(tf)`
            return Const((lookup(f"{right.name}.{left.value}") is not None) != negated, shim=True)
        if isinstance(right, Seq | Map):
            vm.inspect(node, right, "member")
            items, exact = containers.elements(vm, right, node)
            if exact and all(isinstance(item, Const) for item in items):
                return Const(any(same(item, left) or fold(operator.eq, item, left).value for item in items) != negated)  # type: ignore[attr-defined]
    if isinstance(op, ast.Is | ast.IsNot):
        return fold(lambda one, other: (one is other) != negated, left, right) if _is_flag(right) else Host()
    return fold(_FOLDED[type(op)], left, right)


def _is_flag(value: Value) -> bool:
    return isinstance(value, Const) and isinstance(value.value, bool)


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
    if isinstance(value, Const) and value.shim:
        if isinstance(index, Seq):
            return fold(lambda whole, *bounds: whole[slice(*bounds)], value, *index.items)
        return fold(operator.getitem, value, index)
    return containers.get_item(vm, value, index, node)


def slicing(vm: Machine, node: ast.Slice) -> Value:
    return vm.sequence(
        [vm.evaluate(part) if part else NONE for part in (node.lower, node.upper, node.step)], kind="slice"
    )


def formatted(vm: Machine, node: ast.JoinedStr) -> Value:
    parts = [vm.evaluate(part.value if isinstance(part, ast.FormattedValue) else part) for part in node.values]
    shown(vm, parts, node)
    plain = all(
        not isinstance(p, ast.FormattedValue) or (p.conversion, p.format_spec) == (-1, None) for p in node.values
    )
    return fold(lambda *pieces: "".join(map(str, pieces)), *parts) if plain else Host()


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
    arguments = Arguments(started=vm.tick())
    for part in node.args:
        items, exact = spread(vm, [part])
        (arguments.positional if exact and not arguments.more else arguments.more).extend(
            items or [Host()] * (not exact)
        )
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
    ast.Constant: lambda vm, node: Const(node.value),
    ast.Name: name,
    ast.Attribute: lambda vm, node: vm.attribute(vm.evaluate(node.value), node.attr, node),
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
