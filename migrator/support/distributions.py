"""The distributions that policies and variational models commonly use, without TensorFlow Probability."""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf

from migrator.support.hints import DTypeLike, IntLike, ShapeLike, TensorLike


class Distribution:
    """Draws are made as one flat run, and then given the shape that was asked for."""

    def _draw(self, count: IntLike) -> tf.Tensor:
        raise NotImplementedError

    def log_prob(self, value: object, name: str | None = None) -> tf.Tensor:
        raise NotImplementedError

    def prob(self, value: Any, name: str | None = None) -> tf.Tensor:
        return tf.exp(self.log_prob(value), name)

    def sample(self, sample_shape: ShapeLike = (), *, name: str | None = None) -> tf.Tensor:
        shape = tf.reshape(tf.convert_to_tensor(sample_shape, tf.int32), [-1])
        draws = self._draw(tf.reduce_prod(shape))
        samples = tf.reshape(draws, tf.concat([shape, tf.shape(draws)[1:]], 0), name)
        known = tf.get_static_value(tf.convert_to_tensor(sample_shape, tf.int32))
        if known is not None:
            samples.set_shape(tf.TensorShape(known.reshape(-1)).concatenate(draws.shape[1:]))
        return samples


def logits_or_probs(logits: TensorLike, probs: TensorLike) -> tf.Tensor:
    if (logits is None) == (probs is None):
        raise ValueError("Give either logits or probs")
    return tf.convert_to_tensor(probs if logits is None else logits)


class Normal(Distribution):
    def __init__(self, loc: TensorLike, scale: TensorLike, *, name: str = "Normal") -> None:
        self.loc, self.scale, self.name = tf.convert_to_tensor(loc), tf.convert_to_tensor(scale), name

    def _draw(self, count: IntLike) -> tf.Tensor:
        shape = tf.concat([[count], tf.shape(self.mean())], 0)
        return tf.random.normal(shape, dtype=self.loc.dtype) * self.scale + self.loc

    def log_prob(self, value: Any, name: str | None = None) -> tf.Tensor:
        return -0.5 * tf.square((value - self.loc) / self.scale) - (
            0.5 * math.log(2 * math.pi) + tf.math.log(self.scale)
        )

    def cdf(self, value: Any, name: str | None = None) -> tf.Tensor:
        return 0.5 * tf.math.erfc((self.loc - value) / self.scale * math.sqrt(0.5))

    def entropy(self, name: str | None = None) -> tf.Tensor:
        return 0.5 * math.log(2 * math.pi * math.e) + tf.math.log(self.stddev())

    def mean(self, name: str | None = None) -> tf.Tensor:
        return self.loc * tf.ones_like(self.scale)

    mode = mean

    def stddev(self, name: str | None = None) -> tf.Tensor:
        return self.scale * tf.ones_like(self.loc)

    def variance(self, name: str | None = None) -> tf.Tensor:
        return tf.square(self.stddev())

    def kl_divergence(self, other: Normal, name: str | None = None) -> tf.Tensor:
        ratio = tf.square(self.scale) / tf.square(other.scale)
        return tf.square(self.loc - other.loc) / (2 * tf.square(other.scale)) + 0.5 * (ratio - 1 - tf.math.log(ratio))


class Categorical(Distribution):
    def __init__(
        self,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        dtype: DTypeLike = tf.int32,
        *,
        name: str = "Categorical",
    ):
        given = logits_or_probs(logits, probs)
        self.logits = given if probs is None else tf.math.log(given)
        self.probs = tf.nn.softmax(given) if probs is None else given
        self.dtype, self.name = dtype, name

    def _draw(self, count: IntLike) -> tf.Tensor:
        shape = tf.shape(self.logits)
        draws = tf.random.categorical(tf.reshape(self.logits, [-1, shape[-1]]), count)
        draws = tf.reshape(tf.transpose(draws), tf.concat([[count], shape[:-1]], 0))
        return tf.cast(tf.ensure_shape(draws, tf.TensorShape([None]).concatenate(self.logits.shape[:-1])), self.dtype)

    def log_prob(self, value: Any, name: str | None = None) -> tf.Tensor:
        labels = tf.cast(value, tf.int32) + tf.zeros_like(self.logits[..., 0], tf.int32)
        logits = self.logits + tf.zeros_like(labels, self.logits.dtype)[..., None]
        return -tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)

    def entropy(self, name: str | None = None) -> tf.Tensor:
        return -tf.reduce_sum(tf.nn.log_softmax(self.logits) * self.probs, -1)

    def mode(self, name: str | None = None) -> tf.Tensor:
        return tf.cast(tf.argmax(self.logits, -1), self.dtype)

    def kl_divergence(self, other: Categorical, name: str | None = None) -> tf.Tensor:
        log_ratio = tf.nn.log_softmax(self.logits) - tf.nn.log_softmax(other.logits)
        return tf.reduce_sum(tf.nn.softmax(self.logits) * log_ratio, -1)


def kl_divergence(distribution_a: Any, distribution_b: Any, *, name: str | None = None) -> tf.Tensor:
    return distribution_a.kl_divergence(distribution_b, name)
