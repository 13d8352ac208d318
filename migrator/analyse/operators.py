"""Python's operators and truth tests on abstract values. Constants are folded, and tensors give new nodes."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from migrator.analyse import containers, dimensions
from migrator.analyse.alternatives import perhaps_cut_short
from migrator.analyse.machine import Machine
from migrator.analyse.values import (
    Api,
    Arguments,
    Choice,
    Class,
    Const,
    External,
    Function,
    Host,
    Instance,
    Map,
    Module,
    Node,
    Partial,
    Seq,
    Special,
    Value,
    is_none,
    join,
    leaves,
    nodes_in,
    options,
    text_of,
)
from migrator.api import is_in_last_version
from migrator.api.library.estimators import MODES

COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, whole: item in whole,
    ast.NotIn: lambda item, whole: item not in whole,
}
_FOLDED: dict[type, Callable[..., Any]] = COMPARISONS | {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.USub: operator.neg,
}
_ON_SIZES = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)
_MAX_CONSTANT = 1000  # characters, items or bits
_ANY_WIDTH = re.compile(r"%(\(\w*\))?[-+ #.\d]*(\*|\d{4})|\{[^{}]*:[^{}]*(\{|\d{4})")
_OPERATOR_METHODS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.MatMult: "matmul"}


def fold(function: Callable[..., Any], *operands: Value) -> Value:
    """`function` of constants, or an unknown value."""
    constants, shim = [], False
    for operand in operands:
        if type(operand) is not Const or _is_huge(operand.value):
            return Host()
        constants.append(operand.value)
        shim = shim or operand.shim
    try:
        result = function(*constants)
    except (TypeError, ValueError, LookupError, ArithmeticError):
        return Host()
    return Host() if _is_huge(result) else Const(result, shim)


def _is_huge(constant: object) -> bool:
    if type(constant) is int:
        return constant.bit_length() > _MAX_CONSTANT
    return isinstance(constant, (str, bytes, list, tuple)) and len(constant) > _MAX_CONSTANT


def fold_format(function: Callable[..., Any], template: Value, *fields: Value) -> Value:
    """A short template can ask for any width, itself or through its fields."""
    if type(template) is Const and _ANY_WIDTH.search(str(template.value)):
        return Host()
    return fold(function, template, *fields)


def truth(vm: Machine, value: Value, site: ast.AST) -> bool | None:
    if type(value) is Host:
        if value.size:
            vm.inspect(site, value.size, "size test")
        return None
    if type(value) is Const:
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


def _is_formatting(left: Value, right: Value) -> bool:
    return text_of(left) is not None or (isinstance(left, Host) and isinstance(right, Seq))


def binary(vm: Machine, op: ast.operator, left: Value, right: Value, site: ast.AST) -> Value:
    if type(left) is Host and (type(right) is Host or type(right) is Const):
        return vm.host()
    if isinstance(op, ast.Mod) and _is_formatting(left, right):
        shown(vm, [right], site)
        parts = right.items if isinstance(right, Seq) and right.exact else [right]
        return fold_format(lambda text, *rest: text % rest, left, *parts)
    sides = [*options(left), *options(right)]
    kinds = set(map(type, sides))
    if Seq in kinds and not any(isinstance(side, Node) and "nest" not in side.traits for side in sides):
        if not isinstance(op, ast.Add):  # Repetition, or an operation on sets.
            if not isinstance(op, ast.BitOr) and not any(type(side) is Const and side.value for side in (left, right)):
                vm.may_drop(left, right)
            return vm.sequence([item for side in sides if isinstance(side, Seq) for item in side.items], False)
        first, first_is_exact = containers.elements(vm, left, site)
        second, second_is_exact = containers.elements(vm, right, site)
        return vm.sequence(first + second, first_is_exact and second_is_exact)
    if Node in kinds:
        is_size = all("size" in node.traits for node in nodes_in(left, right))
        return vm.node("tensor", site, [left, right], "operator", ["size"] if is_size else [])
    if Special in kinds and _has_dimension(vm, left, right, site, isinstance(op, _ON_SIZES)):
        return dimensions.computed_from(sides) or vm.host()
    if isinstance(left, Instance):
        method = f"__{_OPERATOR_METHODS.get(type(op), '')}__"
        if left.cls.defines(method):
            return vm.call(vm.attribute(left, method, site), Arguments([right]), site, direct=False)
    result = fold(_FOLDED[type(op)], left, right) if type(op) in _FOLDED else None
    return result if isinstance(result, Const) else vm.host()


def _has_dimension(vm: Machine, left: Value, right: Value, site: ast.AST, is_noted: bool = True) -> bool:
    sizes = {side: value for side, value in (("left", left), ("right", right)) if dimensions.is_dimension(value)}
    for side, value in sizes.items() if is_noted else ():
        vm.inspect(site, value, f"{side} operand")
    return bool(sizes)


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
    is_open = False
    for part in node.values:
        with perhaps_cut_short(vm) if is_open else nullcontext():
            value = vm.evaluate(part)
        answer = deciding if part is node.values[-1] else truth(vm, value, part)
        if answer is None:
            is_open = True
            results += [option for option in options(value) if not (deciding and is_none(option))]
        elif answer == deciding:
            results.append(value)
            break
    return vm.select(join(results)) if len(results) > 1 else join(results)


def _equals_none(value: Value) -> bool | None:
    """None where that is not known."""
    if isinstance(value, Choice):
        answers = set(map(_equals_none, value.options))
        return answers.pop() if len(answers) == 1 else None
    if isinstance(value, Host | External) or (isinstance(value, Node) and "optional" in value.traits):
        return None
    return is_none(value)


def _membership(vm: Machine, item: Const, whole: Value, negated: bool, site: ast.AST) -> Const | None:
    if isinstance(whole, Api) and isinstance(item.value, str):  # `"name" in dir(tf)`
        return Const(is_in_last_version(f"{whole.name}.{item.value}") != negated, shim=True)
    if isinstance(whole, Map) and whole.mirror:
        vm.inspect(site, whole.mirror, "hasattr")
    if isinstance(whole, Seq | Map):
        vm.inspect(site, whole, "member")
        members, exact = containers.elements(vm, whole, site)
        constants = [member.value for member in members if isinstance(member, Const)]
        if exact and len(constants) == len(members):
            return Const(any(constant == item.value for constant in constants) != negated)
    return None


def _note_sizes(vm: Machine, left: Value, right: Value, node: ast.Compare) -> None:
    """Whole shapes, and plain sizes. A `Dimension` is noted as in arithmetic."""
    for side, value in (("left", left), ("right", right)):
        held = value.items[0] if type(value) is Seq and len(value.items) == 1 else value
        if type(held) is Host and held.size and not nodes_in(left, right):
            vm.inspect(node, held.size, "size test")
        elif type(value) is Special and value.kind == "shape" and isinstance(node.ops[0], ast.Eq | ast.NotEq):
            vm.inspect(node, value, f"{side} operand")


def compare(vm: Machine, node: ast.Compare) -> Value:
    left, *others = [_mode_as_text(vm.evaluate(part)) for part in (node.left, *node.comparators)]
    op, right = node.ops[0], others[0]
    _note_sizes(vm, left, right, node)
    if type(left) is Host and (type(right) is Host or type(right) is Const):
        return Host()
    negated = isinstance(op, ast.IsNot | ast.NotEq | ast.NotIn)
    if isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) and nodes_in(left, right):
        return vm.node("tensor", node, [left, right], "operator")
    if len(others) > 1:
        return Host()
    if not isinstance(op, ast.In | ast.NotIn) and not nodes_in(left, right) and _has_dimension(vm, left, right, node):
        return Host()
    if isinstance(op, ast.Is | ast.IsNot | ast.Eq | ast.NotEq) and is_none(right):
        if any(isinstance(option, Special | Node) for option in options(left)):
            vm.inspect(node, left, "none")
        answer = _equals_none(left)
        return Host() if answer is None else Const(answer != negated)
    if isinstance(op, ast.Eq | ast.NotEq) and any(isinstance(one, Node) for one in [*options(left), *options(right)]):
        vm.inspect(node, join([left, right]), "equality")
        return Host()
    if any(isinstance(option, Node) for option in options(left)):
        vm.inspect(node, left, "same" if isinstance(op, ast.Is | ast.IsNot) else "identity")
        return Host()
    is_search = isinstance(op, ast.In | ast.NotIn)
    if is_search and isinstance(left, Const) and (found := _membership(vm, left, right, negated, node)):
        return found
    if isinstance(op, ast.Is | ast.IsNot):
        return fold(lambda one, other: (one is other) != negated, left, right) if _is_flag(right) else Host()
    return fold(_FOLDED[type(op)], left, right)


def _mode_as_text(value: Value) -> Value:
    if type(value) is not Api:
        return value
    owner, _, name = value.name.rpartition(".")
    return Const(MODES[name]) if owner == "tf.estimator.ModeKeys" and name in MODES else value


def _is_flag(value: Value) -> bool:
    return isinstance(value, Const) and isinstance(value.value, bool)
