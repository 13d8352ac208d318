"""Summaries of calls that never meet a tensor.

A function is first interpreted a few times as any other. Then a call is recorded, and later calls that start from a
state of the same shape are replayed from its summary. The summary is the call's own trace without what stays inside
the call, and without repeats. So the trace still has each print, draw, change, outer read and rebinding, at its own
statement and under its own chain of calls.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable

from migrator.analyse.digest import Marks, digest
from migrator.analyse.machine import Machine
from migrator.analyse.recording import Recording, Summary
from migrator.analyse.replay import replay
from migrator.analyse.shapes import Shape, Shapeless
from migrator.analyse.trace import Frame
from migrator.analyse.values import Arguments, Const, Value, leaves

_CALLS_IN_FULL = 3  # before any is recorded
_RECORDINGS_WITH_CONSTANTS = 12  # before constant arguments count as unknown
_MAX_ALIKE = 4  # summaries for arguments of one shape
# Recordings that never pay off become rare. Each costs this much credit, a replay earns it back, and a call earns 1.
_COST = 8
_OVERDRAFT = 16 * _COST


def call(vm: Machine, arguments: Arguments, frame: Frame, interpret: Callable[[Arguments], Value]) -> Value:
    """The result of the call that `frame` stands for."""
    seen = vm.experience[frame.node]
    seen.calls += 1
    seen.credit += 1
    may_record = seen.credit > -_OVERDRAFT
    if seen.calls <= _CALLS_IN_FULL or type(frame.node) is ast.Lambda or not (may_record or seen.is_summarized):
        return interpret(arguments)
    is_blurred = seen.recordings >= _RECORDINGS_WITH_CONSTANTS and not seen.needs_constants
    given = _blurred(vm, arguments) if is_blurred else arguments
    shape = Shape()
    try:
        for value in given.all:
            shape.add(value)
    except Shapeless:
        seen.needs_constants = True
        return interpret(arguments)
    key = frame.function, frame.speculative, len(given.positional), tuple(given.keywords), *shape.words
    for summary in vm.summaries.get(key, ()):
        if (values := _match(vm, summary, shape)) is not None:
            seen.credit += _COST
            return replay(vm, summary, values, frame)
    if not may_record:
        return interpret(arguments)
    recording, marks = Recording(shape, frame, len(vm.stack), vm.loop_depth, vm.branch), Marks(vm.trace)
    vm.recordings.append(recording)
    result = interpret(given)
    vm.recordings.pop()
    made = digest(recording, marks, result)
    seen.recordings += 1
    seen.credit -= _COST
    seen.needs_constants |= made is None or _gives_constants(made)
    if made:
        seen.is_summarized = True
        vm.summaries[key] = [made, *vm.summaries.get(key, ())][:_MAX_ALIKE]
    return result


def _blurred(vm: Machine, arguments: Arguments) -> Arguments:
    """A logger, say, gets another text each time, and does the same with all."""

    def blur(value: Value) -> Value:
        is_data = type(value) is Const and type(value.value) in (str, int, float) and not value.shim
        return vm.host() if is_data else value

    keywords = {word: blur(value) for word, value in arguments.keywords.items()}
    return Arguments(
        [*map(blur, arguments.positional)], keywords, arguments.more, arguments.started, arguments.implicit
    )


def _gives_constants(summary: Summary) -> bool:
    stored = (binding.value for binding in summary.after.values())
    given = leaves(summary.result, *stored, keys=True)
    return any(type(leaf) is Const and leaf.value is not None and type(leaf.value) is not bool for leaf in given)


def _match(vm: Machine, summary: Summary, arguments: Shape) -> Iterable[Value] | None:
    """The values that stand where the recorded call's stood, if the state has the same shape."""
    if vm.loop_depth < summary.recording.loop_depth:  # Deep inside loops, the analysis takes less care.
        return None
    shape = arguments.continued()
    try:
        for source in summary.recording.inputs:
            if isinstance(source, Value):
                shape.add(source)
            else:
                binding = source[0].names.get(source[1])
                shape.add(binding.value if binding else None)
    except Shapeless:
        return None
    return shape.values if shape.words == summary.recording.shape.words else None
