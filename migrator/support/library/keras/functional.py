"""Keras's functional models, which repeat the calls of layers that led from their inputs to their outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from migrator.support.general.builders import symbolic_input
from migrator.support.general.model import BuilderModule
from migrator.support.hints import BoolLike, DTypeLike, Nest
from migrator.support.library.keras.base import KerasLayer, KerasModel, LayerCall


def symbolic_keras_input(
    shape: Sequence[int | None], batch_size: int | None = None, name: str | None = None, dtype: DTypeLike | None = None
) -> tf.Tensor:
    layer = KerasInput(name=name)
    tensor = symbolic_input(dtype or tf.float32, [batch_size, *shape], layer.name)
    tensor.made_by = LayerCall(layer, [], (), {}, [tensor])
    return tensor


class KerasInput(KerasLayer):
    """It only takes its place among a model's `layers`."""


class _Step(NamedTuple):
    """A call of a layer, with numbers for the tensors that it took and gave."""

    layer: KerasLayer
    inputs: Nest
    args: tuple
    kwargs: dict[str, Nest]
    outputs: list[int]


def _only_or_all(nest: Nest) -> Nest:
    return nest[0] if isinstance(nest, list | tuple) and len(nest) == 1 else nest


class KerasFunctional(KerasModel):
    def __init__(self, inputs: Nest, outputs: Nest, name: str | None = None) -> None:
        super().__init__(name=name)
        self.input, self.output = _only_or_all(inputs), _only_or_all(outputs)
        self.inputs, self.outputs = tf.nest.flatten(inputs), tf.nest.flatten(outputs)
        calls: dict[int, LayerCall] = {}  # each after those that it needs
        met: dict[int, KerasLayer] = {}  # on the way back from the outputs

        def visit(call: LayerCall) -> None:
            if id(call) not in calls:
                met.setdefault(id(call.layer), call.layer)
                for tensor in tf.nest.flatten(call.inputs):
                    visit(tensor.made_by)
                calls[id(call)] = call

        for tensor in self.outputs:
            visit(tensor.made_by)
        depths: dict[int, int] = {}  # of calls and layers, counted from the outputs
        for call in reversed(calls.values()):
            depth = depths[id(call.layer)] = max(depths.get(id(call), 0), depths.get(id(call.layer), 0))
            for tensor in tf.nest.flatten(call.inputs):
                depths[id(tensor.made_by)] = max(depths.get(id(tensor.made_by), 0), depth + 1)
        self._stack = sorted(met.values(), key=lambda layer: -depths[id(layer)])

        numbers = {id(one): at for at, one in enumerate(self.inputs)}

        def numbered(nest: Nest) -> Nest:
            return tf.nest.map_structure(lambda one: numbers.setdefault(id(one), len(numbers)), nest)

        self._steps = tuple(
            _Step(call.layer, numbered(call.inputs), call.args, call.kwargs, numbered(call.outputs))
            for call in calls.values()
            if not isinstance(call.layer, KerasInput)
        )
        self._results = (numbered(self.output),)

    def call(self, inputs: Nest, training: BoolLike | None = None) -> Nest:
        given = zip(tf.nest.flatten(inputs), self.inputs, strict=True)
        values = {at: tf.cast(one, own.dtype) for at, (one, own) in enumerate(given)}
        for step in self._steps:
            results = step.layer(tf.nest.map_structure(values.get, step.inputs), *step.args, **step.kwargs)
            values.update(zip(step.outputs, tf.nest.flatten(results), strict=True))
        return tf.nest.map_structure(values.get, self._results[0])

    def predict(self, x: Nest, batch_size: int | None = None, verbose: int = 0) -> Nest:
        if isinstance(x, dict):
            x = [x[one.made_by.layer.name] for one in self.inputs]
        is_listed = len(self.inputs) > 1 or isinstance(x, list) and len(x) == 1 and isinstance(x[0], np.ndarray)
        arrays = [np.asarray(one) for one in (x if is_listed else [x])]
        arrays, size = [one[:, None] if one.ndim == 1 else one for one in arrays], batch_size or 32
        feeds = (
            {handle: one[at : at + size] for handle, one in zip(self.inputs, arrays, strict=True)}
            for at in range(0, len(arrays[0]), size)
        )
        batches = [BuilderModule.latest.compute(self.outputs, feed) for feed in feeds]
        return _only_or_all([np.concatenate(parts) for parts in zip(*batches, strict=True)])
