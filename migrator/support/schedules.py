"""Learning-rate schedules. Each gives the rate at the step's present value."""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf

from migrator.support.hints import IntLike, Nest, TensorLike


def _in_rate_type(learning_rate: TensorLike, *others: Any) -> list[tf.Tensor]:
    rate = tf.convert_to_tensor(learning_rate)
    return [rate, *(tf.cast(other, rate.dtype) for other in others)]


def exponential_decay(
    learning_rate: TensorLike,
    global_step: IntLike,
    decay_steps: IntLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> tf.Tensor:
    rate, step, steps, decay = _in_rate_type(learning_rate, global_step, decay_steps, decay_rate)
    return rate * tf.pow(decay, tf.floor(step / steps) if staircase else step / steps)


def natural_exp_decay(
    learning_rate: TensorLike,
    global_step: IntLike,
    decay_steps: IntLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> tf.Tensor:
    return exponential_decay(learning_rate, global_step, decay_steps, tf.exp(tf.negative(decay_rate)), staircase)


def inverse_time_decay(
    learning_rate: TensorLike,
    global_step: IntLike,
    decay_steps: IntLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> tf.Tensor:
    rate, step, steps, decay = _in_rate_type(learning_rate, global_step, decay_steps, decay_rate)
    return rate / (1 + decay * (tf.floor(step / steps) if staircase else step / steps))


def piecewise_constant(x: TensorLike, boundaries: Any, values: Nest, name: str | None = None) -> tf.Tensor:
    """At a boundary, the earlier value still holds."""
    if len(boundaries) != len(values) - 1:
        raise ValueError("there must be one more value than there are boundaries")
    x, result = tf.convert_to_tensor(x), tf.convert_to_tensor(values[-1])
    for boundary, value in reversed(list(zip(boundaries, values, strict=False))):
        result = tf.where(x <= tf.cast(boundary, x.dtype), tf.convert_to_tensor(value), result)
    return result


def polynomial_decay(
    learning_rate: TensorLike,
    global_step: IntLike,
    decay_steps: IntLike,
    end_learning_rate: TensorLike = 0.0001,
    power: TensorLike = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> tf.Tensor:
    rate, step, steps, end, power = _in_rate_type(learning_rate, global_step, decay_steps, end_learning_rate, power)
    if cycle:
        steps *= tf.maximum(tf.math.ceil(step / steps), 1)
    return (rate - end) * tf.pow(1 - tf.minimum(step, steps) / steps, power) + end


def _half_cosine(fraction: tf.Tensor) -> tf.Tensor:
    """Falls from 1 to 0 as the fraction goes from 0 to 1."""
    return 0.5 * (1.0 + tf.cos(math.pi * fraction))


def cosine_decay(
    learning_rate: TensorLike,
    global_step: IntLike,
    decay_steps: IntLike,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> tf.Tensor:
    rate, step, steps = _in_rate_type(learning_rate, global_step, decay_steps)
    return rate * ((1 - alpha) * _half_cosine(tf.minimum(step, steps) / steps) + alpha)


def cosine_decay_restarts(
    learning_rate: TensorLike,
    global_step: IntLike,
    first_decay_steps: IntLike,
    t_mul: TensorLike = 2.0,
    m_mul: TensorLike = 1.0,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> tf.Tensor:
    """Each period is `t_mul` times as long as the one before, and starts `m_mul` times as high."""
    rate, step, steps, longer, higher = _in_rate_type(learning_rate, global_step, first_decay_steps, t_mul, m_mul)
    elapsed, even = step / steps, tf.equal(longer, 1)
    restarts = tf.floor(tf.where(even, elapsed, tf.math.log(1 - elapsed * (1 - longer)) / tf.math.log(longer)))
    start = tf.where(even, restarts, (1 - longer**restarts) / (1 - longer))
    return rate * ((1 - alpha) * higher**restarts * _half_cosine((elapsed - start) / longer**restarts) + alpha)


def linear_cosine_decay(
    learning_rate: TensorLike,
    global_step: IntLike,
    decay_steps: IntLike,
    num_periods: TensorLike = 0.5,
    alpha: TensorLike = 0.0,
    beta: TensorLike = 0.001,
    name: str | None = None,
) -> tf.Tensor:
    rate, step, steps, periods = _in_rate_type(learning_rate, global_step, decay_steps, num_periods)
    step = tf.minimum(step, steps)
    return rate * ((alpha + (steps - step) / steps) * _half_cosine(2 * periods * (step / steps)) + beta)
