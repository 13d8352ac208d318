"""The dense, dropout and flatten layers."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from migrator.support.control import cond
from migrator.support.draws import seeded_dropout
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
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        reuse: Any = None,
        dtype: Any = None,
        _reuse: Any = None,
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
        return self.activation(tf.nn.bias_add(outputs, self.bias) if self.use_bias else outputs)


def dense(inputs: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Apply a new `Dense` layer, whose arguments follow `inputs`."""
    return apply_layer(Dense(*args, **kwargs), inputs)


def dropout_layer(
    inputs: Any,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: Any = False,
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
    def __init__(self, rate: Any = 0.5, noise_shape: Any = None, seed: int | None = None, name: Any = None) -> None:
        super().__init__(name=name)
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def call(self, inputs: tf.Tensor, training: Any = False) -> tf.Tensor:
        return dropout_layer(inputs, self.rate, self.noise_shape, self.seed, training)


def flatten_layer(inputs: Any, name: str | None = None, data_format: str | None = "channels_last") -> tf.Tensor:
    """Merge all axes but the first, with the channels varying fastest."""
    inputs = tf.convert_to_tensor(inputs)
    if data_format == "channels_first" and inputs.shape.rank > 1:
        inputs = tf.transpose(inputs, [0, *range(2, inputs.shape.rank), 1])
    size = inputs.shape[1:].num_elements()
    return tf.reshape(inputs, [-1, size] if size else [tf.shape(inputs)[0], -1])


class Flatten(Layer):
    def __init__(self, data_format: str | None = None, name: Any = None) -> None:
        super().__init__(name=name)
        self.data_format = data_format

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return flatten_layer(inputs, data_format=self.data_format)
