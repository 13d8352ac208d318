"""Layers that make their variables when they are constructed. They need no store and no scopes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence, Sized

import tensorflow as tf

from migrator.support.hints import BoolLike, Sizes, TensorFunction
from migrator.support.library.batch_norm import move_average, normalized_with_moments
from migrator.support.library.dense import project
from migrator.support.library.spatial import convolve, per_axis


def glorot_uniform(shape: Sequence[int], dtype: tf.DType = tf.float32) -> tf.Tensor:
    """TensorFlow 1's default initial value. A convolution's window counts in both fans."""
    fan_in, fan_out = [1, 1, *shape, *shape][-2:]
    limit = math.sqrt(6 / max(2, (fan_in + fan_out) * math.prod(shape[:-2])))
    return tf.random.uniform(shape, -limit, limit, dtype)


class DenseLayer(tf.Module):
    """`activation(inputs @ kernel + bias)`, over the last axis. `name` and `parts` give the variables' names."""

    def __init__(
        self,
        inputs: int,
        units: int,
        activation: TensorFunction | None = None,
        *,
        name: str = "dense",
        use_bias: bool = True,
        kernel_initializer: Callable[..., tf.Tensor] = glorot_uniform,
        bias_initializer: Callable[..., tf.Tensor] = tf.zeros,
        dtype: tf.DType = tf.float32,
        parts: tuple[str, str] = ("kernel", "bias"),
    ) -> None:
        super().__init__()
        self.kernel = tf.Variable(kernel_initializer([int(inputs), int(units)], dtype), name=f"{name}/{parts[0]}")
        self.bias = tf.Variable(bias_initializer([int(units)], dtype), name=f"{name}/{parts[1]}") if use_bias else None
        self.activation = activation or tf.identity

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        outputs = project(tf.convert_to_tensor(inputs), self.kernel)
        return self.activation(outputs if self.bias is None else tf.nn.bias_add(outputs, self.bias))


class ConvLayer(tf.Module):
    """`activation(convolution(inputs, kernel) + bias)`, with the channels last. One size for `window` is a square."""

    def __init__(
        self,
        channels: int,
        filters: int,
        window: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        activation: TensorFunction | None = None,
        *,
        name: str = "conv2d",
        dilation_rate: Sizes = 1,
        use_bias: bool = True,
        kernel_initializer: Callable[..., tf.Tensor] = glorot_uniform,
        bias_initializer: Callable[..., tf.Tensor] = tf.zeros,
        dtype: tf.DType = tf.float32,
        parts: tuple[str, str] = ("kernel", "bias"),
    ) -> None:
        super().__init__()
        window = per_axis(window, len(window) if isinstance(window, Sized) else 2)
        shape = [*window, int(channels), int(filters)]
        self.kernel = tf.Variable(kernel_initializer(shape, dtype), name=f"{name}/{parts[0]}")
        self.bias = tf.Variable(bias_initializer(shape[-1:], dtype), name=f"{name}/{parts[1]}") if use_bias else None
        self.strides, self.rates = per_axis(strides, len(window)), per_axis(dilation_rate, len(window))
        self.padding, self.activation = padding.upper(), activation or tf.identity

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        outputs = convolve(inputs, self.kernel, list(self.strides), self.padding, list(self.rates))
        return self.activation(outputs if self.bias is None else tf.nn.bias_add(outputs, self.bias))


class BatchNormLayer(tf.Module):
    """`tf.layers.batch_normalization` over the last axis. A call moves the averages only if it says `update=True`."""

    def __init__(
        self,
        channels: int,
        momentum: float = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        *,
        name: str = "batch_normalization",
    ) -> None:
        super().__init__()
        self.gamma = tf.Variable(tf.ones([channels]), name=f"{name}/gamma") if scale else None
        self.beta = tf.Variable(tf.zeros([channels]), name=f"{name}/beta") if center else None
        self.moving_mean = tf.Variable(tf.zeros([channels]), False, name=f"{name}/moving_mean")
        self.moving_variance = tf.Variable(tf.ones([channels]), False, name=f"{name}/moving_variance")
        self.momentum, self.epsilon = momentum, epsilon

    def __call__(self, inputs: tf.Tensor, training: BoolLike = False, update: bool = False) -> tf.Tensor:
        rank, averages = inputs.shape.rank, (self.moving_mean, self.moving_variance)
        outputs, moments, rate = normalized_with_moments(
            inputs, [rank - 1], (self.gamma, self.beta, *averages), self.epsilon, self.momentum, training, rank == 4
        )
        for average, value in zip(averages, moments if update else (), strict=False):
            move_average(average, value, rate)
        return outputs
