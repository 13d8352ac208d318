"""Calls the builders again on a step's inputs, and lets only the wanted effects act."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import re
from collections.abc import Callable, Sequence

import tensorflow as tf

from migrator.support.general.choices import Choice, needed_for
from migrator.support.general.description import (
    BuilderCall,
    Effect,
    SymbolicTape,
    building,
    description_of,
    effect_result,
    tracing_lock,
)
from migrator.support.general.heap import Snapshot
from migrator.support.hints import Nest
from migrator.support.replay import replaying
from migrator.support.seeds import separate_stream


def _parts(result: Nest) -> list[tf.Tensor]:
    return [one for one in tf.nest.flatten(result, expand_composites=True) if isinstance(one, tf.Tensor)]


class _Repetition:
    """One run of a step, traced or eager."""

    is_opaque = True
    has_acted = False

    def __init__(self, choice: Choice, inputs: Sequence[tf.Tensor]) -> None:
        self.choice, self.graph = choice, None if tf.executing_eagerly() else tf.constant(True).graph
        self.given = dict(zip(map(id, choice.inputs), inputs, strict=True))
        self.tensors: dict[int, tf.Tensor] = {}  # what each handle stands for this time
        self.namesakes: dict[int, tf.Tensor] = {}  # and what it seems to, as long as that is not known
        self.awaited: list[tf.Operation] = []
        self.starts: dict[BuilderCall, int] = {}  # how many operations the trace had by then
        self.later: list[Callable[[], object]] = []
        self.acting: list[tf.Operation] = []  # those of the effects that run

    def operations(self) -> list[tf.Operation]:
        return self.graph.get_operations() if self.graph else []

    def tensor_for(self, handle: tf.Tensor) -> tf.Tensor:
        if id(handle) in self.tensors:
            return self.tensors[id(handle)]
        if self.graph and id(handle) not in self.namesakes and description_of(handle):
            self._match_by_name(handle)
        return self.namesakes.get(id(handle), handle)

    def input(self, described: list[tf.Tensor], make: Callable[[], tf.Tensor]) -> tf.Tensor:
        (handle,) = described
        if id(handle) in self.given:
            self.tensors[id(handle)] = tf.identity(self.given[id(handle)], "fed")  # No namesake of an `Identity`.
        elif self.graph or handle.op.type != "Placeholder":
            self.tensors[id(handle)] = make()
        return self.tensor_for(handle)

    def after(self, described: list[tf.Tensor], tensors: list[tf.Tensor] | None) -> contextlib.AbstractContextManager:
        """Effects know when to act. Anything else that the block waits for, such as a branch, must be kept."""
        for handle, tensor in zip(described, tensors or (), strict=False) if self.graph else ():
            is_needed = tf.is_symbolic_tensor(handle) and handle.op in self.choice.needed
            if is_needed and id(handle) not in self.choice.description.effect_results | self.choice.fed:
                self.awaited.append(tensor.op)
        return contextlib.nullcontext()

    def effect(self, effect: Effect, action: Callable[[], Nest], name: str | None) -> Nest:
        timing = self.choice.timing(effect)
        if timing == "now":
            return self._act(effect, action)
        if timing == "later":
            act = functools.partial(contextvars.copy_context().run, self._act, effect, action)
            self.later.append(functools.partial(self._act_later, Snapshot((action,)), act))
        result = tf.nest.map_structure(self._stand_in, effect.result, expand_composites=True)
        self.tensors.update(zip(map(id, _parts(effect.result)), _parts(result), strict=True))
        return result

    def _act_later(self, snapshot: Snapshot, act: Callable[[], Nest]) -> None:
        """The program's functions that the effect calls must find their objects as they were where it stood."""
        with snapshot.restored(self.tensor_for) if snapshot.reaches_code() else contextlib.nullcontext():
            act()

    def _stand_in(self, handle: object) -> object:
        """Only what this step does not need is computed from it."""
        if not isinstance(handle, tf.Tensor):
            return handle
        if handle.op in self.choice.description.valueless:
            return tf.constant(True)
        return handle if tf.executing_eagerly() else tf.raw_ops.Placeholder(dtype=handle.dtype, shape=handle.shape)

    def _act(self, effect: Effect, action: Callable[[], Nest]) -> Nest:
        first, self.has_acted = len(self.operations()), True
        with replaying(effect.record):
            result = effect_result(action(), lambda: tf.constant(True))
        self.acting += self.operations()[first:]
        self.tensors.update(zip(map(id, _parts(effect.result)), _parts(result), strict=True))
        return result

    def run(self) -> list[tf.Tensor]:
        choice, first = self.choice, len(self.operations())
        tape = SymbolicTape() if self.graph else tf.GradientTape(persistent=True)
        with building({"builders": self}, tape), tape, contextlib.ExitStack() as until_the_end:
            tape.watch([*self.given.values(), *choice.description.store.created] if not self.graph else [])
            for call in choice.calls:
                self.starts[call] = len(self.operations())
                left = call.repeat(self.tensor_for)
                for path, handle in call.handles.items():
                    if path in left and left[path] is not handle:
                        self.tensors.setdefault(id(handle), left[path])
                # Effects and gradients call the builder's functions later, and those read its handles.
                until_the_end.enter_context(call.snapshot.restored(self.tensor_for, rewinds=False))
            for act in self.later:
                act()
            outputs = [self._output(handle) for handle in choice.outputs]
            if self.graph:
                self._leave_out_the_rest(self.graph, outputs, first)
        return outputs

    named = tensor_for

    def _match_by_name(self, handle: tf.Tensor) -> None:
        """A handle that only its name leads to stands for the same one in the row of its namesakes."""

        def kind(operation: tf.Operation) -> tuple[str, str]:
            return operation.type, re.sub(r"^.*/|_\d+$", "", operation.name)

        description = self.choice.description
        call = description.call_of.get(handle.op)
        if call and call in self.starts and handle.op not in description.effect_of:
            row = [one for one in call.operations if kind(one) == kind(handle.op) and one not in description.effect_of]
            made = [one for one in self.operations()[self.starts[call] :] if kind(one) == kind(handle.op)]
            for namesake in [one for one in made if one not in self.acting][row.index(handle.op) :][:1]:
                self.namesakes[id(handle)] = namesake.outputs[handle.value_index]

    def _output(self, handle: tf.Tensor) -> tf.Tensor:
        tensor = self.given[id(handle)] if id(handle) in self.given else self.named(handle)
        if tensor is handle or tensor.dtype != handle.dtype:
            raise RuntimeError(f"called again, the builder of {handle.name} did not make it again")
        return tensor

    def _leave_out_the_rest(self, graph: tf.Graph, outputs: list[tf.Tensor], first: int) -> None:
        """A builder runs whole, also where this step lacks an input. A trace would run the stateful part of that."""
        for handle in self.choice.inputs:
            if id(handle) not in self.choice.description.inputs and (computed := self.named(handle)) is not handle:
                for user in computed.consumers():
                    for at in [at for at, one in enumerate(user.inputs) if one is computed]:
                        user._update_input(at, self.given[id(handle)])
        needed = needed_for([*(one.op for one in outputs if tf.is_symbolic_tensor(one)), *self.acting, *self.awaited])
        captures = {one.op for one in graph.internal_captures}
        unneeded = set(self.operations()[first:]) - needed - captures
        listing = graph.get_operations
        graph.get_operations = lambda: [one for one in listing() if one not in unneeded]


def repeat_builders(choice: Choice, inputs: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """The outputs of the choice, computed from its inputs."""
    with tracing_lock:
        separate_stream()
        repetition = _Repetition(choice, inputs)
        try:
            return repetition.run()
        except (TypeError, ValueError, AttributeError, tf.errors.OpError):
            # Graph code may fail on values where it works on a trace, as when it computes what this step lacks.
            choice.needs_trace |= not repetition.graph and not repetition.has_acted
            raise
