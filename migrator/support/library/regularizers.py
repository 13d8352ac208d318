"""Weight penalties. A regularizer maps a tensor to its penalty, or to None when it is switched off."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from migrator.support.collections import add_to_collection, get_collection
from migrator.support.hints import TensorLike

Regularizer = Callable[[Any], Any]


def _named_penalty(penalty: tf.Tensor, name: str) -> tf.Tensor:
    penalty.op_name = name  # Its name in the regularization losses ends in this.
    return penalty


def _scaled_penalty(scale: TensorLike, penalty: Regularizer, name: str) -> Regularizer:
    if not tf.is_tensor(scale):
        if scale < 0:
            raise ValueError(f"a regularizer's scale cannot be negative, but it is {scale}")
        if scale == 0:
            return lambda weights: None
    return lambda weights: _named_penalty(tf.convert_to_tensor(scale, weights.dtype) * penalty(weights), name)


def l1_regularizer(scale: TensorLike, scope: str | None = None) -> Regularizer:
    return _scaled_penalty(scale, lambda weights: tf.reduce_sum(tf.abs(weights)), scope or "l1_regularizer")


def l2_regularizer(scale: TensorLike, scope: str | None = None) -> Regularizer:
    """`scale` times half the sum of squares."""
    return _scaled_penalty(scale, tf.nn.l2_loss, scope or "l2_regularizer")


def sum_regularizer(regularizer_list: Sequence[Regularizer | None], scope: str | None = None) -> Regularizer | None:
    regularizers = [regularizer for regularizer in regularizer_list if regularizer is not None]

    def total(weights: TensorLike) -> tf.Tensor | None:
        penalties = [penalty for each in regularizers if (penalty := each(weights)) is not None]
        return _named_penalty(tf.add_n(penalties), scope or "sum_regularizer") if penalties else None

    return total if regularizers else None


def l1_l2_regularizer(
    scale_l1: TensorLike = 1.0, scale_l2: TensorLike = 1.0, scope: str | None = None
) -> Regularizer | None:
    return sum_regularizer([l1_regularizer(scale_l1), l2_regularizer(scale_l2)], scope or "l1_l2_regularizer")


def apply_regularization(regularizer: Regularizer, weights_list: Sequence[Any] | None = None) -> tf.Tensor:
    """The summed penalty of the weights, which also joins the regularization losses."""
    weights_list = weights_list or get_collection("weights")
    if not weights_list:
        raise ValueError("there are no weights to regularize")
    total = tf.add_n([tf.constant(0.0) if penalty is None else penalty for penalty in map(regularizer, weights_list)])
    add_to_collection("regularization_losses", total)
    return total
