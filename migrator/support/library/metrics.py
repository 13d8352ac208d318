"""Streaming metrics. Each gives its value so far, and an `Update` that counts one batch and gives the new value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from migrator.support.hints import Nest, ShapeLike, TensorLike
from migrator.support.library.layer import refuse_arguments
from migrator.support.library.losses import spread_weights, squeeze_to_match
from migrator.support.scopes import variable_scope
from migrator.support.store import variable
from migrator.support.updates import Update


class Reading(Update):
    """A metric's value. It comes from variables alone, so it is read whenever it is used, in a step or outside."""

    def __call__(self) -> Any:
        return self._effect()

    def numpy(self) -> Any:
        return self().numpy()


Metric = tuple[Reading, Update]
Tally = tuple[tf.Variable, tf.Tensor]  # a local variable, and what this batch adds to it
Keys = Sequence[str] | None


def _tally(name: str, amount: tf.Tensor, shape: ShapeLike = ()) -> Tally:
    keys, dtype = ["local_variables", "metric_variables"], amount.dtype
    return variable(lambda: tf.zeros(shape, dtype), trainable=False, collections=keys, name=name), amount


def _streaming(
    formula: Callable[..., tf.Tensor], tallies: Sequence[Tally], value_keys: Keys, update_keys: Keys
) -> Metric:
    refuse_arguments(metrics_collections=value_keys or None, updates_collections=update_keys or None)
    totals = [total for total, _ in tallies]
    value = Reading(lambda: formula(*map(tf.identity, totals)))
    update = Update(lambda: formula(*(tf.identity(total.assign_add(amount)) for total, amount in tallies)))
    return value, update


def _metric_weights(weights: TensorLike, values: tf.Tensor) -> tf.Tensor:
    """One weight for each value. Weights may have one last axis more or less than the values."""
    weights = tf.convert_to_tensor(1.0 if weights is None else weights)
    if weights.shape.rank and values.shape.rank is not None:
        if weights.shape.rank == values.shape.rank + 1:
            weights = tf.squeeze(weights, -1)
        elif weights.shape.rank == values.shape.rank - 1:
            weights = weights[..., None]
    return spread_weights(weights, values)


def _metric_pair(labels: TensorLike, predictions: TensorLike) -> tuple[tf.Tensor, tf.Tensor]:
    labels, predictions = squeeze_to_match(labels, predictions)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return labels, predictions


def _mean_tallies(values: Nest, weights: TensorLike, name: str | None) -> list[Tally]:
    values = tf.cast(values, tf.float32)
    weights = _metric_weights(weights, values)
    with variable_scope(name, "mean"):
        return [_tally("total", tf.reduce_sum(values * weights)), _tally("count", tf.reduce_sum(weights))]


def _tallied_mean(total: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    return tf.math.divide_no_nan(total, tf.maximum(count, 0))


def _outcome_tally(
    outcome: str, labels: TensorLike, predictions: TensorLike, weights: TensorLike, name: str | None = None
) -> Tally:
    """Counts an outcome such as "false_positives"."""
    labels, predictions = _metric_pair(tf.cast(labels, tf.bool), tf.cast(predictions, tf.bool))
    hits = _is_outcome(outcome, labels, predictions)
    with variable_scope(name, outcome):
        return _tally("count", tf.reduce_sum(hits * _metric_weights(weights, hits)))


def _is_outcome(outcome: str, labels: tf.Tensor, predictions: tf.Tensor) -> tf.Tensor:
    right = tf.equal(tf.equal(labels, predictions), outcome.startswith("true"))
    return tf.cast(right & tf.equal(predictions, outcome.endswith("positives")), tf.float32)


def _share_of_first(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.math.divide_no_nan(first, first + second)


def mean_metric(
    values: Nest,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    return _streaming(_tallied_mean, _mean_tallies(values, weights, name), metrics_collections, updates_collections)


def accuracy_metric(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    labels, predictions = _metric_pair(labels, predictions)
    correct = tf.equal(tf.cast(predictions, labels.dtype), labels)
    return mean_metric(correct, weights, metrics_collections, updates_collections, name or "accuracy")


def mean_absolute_error_metric(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    labels, predictions = _metric_pair(labels, predictions)
    errors = tf.abs(predictions - labels)
    return mean_metric(errors, weights, metrics_collections, updates_collections, name or "mean_absolute_error")


def mean_squared_error_metric(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    labels, predictions = _metric_pair(labels, predictions)
    errors = tf.square(labels - predictions)
    return mean_metric(errors, weights, metrics_collections, updates_collections, name or "mean_squared_error")


def root_mean_squared_error_metric(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    labels, predictions = _metric_pair(labels, predictions)
    tallies = _mean_tallies(tf.square(labels - predictions), weights, name or "root_mean_squared_error")
    return _streaming(lambda *sums: tf.sqrt(_tallied_mean(*sums)), tallies, metrics_collections, updates_collections)


def percentage_below_metric(
    values: Nest,
    threshold: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    below = tf.less(values, threshold)
    return mean_metric(below, weights, metrics_collections, updates_collections, name or "percentage_below_threshold")


def true_positives_metric(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    tally = _outcome_tally("true_positives", labels, predictions, weights, name)
    return _streaming(tf.identity, [tally], metrics_collections, updates_collections)


def false_positives_metric(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    tally = _outcome_tally("false_positives", labels, predictions, weights, name)
    return _streaming(tf.identity, [tally], metrics_collections, updates_collections)


def true_negatives_metric(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    tally = _outcome_tally("true_negatives", labels, predictions, weights, name)
    return _streaming(tf.identity, [tally], metrics_collections, updates_collections)


def false_negatives_metric(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    tally = _outcome_tally("false_negatives", labels, predictions, weights, name)
    return _streaming(tf.identity, [tally], metrics_collections, updates_collections)


def precision_metric(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    with variable_scope(name, "precision"):
        tallies = [_outcome_tally(each, labels, predictions, weights) for each in ("true_positives", "false_positives")]
    return _streaming(_share_of_first, tallies, metrics_collections, updates_collections)


def recall_metric(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    with variable_scope(name, "recall"):
        tallies = [_outcome_tally(each, labels, predictions, weights) for each in ("true_positives", "false_negatives")]
    return _streaming(_share_of_first, tallies, metrics_collections, updates_collections)


def mean_iou_metric(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    """The intersection over union, averaged over the classes that occur. The update gives the confusion matrix."""
    labels, predictions = tf.reshape(labels, [-1]), tf.reshape(predictions, [-1])
    if weights is not None:
        weights = tf.cast(tf.reshape(weights, [-1]), tf.float64)
        weights = tf.broadcast_to(weights, tf.shape(labels))
    counts = tf.math.confusion_matrix(labels, predictions, num_classes, weights, tf.float64)
    with variable_scope(name, "mean_iou"):
        tally = _tally("total_confusion_matrix", counts, [num_classes, num_classes])
    matrix, update = _streaming(tf.identity, [tally], metrics_collections, updates_collections)
    return Reading(lambda: _mean_overlap(tf.cast(tf.identity(matrix), tf.float32))), update


def mean_per_class_accuracy_metric(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike | None = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    """A class that does not occur counts as 0. The update gives the accuracy of each class."""
    labels, predictions = (tf.cast(tf.reshape(one, [-1]), tf.int64) for one in (labels, predictions))
    weights = tf.ones_like(labels, tf.float32) * tf.cast(
        tf.reshape(1 if weights is None else weights, [-1]), tf.float32
    )
    amounts = {"total": weights, "count": weights * tf.cast(tf.equal(labels, predictions), tf.float32)}
    with variable_scope(name, "mean_accuracy"):
        sums = {key: tf.math.unsorted_segment_sum(amount, labels, num_classes) for key, amount in amounts.items()}
        tallies = [_tally(key, amount, [num_classes]) for key, amount in sums.items()]
    each, update = _streaming(
        lambda seen, right: _tallied_mean(right, seen), tallies, metrics_collections, updates_collections
    )
    return Reading(lambda: tf.reduce_mean(tf.identity(each))), update


def _mean_overlap(matrix: tf.Tensor) -> tf.Tensor:
    both = tf.linalg.diag_part(matrix)
    either = tf.reduce_sum(matrix, 0) + tf.reduce_sum(matrix, 1) - both
    total = tf.reduce_sum(tf.math.divide_no_nan(both, either))
    return tf.math.divide_no_nan(total, tf.math.count_nonzero(either, dtype=tf.float32))


def auc_metric(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    num_thresholds: int = 200,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Sequence[float] | None = None,
) -> Metric:
    """The area under the ROC or the precision-recall ("PR") curve, from counts at fixed thresholds."""
    heights = {"trapezoidal": lambda a, b: (a + b) / 2, "minoring": tf.minimum, "majoring": tf.maximum}
    if curve not in ("ROC", "PR") or summation_method not in heights:
        raise NotImplementedError(f"the {curve} curve with {summation_method} summation is not supported")
    inner = [i / (num_thresholds - 1) for i in range(1, num_thresholds - 1)] if thresholds is None else thresholds
    cuts = tf.constant([-1e-7, *sorted(inner), 1 + 1e-7])
    labels, predictions = _metric_pair(tf.cast(labels, tf.bool), tf.cast(predictions, tf.float32))
    in_range = tf.reduce_all((predictions >= 0) & (predictions <= 1))
    with tf.control_dependencies([tf.Assert(in_range, ["predictions must be in [0, 1]"])]):
        above = tf.reshape(predictions, [-1]) > cuts[:, None]
    weights, labels = tf.reshape(_metric_weights(weights, predictions), [-1]), tf.reshape(labels, [-1])
    with variable_scope(name, "auc"):
        tallies = [
            _tally(outcome, tf.reduce_sum(_is_outcome(outcome, labels, above) * weights, 1), cuts.shape)
            for outcome in ("true_positives", "false_negatives", "true_negatives", "false_positives")
        ]

    if curve == "PR":  # it has no use for the true negatives, so their count stays at zero
        tallies[2] = tallies[2][0], tf.zeros(cuts.shape)

    def area(tp: tf.Tensor, fn: tf.Tensor, tn: tf.Tensor, fp: tf.Tensor) -> tf.Tensor:
        recall = (tp + 1e-6) / (tp + fn + 1e-6)
        x, y = (fp / (fp + tn + 1e-6), recall) if curve == "ROC" else (recall, (tp + 1e-6) / (tp + fp + 1e-6))
        return tf.reduce_sum((x[:-1] - x[1:]) * heights[summation_method](y[:-1], y[1:]))

    return _streaming(area, tallies, metrics_collections, updates_collections)
