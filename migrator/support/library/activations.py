"""A layer's activation, whose gradient a block around the layer may override."""

from __future__ import annotations

import contextvars

import tensorflow as tf

from migrator.support.hints import TensorFunction

activation_stand_ins: contextvars.ContextVar[dict[int, TensorFunction]] = contextvars.ContextVar("stand_ins")


def activate(activation: TensorFunction, outputs: tf.Tensor) -> tf.Tensor:
    return activation_stand_ins.get({}).get(id(activation), activation)(outputs)
