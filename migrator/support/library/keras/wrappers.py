"""Keras's layers that apply another layer to a sequence."""

from __future__ import annotations

import copy

import tensorflow as tf

from migrator.support.hints import Nest
from migrator.support.library.keras.base import KerasLayer
from migrator.support.replay import once

_MERGES = {
    "concat": lambda one, other: tf.concat([one, other], -1),
    "sum": tf.add,
    "mul": tf.multiply,
    "ave": lambda one, other: (one + other) / 2,
}


class KerasBidirectional(KerasLayer):
    def __init__(self, layer: Nest, merge_mode: str | None = "concat", **kwargs: Nest) -> None:
        super().__init__(**kwargs)
        self.forward_layer, self.backward_layer = copy.deepcopy(layer), copy.deepcopy(layer)
        self.forward_layer._name, self.backward_layer._name = f"forward_{layer.name}", f"backward_{layer.name}"
        for one in (self.forward_layer, self.backward_layer):
            one._made["_held"] = once(list)
        self.backward_layer.go_backwards, self.merge_mode = not layer.go_backwards, merge_mode

    def call(self, inputs: tf.Tensor, initial_state: Nest = None) -> Nest:
        half = len(initial_state or ()) // 2
        starts = (initial_state[:half], initial_state[half:]) if half else (None, None)
        (ahead, *states), (behind, *more) = (
            tf.nest.flatten(layer(inputs, initial_state=start))
            for layer, start in zip((self.forward_layer, self.backward_layer), starts, strict=True)
        )
        behind = behind[:, ::-1] if self.forward_layer.return_sequences else behind
        outputs = [_MERGES[self.merge_mode](ahead, behind)] if self.merge_mode else [ahead, behind]
        return [*outputs, *states, *more] if states or outputs[1:] else outputs[0]


class KerasTimeDistributed(KerasLayer):
    def __init__(self, layer: KerasLayer, **kwargs: Nest) -> None:
        super().__init__(**kwargs)
        self.layer = layer

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        sizes = tf.shape(inputs)
        steps = tf.ensure_shape(tf.reshape(inputs, tf.concat([[-1], sizes[2:]], 0)), [None, *inputs.shape[2:]])
        self.layer.prepare(steps)  # Its variables are named after this layer.
        outputs = self.layer(steps)
        whole = tf.reshape(outputs, tf.concat([sizes[:2], tf.shape(outputs)[1:]], 0))
        return tf.ensure_shape(whole, [*inputs.shape[:2], *outputs.shape[1:]])
