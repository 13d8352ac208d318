"""The dense, dropout and flatten layers."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from migrator.support.control import cond
from migrator.support.draws import seeded_dropout
from migrator.support.hints import BoolLike, DTypeLike, InitializerLike, ShapeLike, TensorFunction, TensorLike
from migrator.support.library.activations import activate
from migrator.support.library.layer import Layer, activation_function, apply_layer, known_size, refuse_arguments


def project(inputs: tf.Tensor, kernel: tf.Variable) -> tf.Tensor:
    """Multiply the last axis of `inputs` by a matrix."""
    if inputs.shape.rank == 2:
        return tf.matmul(inputs, kernel)
    outputs = tf.tensordot(inputs, kernel, [[inputs.shape.rank - 1], [0]])
    outputs.set_shape([*inputs.shape[:-1], kernel.shape[1]])
    return outputs


class Dense(Layer):
    """`activation(inputs @ kernel + bias)`, over the last axis."""

    def __init__(
        self,
        units: int,
        activation: TensorFunction | str | None = None,
        use_bias: bool = True,
        kernel_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | str = "zeros",
        kernel_regularizer: TensorFunction | None = None,
        bias_regularizer: TensorFunction | None = None,
        activity_regularizer: TensorFunction | None = None,
        kernel_constraint: TensorFunction | None = None,
        bias_constraint: TensorFunction | None = None,
        trainable: bool = True,
        name: str | None = None,
        reuse: bool | str | None = None,
        dtype: DTypeLike | None = None,
        _reuse: bool | str | None = None,
    ) -> None:
        super().__init__(trainable, name, dtype, reuse or _reuse)
        refuse_arguments(activity_regularizer=activity_regularizer)
        self.units = int(units)
        self.activation = activation_function(activation)
        self.use_bias = use_bias
        self._kernel_options = (kernel_initializer, kernel_regularizer, True, kernel_constraint)
        self._bias_options = (bias_initializer, bias_regularizer, True, bias_constraint)

    def build(self, input_shape: tf.TensorShape) -> None:
        self.kernel = self.add_weight("kernel", [known_size(input_shape, -1), self.units], None, *self._kernel_options)
        self.bias = self.add_weight("bias", [self.units], None, *self._bias_options) if self.use_bias else None

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        outputs = project(inputs, self.kernel)
        return activate(self.activation, tf.nn.bias_add(outputs, self.bias) if self.use_bias else outputs)


def dense(inputs: TensorLike, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Apply a new `Dense` layer, whose arguments follow `inputs`."""
    return apply_layer(Dense(*args, **kwargs), inputs)


def dropout_layer(
    inputs: TensorLike,
    rate: TensorLike = 0.5,
    noise_shape: ShapeLike | None = None,
    seed: int | None = None,
    training: BoolLike = False,
    name: str | None = None,
) -> tf.Tensor:
    """Drop a share `rate` of the inputs while `training`, which may be a tensor."""
    inputs = tf.convert_to_tensor(inputs)
    if isinstance(noise_shape, list | tuple):
        noise_shape = [tf.shape(inputs)[axis] if size is None else size for axis, size in enumerate(noise_shape)]

    def drop() -> tf.Tensor:
        if seed is None:
            return tf.nn.dropout(inputs, rate, noise_shape)
        return seeded_dropout(inputs, noise_shape=noise_shape, seed=seed, rate=rate)

    if tf.is_tensor(training):
        return cond(training, drop, lambda: tf.identity(inputs))
    return drop() if training else inputs


class Dropout(Layer):
    def __init__(
        self,
        rate: TensorLike = 0.5,
        noise_shape: ShapeLike | None = None,
        seed: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def call(self, inputs: tf.Tensor, training: BoolLike = False) -> tf.Tensor:
        return dropout_layer(inputs, self.rate, self.noise_shape, self.seed, training)


def flatten_layer(inputs: TensorLike, name: str | None = None, data_format: str | None = "channels_last") -> tf.Tensor:
    """Merge all axes but the first, with the channels varying fastest."""
    inputs = tf.convert_to_tensor(inputs)
    if data_format == "channels_first" and inputs.shape.rank > 1:
        inputs = tf.transpose(inputs, [0, *range(2, inputs.shape.rank), 1])
    size = inputs.shape[1:].num_elements()
    return tf.reshape(inputs, [-1, size] if size else [tf.shape(inputs)[0], -1])


class Flatten(Layer):
    def __init__(self, data_format: str | None = None, name: str | None = None) -> None:
        super().__init__(name=name)
        self.data_format = data_format

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return flatten_layer(inputs, data_format=self.data_format)
