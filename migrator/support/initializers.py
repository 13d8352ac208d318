"""Initializers with TensorFlow 1's defaults. Each is called with a shape, and gives a tensor."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from migrator.support.draws import seeded_random_normal, seeded_random_uniform, seeded_truncated_normal
from migrator.support.hints import DTypeLike, ShapeLike, TensorLike


class Initializer:
    def __init__(self, draw: Callable[[ShapeLike, tf.DType], tf.Tensor], dtype: DTypeLike) -> None:
        self.draw, self.dtype = draw, tf.as_dtype(dtype)

    def __call__(self, shape: ShapeLike, dtype: DTypeLike | None = None, partition_info: object = None) -> tf.Tensor:
        shape = shape.as_list() if isinstance(shape, tf.TensorShape) else shape
        return self.draw(shape, self.dtype if dtype is None else tf.as_dtype(dtype))


def zeros_initializer(dtype: DTypeLike = tf.float32) -> Initializer:
    return Initializer(tf.zeros, dtype)


def ones_initializer(dtype: DTypeLike = tf.float32) -> Initializer:
    return Initializer(tf.ones, dtype)


def constant_initializer(
    value: TensorLike = 0, dtype: DTypeLike = tf.float32, verify_shape: bool = False
) -> Initializer:
    """Fills the shape with the values in order, and repeats the last if they run out."""
    values = np.array(value)

    def fill(shape: ShapeLike, dtype: tf.DType) -> tf.Tensor:
        missing = math.prod(shape) - values.size
        if missing < 0 or (verify_shape and values.shape != tuple(shape)):
            raise ValueError(f"values of shape {values.shape} do not fit the shape {shape}")
        flat = values.ravel().astype(dtype.as_numpy_dtype)
        return tf.constant(np.pad(flat, (0, missing), "edge").reshape(shape), dtype)

    return Initializer(fill, dtype)


def random_uniform_initializer(
    minval: TensorLike = 0, maxval: TensorLike | None = None, seed: int | None = None, dtype: DTypeLike = tf.float32
) -> Initializer:
    return Initializer(lambda shape, dtype: seeded_random_uniform(shape, minval, maxval, dtype, seed), dtype)


def random_normal_initializer(
    mean: TensorLike = 0.0, stddev: TensorLike = 1.0, seed: int | None = None, dtype: DTypeLike = tf.float32
) -> Initializer:
    return Initializer(lambda shape, dtype: seeded_random_normal(shape, mean, stddev, dtype, seed), dtype)


def truncated_normal_initializer(
    mean: TensorLike = 0.0, stddev: TensorLike = 1.0, seed: int | None = None, dtype: DTypeLike = tf.float32
) -> Initializer:
    return Initializer(lambda shape, dtype: seeded_truncated_normal(shape, mean, stddev, dtype, seed), dtype)


def _fan(shape: ShapeLike, mode: str) -> float:
    """How many inputs or outputs a unit has. A convolution's window counts on both sides."""
    inputs, outputs = [1, 1, *shape, *shape][-2:]
    fan = {"fan_in": inputs, "fan_out": outputs, "fan_avg": (inputs + outputs) / 2}[mode.lower()]
    return max(1.0, fan * math.prod(shape[:-2]))


def _uniform_with_variance(shape: ShapeLike, variance: float, dtype: tf.DType, seed: int | None) -> tf.Tensor:
    limit = math.sqrt(3 * variance)
    return seeded_random_uniform(shape, -limit, limit, dtype, seed)


def glorot_uniform_initializer(seed: int | None = None, dtype: DTypeLike = tf.float32) -> Initializer:
    return Initializer(
        lambda shape, dtype: _uniform_with_variance(shape, 1 / _fan(shape, "fan_avg"), dtype, seed), dtype
    )


def variance_scaling_initializer(
    scale: float = 1.0,
    mode: str = "fan_in",
    distribution: str = "truncated_normal",
    seed: int | None = None,
    dtype: DTypeLike = tf.float32,
) -> Initializer:
    distribution = distribution.lower()
    if distribution not in ("uniform", "normal", "truncated_normal", "untruncated_normal"):
        raise ValueError(f"unknown distribution {distribution!r}")

    def draw(shape: ShapeLike, dtype: tf.DType) -> tf.Tensor:
        variance = scale / _fan(shape, mode)
        if distribution == "uniform":
            return _uniform_with_variance(shape, variance, dtype, seed)
        if distribution == "untruncated_normal":
            return seeded_random_normal(shape, 0.0, math.sqrt(variance), dtype, seed)
        # The divisor is the standard deviation of a unit normal that is cut off at 2.
        return seeded_truncated_normal(shape, 0.0, math.sqrt(variance) / 0.8796256610342398, dtype, seed)

    return Initializer(draw, dtype)


def glorot_normal_initializer(seed: int | None = None, dtype: DTypeLike = tf.float32) -> Initializer:
    return variance_scaling_initializer(1.0, "fan_avg", "truncated_normal", seed, dtype)


def he_normal(seed: int | None = None) -> Initializer:
    return variance_scaling_initializer(2.0, "fan_in", "truncated_normal", seed)


def he_uniform(seed: int | None = None) -> Initializer:
    return variance_scaling_initializer(2.0, "fan_in", "uniform", seed)


def lecun_normal(seed: int | None = None) -> Initializer:
    return variance_scaling_initializer(1.0, "fan_in", "truncated_normal", seed)


def lecun_uniform(seed: int | None = None) -> Initializer:
    return variance_scaling_initializer(1.0, "fan_in", "uniform", seed)


def contrib_variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: DTypeLike = tf.float32,
) -> Initializer:
    def draw(shape: ShapeLike, dtype: tf.DType) -> tf.Tensor:
        variance = factor / _fan(shape, mode)
        if uniform:
            return _uniform_with_variance(shape, variance, dtype, seed)
        return seeded_truncated_normal(shape, 0.0, math.sqrt(1.3 * variance), dtype, seed)

    return Initializer(draw, dtype)


def xavier_initializer(uniform: bool = True, seed: int | None = None, dtype: DTypeLike = tf.float32) -> Initializer:
    return contrib_variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


def uniform_unit_scaling_initializer(
    factor: float = 1.0, seed: int | None = None, dtype: DTypeLike = tf.float32
) -> Initializer:
    def draw(shape: ShapeLike, dtype: tf.DType) -> tf.Tensor:
        return _uniform_with_variance(shape, factor**2 / max(1, math.prod(shape[:-1])), dtype, seed)

    return Initializer(draw, dtype)


def orthogonal_initializer(gain: float = 1.0, seed: int | None = None, dtype: DTypeLike = tf.float32) -> Initializer:
    def draw(shape: ShapeLike, dtype: tf.DType) -> tf.Tensor:
        if len(shape) < 2:
            raise ValueError(f"an orthogonal value needs at least two axes, but the shape is {shape}")
        rows, columns = math.prod(shape[:-1]), shape[-1]
        q, r = tf.linalg.qr(seeded_random_normal([max(rows, columns), min(rows, columns)], dtype=dtype, seed=seed))
        q *= tf.sign(tf.linalg.diag_part(r))
        return gain * tf.reshape(tf.transpose(q) if rows < columns else q, shape)

    return Initializer(draw, dtype)


def identity_initializer(gain: float = 1.0, dtype: DTypeLike = tf.float32) -> Initializer:
    def draw(shape: ShapeLike, dtype: tf.DType) -> tf.Tensor:
        rows, columns = shape
        return gain * tf.eye(rows, columns, dtype=dtype)

    return Initializer(draw, dtype)
