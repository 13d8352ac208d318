"""The older losses and accuracy of contrib and slim. They take the predictions first."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from migrator.support.hints import TensorLike
from migrator.support.library.losses import (
    Reduction,
    absolute_difference,
    compute_weighted_loss,
    log_loss,
    mean_squared_error,
    sigmoid_cross_entropy,
    softmax_cross_entropy,
)

_EACH: dict[str, Any] = {"loss_collection": None, "reduction": Reduction.NONE}


def contrib_compute_weighted_loss(losses: TensorLike, weights: TensorLike = 1.0, scope: str | None = None) -> tf.Tensor:
    """Weights of a lower rank line up with the first axes."""
    losses, weights = tf.convert_to_tensor(losses), tf.cast(weights, tf.float32)
    if len(weights.shape) > 1 and weights.shape[-1] in (1, None):
        weights = tf.squeeze(weights, -1)
    for _ in range(len(losses.shape) - len(weights.shape)):
        weights = weights[..., None]
    return compute_weighted_loss(losses, weights, scope)


def contrib_absolute_difference(
    predictions: TensorLike, labels: TensorLike | None = None, weights: TensorLike = 1.0, scope: str | None = None
) -> tf.Tensor:
    return contrib_compute_weighted_loss(
        absolute_difference(labels, predictions, **_EACH), weights, scope or "absolute_difference"
    )


def contrib_mean_squared_error(
    predictions: TensorLike, labels: TensorLike | None = None, weights: TensorLike = 1.0, scope: str | None = None
) -> tf.Tensor:
    return contrib_compute_weighted_loss(
        mean_squared_error(labels, predictions, **_EACH), weights, scope or "mean_squared_error"
    )


def contrib_log_loss(
    predictions: TensorLike,
    labels: TensorLike | None = None,
    weights: TensorLike = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
) -> tf.Tensor:
    return contrib_compute_weighted_loss(
        log_loss(labels, predictions, epsilon=epsilon, **_EACH), weights, scope or "log_loss"
    )


def contrib_sigmoid_cross_entropy(
    logits: TensorLike,
    multi_class_labels: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> tf.Tensor:
    losses = sigmoid_cross_entropy(multi_class_labels, logits, label_smoothing=label_smoothing, **_EACH)
    return contrib_compute_weighted_loss(losses, weights, scope or "sigmoid_cross_entropy_loss")


def contrib_softmax_cross_entropy(
    logits: TensorLike,
    onehot_labels: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> tf.Tensor:
    losses = softmax_cross_entropy(onehot_labels, logits, label_smoothing=label_smoothing, **_EACH)
    return contrib_compute_weighted_loss(losses, weights, scope or "softmax_cross_entropy_loss")


def contrib_sparse_softmax_cross_entropy(
    logits: TensorLike, labels: TensorLike, weights: TensorLike = 1.0, scope: str | None = None
) -> tf.Tensor:
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.reshape(labels, tf.shape(labels)[:1]), logits)
    return contrib_compute_weighted_loss(losses, weights, scope or "sparse_softmax_cross_entropy_loss")


def contrib_accuracy(
    predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None, name: str | None = None
) -> tf.Tensor:
    """The weighted share of right predictions in this batch alone."""
    right = tf.cast(tf.equal(predictions, labels), tf.float32)
    if weights is None:
        return tf.reduce_mean(right)
    return tf.reduce_sum(right * weights) / tf.reduce_sum(tf.ones_like(right * weights) * weights)
