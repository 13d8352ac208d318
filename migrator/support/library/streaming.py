"""Contrib's names for the metrics. They take the predictions first."""

from __future__ import annotations

from collections.abc import Callable

from migrator.support.library.metrics import (
    accuracy_metric,
    auc_metric,
    false_negatives_metric,
    false_positives_metric,
    mean_absolute_error_metric,
    mean_iou_metric,
    mean_squared_error_metric,
    precision_metric,
    recall_metric,
    root_mean_squared_error_metric,
    true_negatives_metric,
    true_positives_metric,
)


def _predictions_first(metric: Callable) -> Callable:
    return lambda predictions, labels, *args, **kwargs: metric(labels, predictions, *args, **kwargs)


streaming_accuracy = _predictions_first(accuracy_metric)
streaming_auc = _predictions_first(auc_metric)
streaming_false_negatives = _predictions_first(false_negatives_metric)
streaming_false_positives = _predictions_first(false_positives_metric)
streaming_mean_absolute_error = _predictions_first(mean_absolute_error_metric)
streaming_mean_iou = _predictions_first(mean_iou_metric)
streaming_mean_squared_error = _predictions_first(mean_squared_error_metric)
streaming_precision = _predictions_first(precision_metric)
streaming_recall = _predictions_first(recall_metric)
streaming_root_mean_squared_error = _predictions_first(root_mean_squared_error_metric)
streaming_true_negatives = _predictions_first(true_negatives_metric)
streaming_true_positives = _predictions_first(true_positives_metric)
