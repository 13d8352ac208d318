"""Random draws that have a seed of their own."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from migrator.support.hints import DTypeLike, ShapeLike, TensorLike
from migrator.support.replay import once
from migrator.support.seeds import seedings


def seeded_stream(seed: int) -> tf.random.Generator:
    """The stream of one place in the code. It goes on from step to step, and gives what TensorFlow 1 gave."""

    def start() -> tf.random.Generator:
        seeding, limit = seedings[-1], 2**31 - 1
        key, block = int(87654321 if seeding.seed is None else seeding.seed) % limit, int(seed) % limit
        counter = [0, block if key or block else limit]
        stream = tf.random.Generator.from_key_counter(key, counter, "philox")
        seeding.stream_restarts.append(lambda: stream.reset_from_key_counter(key, counter))
        return stream

    return once(start)


def seeded_random_uniform(
    shape: ShapeLike,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = tf.float32,
    seed: int | None = None,
    name: str | None = None,
) -> tf.Tensor:
    source = tf.random if seed is None else seeded_stream(seed)
    return source.uniform(shape, minval, maxval, tf.as_dtype(dtype))


def seeded_random_normal(
    shape: ShapeLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = tf.float32,
    seed: int | None = None,
    name: str | None = None,
) -> tf.Tensor:
    source = tf.random if seed is None else seeded_stream(seed)
    return source.normal(shape, mean, stddev, tf.as_dtype(dtype))


def seeded_truncated_normal(
    shape: ShapeLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = tf.float32,
    seed: int | None = None,
    name: str | None = None,
) -> tf.Tensor:
    source = tf.random if seed is None else seeded_stream(seed)
    return source.truncated_normal(shape, mean, stddev, tf.as_dtype(dtype))


def seeded_dropout(
    x: TensorLike,
    keep_prob: Any = None,
    noise_shape: ShapeLike | None = None,
    seed: int | None = None,
    name: str | None = None,
    rate: TensorLike | None = None,
) -> tf.Tensor:
    if (keep_prob is None) == (rate is None):
        raise ValueError("dropout needs either `keep_prob` or `rate`")
    x = tf.convert_to_tensor(x)
    rate = tf.convert_to_tensor(1.0 - keep_prob if rate is None else rate, x.dtype)
    if noise_shape is None:
        noise_shape = tf.shape(x)
    elif not tf.is_tensor(noise_shape):
        noise_shape = [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(noise_shape)]
    kept = seeded_random_uniform(noise_shape, dtype=x.dtype, seed=seed) >= rate
    return tf.ensure_shape(x * (1 / (1 - rate)) * tf.cast(kept, x.dtype), x.shape)
