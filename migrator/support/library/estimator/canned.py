"""The linear and DNN estimators, with the variable names and the defaults of TensorFlow 1."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import tensorflow as tf

from migrator.support.collections import trainable_variables
from migrator.support.hints import Nest, TensorFunction
from migrator.support.library.batch_norm import batch_normalization
from migrator.support.library.dense import dense, dropout_layer
from migrator.support.library.estimator.columns import input_layer, linear_model
from migrator.support.library.estimator.effects import deferred
from migrator.support.library.estimator.heads import ClassificationHead, RegressionHead
from migrator.support.library.estimator.specs import EstimatorSpec, ModeKeys, RunConfig
from migrator.support.library.estimator.trainer import Estimator
from migrator.support.library.losses import Reduction
from migrator.support.optimizers import Adagrad, Adam, Ftrl, GradientDescent, Optimizer, RMSProp
from migrator.support.scopes import get_or_create_global_step, name_scope, variable_scope

OptimizerLike = str | Optimizer | Callable[[], Optimizer]


@dataclasses.dataclass
class _LinearPart:
    columns: Sequence
    optimizer: OptimizerLike
    rate: float  # of an optimizer that is given by name
    combiner: str

    scope = "linear"

    def logits(self, features: Mapping[str, Nest], units: int, is_training: bool) -> tf.Tensor:
        return linear_model(features, self.columns, units, self.combiner)


@dataclasses.dataclass
class _DeepPart:
    columns: Sequence
    optimizer: OptimizerLike
    rate: float
    widths: Sequence[int]
    activation: TensorFunction | None
    dropout: float | None
    batch_norm: bool

    scope = "dnn"

    def logits(self, features: Mapping[str, Nest], units: int, is_training: bool) -> tf.Tensor:
        with variable_scope("input_from_feature_columns"):
            net = input_layer(features, self.columns)
        for number, width in enumerate(self.widths):
            net = dense(net, width, self.activation, name=f"hiddenlayer_{number}")
            if self.dropout is not None:
                net = dropout_layer(net, self.dropout, training=is_training)
            if self.batch_norm:
                name = f"hiddenlayer_{number}/batchnorm_{number}"
                net = batch_normalization(net, momentum=0.999, training=is_training, name=name)
        return dense(net, units, name="logits")


def _optimizer_of(part: _LinearPart | _DeepPart) -> Optimizer:
    named = {"Adagrad": Adagrad, "Adam": Adam, "Ftrl": Ftrl, "RMSProp": RMSProp, "SGD": GradientDescent}
    if isinstance(part.optimizer, str):
        return named[part.optimizer](part.rate)
    return part.optimizer if isinstance(part.optimizer, Optimizer) else part.optimizer()


def _canned_model(head: RegressionHead, *parts: _LinearPart | _DeepPart) -> Callable[..., EstimatorSpec]:
    used = [part for part in parts if part.columns]
    if not used:
        raise ValueError("there are no feature columns")

    def train(loss: tf.Tensor) -> list[Nest]:
        with name_scope("head"):
            steps = [deferred(_optimizer_of(one).minimize)(loss, None, trainable_variables(one.scope)) for one in used]
        return [*steps, deferred(get_or_create_global_step().assign_add)(1)]

    def model_fn(features: Mapping[str, Nest], labels: Nest, mode: str) -> EstimatorSpec:
        logits = []
        for part in used:
            with variable_scope(part.scope):
                logits.append(part.logits(features, head.width, mode == ModeKeys.TRAIN))
        with name_scope("" if len(parts) > 1 else f"{parts[0].scope}/"):
            return head.spec(features, labels, mode, tf.add_n(logits), train)

    return model_fn


def _classifier_head(n_classes: int, weight_column: Nest, vocabulary: Sequence[str] | None, reduction: str) -> Nest:
    return ClassificationHead(1 if n_classes == 2 else n_classes, weight_column, reduction, vocabulary)


def _combined_parts(linear: tuple, deep: tuple, batch_norm: bool, combiner: str) -> tuple[_DeepPart, _LinearPart]:
    (wide_columns, wide_optimizer), (deep_columns, deep_optimizer, *layers) = linear, deep
    wide, (widths, activation, dropout) = list(wide_columns or ()), layers
    return (
        _DeepPart(list(deep_columns or ()), deep_optimizer, 0.001, widths, activation, dropout, batch_norm),
        _LinearPart(wide, wide_optimizer, min(0.005, max(len(wide), 1) ** -0.5), combiner),
    )


class LinearClassifier(Estimator):
    def __init__(
        self,
        feature_columns: Sequence,
        model_dir: str | None = None,
        n_classes: int = 2,
        weight_column: Nest = None,
        label_vocabulary: Sequence[str] | None = None,
        optimizer: OptimizerLike = "Ftrl",
        config: RunConfig | None = None,
        *,
        warm_start_from: Nest = None,
        loss_reduction: str = Reduction.SUM,
        sparse_combiner: str = "sum",
    ) -> None:
        head = _classifier_head(n_classes, weight_column, label_vocabulary, loss_reduction)
        part = _LinearPart(list(feature_columns), optimizer, 0.2, sparse_combiner)
        super().__init__(_canned_model(head, part), model_dir, config, None, warm_start_from)


class LinearRegressor(Estimator):
    def __init__(
        self,
        feature_columns: Sequence,
        model_dir: str | None = None,
        label_dimension: int = 1,
        weight_column: Nest = None,
        optimizer: OptimizerLike = "Ftrl",
        config: RunConfig | None = None,
        *,
        warm_start_from: Nest = None,
        loss_reduction: str = Reduction.SUM,
        sparse_combiner: str = "sum",
    ) -> None:
        head = RegressionHead(label_dimension, weight_column, loss_reduction)
        part = _LinearPart(list(feature_columns), optimizer, 0.2, sparse_combiner)
        super().__init__(_canned_model(head, part), model_dir, config, None, warm_start_from)


class DNNClassifier(Estimator):
    def __init__(
        self,
        hidden_units: Sequence[int],
        feature_columns: Sequence,
        model_dir: str | None = None,
        n_classes: int = 2,
        weight_column: Nest = None,
        label_vocabulary: Sequence[str] | None = None,
        optimizer: OptimizerLike = "Adagrad",
        activation_fn: TensorFunction | None = tf.nn.relu,
        dropout: float | None = None,
        *,
        config: RunConfig | None = None,
        warm_start_from: Nest = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
    ) -> None:
        head = _classifier_head(n_classes, weight_column, label_vocabulary, loss_reduction)
        part = _DeepPart(list(feature_columns), optimizer, 0.05, hidden_units, activation_fn, dropout, batch_norm)
        super().__init__(_canned_model(head, part), model_dir, config, None, warm_start_from)


class DNNRegressor(Estimator):
    def __init__(
        self,
        hidden_units: Sequence[int],
        feature_columns: Sequence,
        model_dir: str | None = None,
        label_dimension: int = 1,
        weight_column: Nest = None,
        optimizer: OptimizerLike = "Adagrad",
        activation_fn: TensorFunction | None = tf.nn.relu,
        dropout: float | None = None,
        *,
        config: RunConfig | None = None,
        warm_start_from: Nest = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
    ) -> None:
        head = RegressionHead(label_dimension, weight_column, loss_reduction)
        part = _DeepPart(list(feature_columns), optimizer, 0.05, hidden_units, activation_fn, dropout, batch_norm)
        super().__init__(_canned_model(head, part), model_dir, config, None, warm_start_from)


class DNNLinearCombinedClassifier(Estimator):
    def __init__(
        self,
        model_dir: str | None = None,
        linear_feature_columns: Sequence | None = None,
        linear_optimizer: OptimizerLike = "Ftrl",
        dnn_feature_columns: Sequence | None = None,
        dnn_optimizer: OptimizerLike = "Adagrad",
        dnn_hidden_units: Sequence[int] = (),
        dnn_activation_fn: TensorFunction | None = tf.nn.relu,
        dnn_dropout: float | None = None,
        n_classes: int = 2,
        weight_column: Nest = None,
        label_vocabulary: Sequence[str] | None = None,
        *,
        config: RunConfig | None = None,
        warm_start_from: Nest = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        head = _classifier_head(n_classes, weight_column, label_vocabulary, loss_reduction)
        deep = dnn_feature_columns, dnn_optimizer, dnn_hidden_units, dnn_activation_fn, dnn_dropout
        parts = _combined_parts((linear_feature_columns, linear_optimizer), deep, batch_norm, linear_sparse_combiner)
        super().__init__(_canned_model(head, *parts), model_dir, config, None, warm_start_from)


class DNNLinearCombinedRegressor(Estimator):
    def __init__(
        self,
        model_dir: str | None = None,
        linear_feature_columns: Sequence | None = None,
        linear_optimizer: OptimizerLike = "Ftrl",
        dnn_feature_columns: Sequence | None = None,
        dnn_optimizer: OptimizerLike = "Adagrad",
        dnn_hidden_units: Sequence[int] = (),
        dnn_activation_fn: TensorFunction | None = tf.nn.relu,
        dnn_dropout: float | None = None,
        label_dimension: int = 1,
        weight_column: Nest = None,
        *,
        config: RunConfig | None = None,
        warm_start_from: Nest = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        head = RegressionHead(label_dimension, weight_column, loss_reduction)
        deep = dnn_feature_columns, dnn_optimizer, dnn_hidden_units, dnn_activation_fn, dnn_dropout
        parts = _combined_parts((linear_feature_columns, linear_optimizer), deep, batch_norm, linear_sparse_combiner)
        super().__init__(_canned_model(head, *parts), model_dir, config, None, warm_start_from)
