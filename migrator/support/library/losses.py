"""Weighted losses. Each is reduced to one number by default, and joins the `losses` collection."""

from __future__ import annotations

import tensorflow as tf

from migrator.support.collections import collect_in_scope, get_collection
from migrator.support.hints import TensorLike


class Reduction:
    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"


class _Losses:  # bundle: members in use
    """Only a program with a store can read a collection, so only that one fills it."""

    collect = staticmethod(collect_in_scope)  # bundle: with VariableStore


def add_loss(loss: TensorLike, loss_collection: str | None = "losses", scope: str = "") -> None:
    if loss_collection and hasattr(_Losses, "collect"):
        _Losses.collect(loss_collection, loss, scope)


def get_losses(scope: str | None = None, loss_collection: str = "losses") -> list[tf.Tensor]:
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[tf.Tensor]:
    return get_collection("regularization_losses", scope)


def get_regularization_loss(scope: str | None = None, name: str = "total_regularization_loss") -> tf.Tensor:
    losses = get_regularization_losses(scope)
    return tf.add_n(losses, name=name) if losses else tf.constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> tf.Tensor:
    return tf.add_n(get_losses(scope) + (get_regularization_losses(scope) if add_regularization_losses else []), name)


def spread_weights(weights: TensorLike, values: tf.Tensor) -> tf.Tensor:
    """One float32 weight for each value. Weights of a lower rank would line up with the wrong axis, so they raise."""
    weights = tf.cast(weights, tf.float32)
    if weights.shape.rank and values.shape.rank not in (None, weights.shape.rank):
        raise ValueError(f"weights of shape {weights.shape} cannot be broadcast to values of shape {values.shape}")
    return tf.broadcast_to(weights, tf.shape(values))


def compute_weighted_loss(
    losses: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = "losses",
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> tf.Tensor:
    """Weigh and reduce `losses`. The default divides their sum by the number of weights that are not zero."""
    losses = tf.convert_to_tensor(losses)
    weights = spread_weights(weights, losses)
    loss = tf.cast(losses, tf.float32) * weights
    if reduction != Reduction.NONE:
        loss = tf.reduce_sum(loss)
    if reduction == Reduction.SUM_BY_NONZERO_WEIGHTS:
        loss = tf.math.divide_no_nan(loss, tf.math.count_nonzero(weights, dtype=tf.float32))
    elif reduction == Reduction.MEAN:
        loss = tf.math.divide_no_nan(loss, tf.reduce_sum(weights))
    elif reduction == Reduction.SUM_OVER_BATCH_SIZE:
        loss = tf.math.divide_no_nan(loss, tf.cast(tf.size(losses), tf.float32))
    elif reduction not in (Reduction.NONE, Reduction.SUM):
        raise ValueError(f"unknown reduction {reduction!r}")
    loss = tf.cast(loss, losses.dtype)
    add_loss(loss, loss_collection, scope or "weighted_loss")
    return loss


def _matching(labels: TensorLike, predictions: TensorLike, dtype: tf.DType = tf.float32) -> tuple[tf.Tensor, tf.Tensor]:
    labels, predictions = tf.cast(labels, dtype), tf.cast(predictions, dtype)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return labels, predictions


def squeeze_to_match(
    labels: TensorLike, predictions: TensorLike, rank_difference: int = 0
) -> tuple[tf.Tensor, tf.Tensor]:
    """Drop a last axis of size 1 from whichever side has one axis too many."""
    labels, predictions = tf.convert_to_tensor(labels), tf.convert_to_tensor(predictions)
    if labels.shape.rank is None or predictions.shape.rank is None:
        surplus = tf.rank(predictions) - tf.rank(labels) - rank_difference

        def squeezed(tensor: tf.Tensor, when: int) -> tf.Tensor:
            if tensor.shape.rank == 0 or (tensor.shape.rank and tensor.shape[-1] not in (1, None)):
                return tensor
            return tf.reshape(tensor, tf.shape(tensor)[: tf.rank(tensor) - tf.cast(surplus == when, tf.int32)])

        return squeezed(labels, -1), squeezed(predictions, 1)
    surplus = predictions.shape.rank - labels.shape.rank - rank_difference
    if surplus == 1 and predictions.shape[-1] in (1, None):
        predictions = tf.squeeze(predictions, -1)
    elif surplus == -1 and labels.shape[-1] in (1, None):
        labels = tf.squeeze(labels, -1)
    return labels, predictions


def absolute_difference(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = "losses",
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> tf.Tensor:
    labels, predictions = _matching(labels, predictions)
    losses = tf.abs(predictions - labels)
    return compute_weighted_loss(losses, weights, scope or "absolute_difference", loss_collection, reduction)


def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = "losses",
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> tf.Tensor:
    labels, predictions = _matching(labels, predictions)
    losses = tf.math.squared_difference(predictions, labels)
    return compute_weighted_loss(losses, weights, scope or "mean_squared_error", loss_collection, reduction)


def huber_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    delta: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = "losses",
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> tf.Tensor:
    labels, predictions = _matching(labels, predictions)
    error = tf.abs(predictions - labels)
    quadratic = tf.minimum(error, delta)
    losses = 0.5 * (quadratic * quadratic) + delta * (error - quadratic)
    return compute_weighted_loss(losses, weights, scope or "huber_loss", loss_collection, reduction)


def log_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
    loss_collection: str | None = "losses",
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> tf.Tensor:
    labels, predictions = _matching(labels, predictions)
    losses = -labels * tf.math.log(predictions + epsilon) - (1 - labels) * tf.math.log(1 - predictions + epsilon)
    return compute_weighted_loss(losses, weights, scope or "log_loss", loss_collection, reduction)


def hinge_loss(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = "losses",
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> tf.Tensor:
    labels, logits = _matching(labels, logits)
    losses = tf.nn.relu(1 - (2 * labels - 1) * logits)
    return compute_weighted_loss(losses, weights, scope or "hinge_loss", loss_collection, reduction)


def cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    axis: int | None = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = "losses",
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
    dim: int | None = None,
) -> tf.Tensor:
    if (axis is None) == (dim is None):
        raise ValueError("give either axis or dim")
    labels, predictions = _matching(labels, predictions)
    losses = 1 - tf.reduce_sum(predictions * labels, dim if axis is None else axis, keepdims=True)
    return compute_weighted_loss(losses, weights, scope or "cosine_distance_loss", loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = "losses",
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> tf.Tensor:
    labels, logits = _matching(multi_class_labels, logits, tf.convert_to_tensor(logits).dtype)
    if label_smoothing > 0:
        labels = labels * (1 - label_smoothing) + 0.5 * label_smoothing
    losses = tf.nn.sigmoid_cross_entropy_with_logits(labels, logits)
    return compute_weighted_loss(losses, weights, scope or "sigmoid_cross_entropy_loss", loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = "losses",
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> tf.Tensor:
    labels, logits = _matching(onehot_labels, logits, tf.convert_to_tensor(logits).dtype)
    if label_smoothing > 0:
        labels = labels * (1 - label_smoothing) + label_smoothing / tf.cast(tf.shape(labels)[-1], logits.dtype)
    losses = tf.nn.softmax_cross_entropy_with_logits(tf.stop_gradient(labels), logits)
    return compute_weighted_loss(losses, weights, scope or "softmax_cross_entropy_loss", loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = "losses",
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> tf.Tensor:
    labels, logits = squeeze_to_match(labels, logits, rank_difference=1)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    weights = tf.convert_to_tensor(weights)
    if weights.shape.rank and weights.shape.rank - 1 == losses.shape.rank:
        weights = tf.squeeze(weights, -1)
    return compute_weighted_loss(
        losses, weights, scope or "sparse_softmax_cross_entropy_loss", loss_collection, reduction
    )


def mean_pairwise_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = "losses",
) -> tf.Tensor:
    """How much the errors within each example differ from one another, summed over the batch."""
    labels, predictions = _matching(labels, predictions)
    errors = predictions - labels
    axes = tf.range(1, tf.rank(errors))
    count = tf.math.count_nonzero(spread_weights(weights, errors), axes, keepdims=True, dtype=tf.float32)
    squares = tf.math.divide_no_nan(tf.reduce_sum(tf.square(errors), axes, True), tf.maximum(count - 1, 0))
    products = tf.math.divide_no_nan(tf.square(tf.reduce_sum(errors, axes, True)), count * (count - 1))
    loss = tf.reduce_sum(2 * (squares - products) * tf.cast(weights, tf.float32))
    add_loss(loss, loss_collection, scope or "mean_pairwise_squared_error")
    return loss
