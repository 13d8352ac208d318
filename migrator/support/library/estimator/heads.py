"""From logits to the predictions, the loss and the metrics of a ready-made estimator."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import tensorflow as tf

from migrator.support.collections import get_collection
from migrator.support.hints import Nest
from migrator.support.library.estimator.columns import input_layer
from migrator.support.library.estimator.export import ClassificationOutput, PredictOutput, RegressionOutput
from migrator.support.library.estimator.specs import EstimatorSpec, ModeKeys
from migrator.support.library.losses import compute_weighted_loss
from migrator.support.library.metrics import (
    Reading,
    accuracy_metric,
    auc_metric,
    mean_metric,
    precision_metric,
    recall_metric,
)
from migrator.support.scopes import name_scope
from migrator.support.store import current_store
from migrator.support.updates import group


@dataclasses.dataclass
class RegressionHead:
    width: int  # of the logits
    weight_column: Nest
    reduction: str

    metrics_scope = ""

    def predictions(self, logits: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"predictions": logits}

    def exports(self, predictions: dict[str, tf.Tensor]) -> dict[str, PredictOutput]:
        return dict.fromkeys(["serving_default", "regression"], RegressionOutput(predictions["predictions"]))

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.cast(labels, tf.float32), [-1, self.width])

    def losses(self, targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        return tf.math.squared_difference(logits, targets)

    def metrics(self, losses: tf.Tensor, targets: tf.Tensor, predictions: dict, weights: Nest) -> dict[str, tuple]:
        return {
            "average_loss": mean_metric(losses, weights),
            "prediction/mean": mean_metric(predictions["predictions"], weights, name="prediction/mean"),
            "label/mean": mean_metric(targets, weights),
        }

    def spec(
        self, features: Mapping[str, Nest], labels: Nest, mode: str, logits: tf.Tensor, train: Callable[..., Nest]
    ) -> EstimatorSpec:
        predictions = self.predictions(logits)
        if mode == ModeKeys.PREDICT:
            exports = {**self.exports(predictions), "predict": PredictOutput(predictions)}
            return EstimatorSpec(mode, predictions, export_outputs=exports)
        column = self.weight_column
        column = tf.feature_column.numeric_column(column) if isinstance(column, str) else column
        weights, targets = 1.0 if column is None else input_layer(features, column), self.targets(labels)
        losses = self.losses(targets, logits)
        loss = compute_weighted_loss(losses, weights, reduction=self.reduction)
        if mode == ModeKeys.TRAIN:
            return EstimatorSpec(mode, predictions, loss, group(train(loss), get_collection("update_ops")))
        with name_scope(current_store().name_scope + self.metrics_scope):
            metrics = self.metrics(losses, targets, predictions, weights)
        return EstimatorSpec(mode, predictions, loss, eval_metric_ops=metrics)


@dataclasses.dataclass
class ClassificationHead(RegressionHead):
    """Two classes have one logit."""

    vocabulary: Sequence[str] | None

    metrics_scope = "metrics/"

    def _names(self) -> tf.Tensor:
        return tf.constant(list(self.vocabulary or map(str, range(max(self.width, 2)))))

    def predictions(self, logits: tf.Tensor) -> dict[str, tf.Tensor]:
        scores = logits if self.width > 1 else tf.concat([tf.zeros_like(logits), logits], -1)
        ids, names, rows = tf.argmax(scores, -1)[:, None], self._names(), [tf.shape(logits)[0], 1]
        return {
            "logits": logits,
            **({} if self.width > 1 else {"logistic": tf.sigmoid(logits)}),
            "probabilities": tf.nn.softmax(scores),
            "class_ids": ids,
            "classes": tf.gather(names, ids),
            "all_class_ids": tf.tile(tf.range(names.shape[0])[None], rows),
            "all_classes": tf.tile(names[None], rows),
        }

    def exports(self, predictions: dict[str, tf.Tensor]) -> dict[str, PredictOutput]:
        classes: PredictOutput = ClassificationOutput(predictions["probabilities"], predictions["all_classes"])
        exports = dict.fromkeys(["serving_default", "classification"], classes)
        return exports if self.width > 1 else {**exports, "regression": RegressionOutput(predictions["logistic"])}

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        labels, names = tf.reshape(labels, [-1, 1]), self._names()
        if self.vocabulary:
            matches = tf.equal(labels, names)
            labels = tf.where(tf.reduce_any(matches, 1), tf.argmax(matches, 1), -1)[:, None]
        values = tf.cast(labels, tf.float32)
        are_classes = tf.reduce_all((values >= 0) & (values <= names.shape[0] - 1))
        tf.debugging.Assert(are_classes, ["a label is not one of the classes"])
        return labels if self.width > 1 else values

    def losses(self, targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        if self.width == 1:
            return tf.nn.sigmoid_cross_entropy_with_logits(targets, logits)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(targets[:, 0], logits)[:, None]

    def metrics(self, losses: tf.Tensor, targets: tf.Tensor, predictions: dict, weights: Nest) -> dict[str, tuple]:
        ids = predictions["class_ids"]
        metrics: dict[str, tuple] = {"accuracy": accuracy_metric(targets, ids, weights)}
        metrics["average_loss"] = mean_metric(losses, weights, name="average_loss")
        if self.width > 1:
            return metrics
        share, count = mean_metric(targets, weights, name="label/mean")
        return metrics | {
            "accuracy_baseline": (Reading(lambda: tf.maximum(share(), 1 - share())), count),
            "auc": auc_metric(targets, predictions["logistic"], weights),
            "auc_precision_recall": auc_metric(
                targets, predictions["logistic"], weights, curve="PR", name="auc_precision_recall"
            ),
            "label/mean": (share, count),
            "precision": precision_metric(targets, ids, weights),
            "prediction/mean": mean_metric(predictions["logistic"], weights, name="prediction/mean"),
            "recall": recall_metric(targets, ids, weights),
        }
