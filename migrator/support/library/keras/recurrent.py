"""Keras's recurrent layers. Their gates use a hard sigmoid unless told otherwise."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import tensorflow as tf

from migrator.support.hints import InitializerLike, Nest, TensorFunction
from migrator.support.library.dense import project
from migrator.support.library.keras.base import KerasLayer
from migrator.support.library.keras.functions import keras_activation, keras_initializer
from migrator.support.library.layer import known_size


class _KerasRecurrent(KerasLayer):
    gates: int
    states: int
    _step: Callable[[Sequence[tf.Tensor], tf.Tensor], list[tf.Tensor]]

    def __init__(
        self,
        units: int,
        activation: TensorFunction | str = "tanh",
        recurrent_activation: TensorFunction | str = "hard_sigmoid",
        *,
        kernel_initializer: InitializerLike | str = "glorot_uniform",
        recurrent_initializer: InitializerLike | str = "orthogonal",
        bias_initializer: InitializerLike | str = "zeros",
        kernel_regularizer: TensorFunction | None = None,
        recurrent_regularizer: TensorFunction | None = None,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        **kwargs: Nest,
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.activation = units, keras_activation(activation)
        self._gate, self._bias_initializer = keras_activation(recurrent_activation), bias_initializer
        self._kernel_options = (None, kernel_initializer, kernel_regularizer)
        self._recurrent_options = (None, recurrent_initializer, recurrent_regularizer)
        self.return_sequences, self.return_state, self.go_backwards = return_sequences, return_state, go_backwards

    def build(self, input_shape: tf.TensorShape) -> None:
        width = self.gates * self.units
        self.kernel = self.add_weight("kernel", [known_size(input_shape, -1), width], *self._kernel_options)
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.units, width], *self._recurrent_options)
        self.bias = self.add_weight("bias", [width], None, self._first_bias)

    def _first_bias(self, shape: list[int], dtype: tf.DType) -> tf.Tensor:
        return keras_initializer(self._bias_initializer)(shape, dtype=dtype)

    def call(self, inputs: tf.Tensor, initial_state: Nest = None) -> Nest:
        steps = tf.transpose(project(inputs, self.kernel) + self.bias, [1, 0, 2])
        start = [tf.zeros_like(steps[0, :, : self.units])] * self.states if initial_state is None else initial_state
        start = [tf.ensure_shape(one, [inputs.shape[0], self.units]) for one in tf.nest.flatten(start)]
        history = tf.scan(self._step, steps[::-1] if self.go_backwards else steps, start)
        outputs = tf.transpose(history[0], [1, 0, 2]) if self.return_sequences else history[0][-1]
        return [outputs, *(part[-1] for part in history)] if self.return_state else outputs


class KerasLSTM(_KerasRecurrent):
    gates, states = 4, 2

    def _first_bias(self, shape: list[int], dtype: tf.DType) -> tf.Tensor:
        """The forget gate starts open."""
        parts = [super()._first_bias([self.units], dtype), tf.ones([self.units], dtype)]
        return tf.concat([*parts, super()._first_bias([2 * self.units], dtype)], 0)

    def _step(self, state: Sequence[tf.Tensor], given: tf.Tensor) -> list[tf.Tensor]:
        keep, forget, news, show = tf.split(given + tf.matmul(state[0], self.recurrent_kernel), 4, 1)
        memory = self._gate(forget) * state[1] + self._gate(keep) * self.activation(news)
        return [self._gate(show) * self.activation(memory), memory]


class KerasGRU(_KerasRecurrent):
    gates, states = 3, 1

    def _step(self, state: Sequence[tf.Tensor], given: tf.Tensor) -> list[tf.Tensor]:
        (hidden,), kernels, (stay, reset, news) = state, tf.split(self.recurrent_kernel, 3, 1), tf.split(given, 3, 1)
        stay, reset = self._gate(stay + hidden @ kernels[0]), self._gate(reset + hidden @ kernels[1])
        return [stay * hidden + (1 - stay) * self.activation(news + (reset * hidden) @ kernels[2])]


class KerasSimpleRNN(_KerasRecurrent):
    gates, states = 1, 1

    def _step(self, state: Sequence[tf.Tensor], given: tf.Tensor) -> list[tf.Tensor]:
        return [self.activation(given + state[0] @ self.recurrent_kernel)]
