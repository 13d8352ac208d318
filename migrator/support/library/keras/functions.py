"""Keras's initializers, regularizers, activations and losses, with their defaults in TensorFlow 1."""

from __future__ import annotations

import functools
from collections.abc import Callable

import tensorflow as tf

from migrator.support.hints import InitializerLike, Sizes, TensorFunction, TensorLike
from migrator.support.initializers import (
    Initializer,
    glorot_normal_initializer,
    glorot_uniform_initializer,
    he_normal,
    he_uniform,
    identity_initializer,
    lecun_normal,
    lecun_uniform,
    ones_initializer,
    orthogonal_initializer,
    random_normal_initializer,
    random_uniform_initializer,
    truncated_normal_initializer,
    zeros_initializer,
)
from migrator.support.library.layer import activation_function

_FUZZ = 1e-7


def keras_random_uniform(minval: float = -0.05, maxval: float = 0.05, seed: int | None = None) -> Initializer:
    return random_uniform_initializer(minval, maxval, seed)


def keras_random_normal(mean: float = 0.0, stddev: float = 0.05, seed: int | None = None) -> Initializer:
    return random_normal_initializer(mean, stddev, seed)


def keras_truncated_normal(mean: float = 0.0, stddev: float = 0.05, seed: int | None = None) -> Initializer:
    return truncated_normal_initializer(mean, stddev, seed)


def keras_initializer(given: InitializerLike | str) -> InitializerLike:
    """An initializer, from itself, its class or its name."""
    named: dict[str, Callable[[], InitializerLike]] = {
        **dict.fromkeys(["zeros", "zero"], zeros_initializer),
        **dict.fromkeys(["ones", "one"], ones_initializer),
        **dict.fromkeys(["uniform", "randomuniform"], keras_random_uniform),
        **dict.fromkeys(["normal", "randomnormal"], keras_random_normal),
        "truncatednormal": keras_truncated_normal,
        "glorotuniform": glorot_uniform_initializer,
        "glorotnormal": glorot_normal_initializer,
        "henormal": he_normal,
        "heuniform": he_uniform,
        "lecunnormal": lecun_normal,
        "lecununiform": lecun_uniform,
        "orthogonal": orthogonal_initializer,
        "identity": identity_initializer,
    }
    make = named[given.lower().replace("_", "")] if isinstance(given, str) else given
    return make() if any(make is one for one in named.values()) and callable(make) else given


def keras_l1_l2(l1: float = 0.01, l2: float = 0.01) -> TensorFunction:
    return lambda weights: l1 * tf.reduce_sum(tf.abs(weights)) + l2 * tf.reduce_sum(tf.square(weights))


def keras_l1(l: float = 0.01) -> TensorFunction:  # noqa: E741 - Keras's name
    return lambda weights: l * tf.reduce_sum(tf.abs(weights))


def keras_l2(l: float = 0.01) -> TensorFunction:  # noqa: E741 - Keras's name
    return lambda weights: l * tf.reduce_sum(tf.square(weights))


def keras_regularizer(given: TensorFunction | str | None) -> TensorFunction | None:
    named: dict[str, Callable[[], TensorFunction]] = {"l1": keras_l1, "l2": keras_l2, "l1_l2": keras_l1_l2}
    return named[given]() if isinstance(given, str) else given


def hard_sigmoid(x: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(0.2 * x + 0.5, 0, 1)


def _keeping_logits(function: TensorFunction, logits: tf.Tensor) -> tf.Tensor:
    outputs = function(logits)
    outputs.made_by = function, logits
    return outputs


def keras_activation(given: TensorFunction | str | None) -> TensorFunction:
    named = {"hard_sigmoid": hard_sigmoid, "exponential": tf.exp}
    function = named[given] if isinstance(given, str) and given in named else activation_function(given)
    return functools.partial(_keeping_logits, function) if function in (tf.nn.softmax, tf.sigmoid) else function


def _logits_of(outputs: tf.Tensor, function: TensorFunction) -> tf.Tensor | None:
    """Keras's losses go back to the logits where they can, which avoids clipping."""
    while tf.is_symbolic_tensor(outputs) and outputs.op.type == "Identity":
        outputs = outputs.op.inputs[0]
    if tf.is_symbolic_tensor(outputs) and outputs.op.type == ("Softmax" if function is tf.nn.softmax else "Sigmoid"):
        return outputs.op.inputs[0]
    maker, logits = getattr(outputs, "made_by", (None, None))
    return logits if maker is function else None


def _pair(y_true: TensorLike, y_pred: TensorLike) -> tuple[tf.Tensor, tf.Tensor]:
    y_pred = tf.convert_to_tensor(y_pred)
    return tf.cast(y_true, y_pred.dtype), y_pred


def keras_mean_squared_error(y_true: TensorLike, y_pred: TensorLike) -> tf.Tensor:
    return tf.reduce_mean(tf.math.squared_difference(*_pair(y_true, y_pred)), -1)


def keras_mean_absolute_error(y_true: TensorLike, y_pred: TensorLike) -> tf.Tensor:
    return tf.reduce_mean(tf.abs(tf.subtract(*_pair(y_true, y_pred))), -1)


def categorical_crossentropy(
    y_true: TensorLike, y_pred: TensorLike, from_logits: bool = False, label_smoothing: float = 0
) -> tf.Tensor:
    labels, outputs = _pair(y_true, y_pred)
    if label_smoothing:
        labels = labels * (1 - label_smoothing) + label_smoothing / tf.cast(tf.shape(labels)[1], labels.dtype)
    logits = outputs if from_logits else _logits_of(outputs, tf.nn.softmax)
    if logits is not None:
        return tf.nn.softmax_cross_entropy_with_logits(labels, logits)
    odds = tf.clip_by_value(outputs / tf.reduce_sum(outputs, -1, keepdims=True), _FUZZ, 1 - _FUZZ)
    return -tf.reduce_sum(labels * tf.math.log(odds), -1)


def sparse_categorical_crossentropy(y_true: TensorLike, y_pred: TensorLike, from_logits: bool = False) -> tf.Tensor:
    outputs = tf.convert_to_tensor(y_pred)
    logits = outputs if from_logits else _logits_of(outputs, tf.nn.softmax)
    if logits is None:
        logits = tf.math.log(tf.clip_by_value(outputs, _FUZZ, 1 - _FUZZ))
    labels = tf.reshape(tf.cast(y_true, tf.int64), tf.shape(logits)[:-1])
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)


def binary_crossentropy(
    y_true: TensorLike, y_pred: TensorLike, from_logits: bool = False, label_smoothing: float = 0
) -> tf.Tensor:
    labels, outputs = _pair(y_true, y_pred)
    labels = labels * (1 - label_smoothing) + label_smoothing / 2
    logits = outputs if from_logits else _logits_of(outputs, tf.sigmoid)
    if logits is not None:
        return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits), -1)
    odds = tf.clip_by_value(outputs, _FUZZ, 1 - _FUZZ)
    return -tf.reduce_mean(labels * tf.math.log(odds + _FUZZ) + (1 - labels) * tf.math.log(1 - odds + _FUZZ), -1)


def keras_mean(x: TensorLike, axis: Sizes | None = None, keepdims: bool = False) -> tf.Tensor:
    x = tf.convert_to_tensor(x)
    return tf.reduce_mean(tf.cast(x, tf.float32) if x.dtype.is_bool else x, axis, keepdims)


def categorical_accuracy(y_true: TensorLike, y_pred: TensorLike) -> tf.Tensor:
    return tf.cast(tf.argmax(y_true, -1) == tf.argmax(y_pred, -1), tf.float32)
