"""Hurries through the first pass over a program that is not small.

That pass only has to find the branches that constants rule out, and its trace is dropped. So a call that looks like an
earlier one just gets that one's result. A mistake here changes which branches the next pass forces, and nothing else.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable

from migrator.analyse.machine import Machine, Scouted
from migrator.analyse.trace import Frame
from migrator.analyse.values import Arguments, Choice, Class, Const, Function, Instance, Map, Partial, Seq, Value


def call(vm: Machine, arguments: Arguments, frame: Frame, interpret: Callable[[Arguments], Value]) -> Value:
    assert frame.function
    vm.forbid_summary()
    outer = frame.function.scope
    closure = [binding.value for binding in outer.names.values()] if outer.outer else []
    key = frame.node, tuple(arguments.keywords), *map(_look_of, [*arguments.all, *closure])
    if (earlier := vm.lessons.scouted.get(key)) is None:
        size = vm.size
        result = interpret(arguments)
        vm.lessons.scouted[key] = Scouted(result, dict(frame.instance.names) if frame.instance else {}, vm.size - size)
        return result
    vm.lessons.spared += earlier.size
    if frame.instance:
        frame.instance.names = earlier.attributes | frame.instance.names
    return earlier.result


def _look_of(value: Value) -> Hashable:
    """What the conditions of a function are likely to test."""
    if type(value) is Instance:
        return value.cls.node, *((name, _setting(binding.value)) for name, binding in value.names.items())
    if type(value) is Map:
        return tuple((_setting(entry.key), _setting(entry.value)) for entry in value.entries)
    if type(value) is Seq:
        return value.kind, value.exact and bool(value.items)
    return _setting(value)


def _setting(value: Value) -> Hashable:
    if type(value) is Const:
        return repr(value.value)
    return frozenset(map(_code_of, value.options)) if type(value) is Choice else _code_of(value)


def _code_of(value: Value) -> Hashable:
    """The same for all closures of one `def`, for all instances of one class, and for all other values of one type."""
    if type(value) is Partial:
        return _code_of(value.callee)
    if type(value) is Instance:
        return value.cls.node
    return value.node if isinstance(value, (Function, Class)) else type(value).__name__
