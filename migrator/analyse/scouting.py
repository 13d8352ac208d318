"""Hurries through the first pass over a program that is not small.

That pass only has to find the branches that constants rule out, and its trace is dropped. So a call that looks like an
earlier one just gets that one's result. A mistake here changes which branches the next pass forces, and nothing else.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable

from migrator.analyse.machine import Machine, Scouted
from migrator.analyse.recording import Place
from migrator.analyse.trace import Frame
from migrator.analyse.values import Arguments, Choice, Class, Const, Function, Instance, Map, Partial, Seq, Value


def call(vm: Machine, arguments: Arguments, frame: Frame, interpret: Callable[[Arguments], Value]) -> Value:
    assert frame.function
    vm.forbid_summary()
    outer = frame.function.scope
    closure = [binding.value for binding in outer.names.values()] if outer.outer else []
    shared = tuple((name, _setting(owner.names[name].value)) for owner, name in _shared_places(vm))
    key = frame.node, shared, tuple(arguments.keywords), *map(_look_of, [*arguments.all, *closure])
    if (earlier := vm.lessons.scouted.get(key)) is None:
        size = vm.size
        result = interpret(arguments)
        if all(vm.shared[place] < frame.start for place in _shared_places(vm)):  # Only a real call sets them.
            attributes = dict(frame.instance.names) if frame.instance else {}
            vm.lessons.scouted[key] = Scouted(result, attributes, vm.size - size)
        return result
    vm.lessons.spared += earlier.size
    if frame.instance:
        frame.instance.names = earlier.attributes | frame.instance.names
    return earlier.result


def _shared_places(vm: Machine) -> list[Place]:
    """State such as a logger's `current`. A branch that set one may have been undone."""
    return [(owner, name) for owner, name in vm.shared if name in owner.names]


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
