"""The distributions beyond Normal and Categorical that policies and variational models use."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from migrator.support.distributions import Distribution, Normal, logits_or_probs
from migrator.support.hints import DTypeLike, IntLike, TensorLike


def _with_count(count: IntLike, like: tf.Tensor) -> tf.Tensor:
    return tf.concat([[count], tf.shape(like)], 0)


class MultivariateNormalDiag(Distribution):
    """Independent normal distributions along the last axis."""

    def __init__(self, loc: TensorLike, scale_diag: TensorLike | None = None, *, name: str = "") -> None:
        self.loc = tf.convert_to_tensor(loc)
        self._each = Normal(self.loc, tf.ones_like(self.loc) if scale_diag is None else scale_diag)
        self.mean = self.mode = self._each.mean
        self.stddev, self.variance = self._each.stddev, self._each.variance

    def _draw(self, count: IntLike) -> tf.Tensor:
        shape = _with_count(count, self.mean())
        noise = tf.reshape(tf.random.normal([tf.reduce_prod(shape)], dtype=self.loc.dtype), shape)
        return noise * self._each.scale + self.loc

    def log_prob(self, value: TensorLike, name: str | None = None) -> tf.Tensor:
        return tf.reduce_sum(Normal(self.loc, tf.abs(self._each.scale)).log_prob(value), -1)

    def entropy(self, name: str | None = None) -> tf.Tensor:
        return tf.reduce_sum(Normal(self.loc, tf.abs(self._each.scale)).entropy(), -1)

    def kl_divergence(self, other: MultivariateNormalDiag, name: str | None = None) -> tf.Tensor:
        return tf.reduce_sum(self._each.kl_divergence(other._each), -1)


class MultivariateNormalFullCovariance(Distribution):
    """Correlated normal distributions along the last axis."""

    def __init__(
        self, loc: TensorLike | None = None, covariance_matrix: TensorLike | None = None, *, name: str = ""
    ) -> None:
        if covariance_matrix is None:
            covariance_matrix = tf.linalg.diag(tf.ones_like(loc))
        self._root = tf.linalg.cholesky(covariance_matrix)
        diagonal = tf.linalg.diag_part(self._root)
        self.loc = tf.zeros_like(diagonal) + (0 if loc is None else loc)
        self._log_scale = tf.reduce_sum(tf.math.log(diagonal) + np.log(2 * np.pi) / 2, -1)

    def mean(self, name: str | None = None) -> tf.Tensor:
        return self.loc

    mode = mean

    def _draw(self, count: IntLike) -> tf.Tensor:
        shape = _with_count(count, self.loc)
        noise = tf.reshape(tf.random.normal([tf.reduce_prod(shape)], dtype=self.loc.dtype), shape)
        return tf.linalg.matvec(self._root, noise) + self.loc

    def log_prob(self, value: TensorLike, name: str | None = None) -> tf.Tensor:
        standard = tf.linalg.triangular_solve(self._root, (value - self.loc)[..., None])
        return -tf.reduce_sum(tf.square(standard), [-2, -1]) / 2 - self._log_scale

    def entropy(self, name: str | None = None) -> tf.Tensor:
        return tf.reduce_sum(tf.ones_like(self.loc), -1) / 2 + self._log_scale


class Bernoulli(Distribution):
    def __init__(
        self,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        dtype: DTypeLike = tf.int32,
        *,
        name: str = "Bernoulli",
    ) -> None:
        given, self.dtype = logits_or_probs(logits, probs), dtype
        self.logits = given if probs is None else tf.math.log(given) - tf.math.log1p(-given)
        self.probs = tf.sigmoid(given) if probs is None else given

    def _draw(self, count: IntLike) -> tf.Tensor:
        return tf.cast(
            tf.random.uniform(_with_count(count, self.probs), dtype=self.probs.dtype) < self.probs, self.dtype
        )

    def log_prob(self, value: TensorLike, name: str | None = None) -> tf.Tensor:
        labels = tf.cast(value, self.logits.dtype) * tf.ones_like(self.logits)
        return -tf.nn.sigmoid_cross_entropy_with_logits(labels, self.logits * tf.ones_like(labels))

    def entropy(self, name: str | None = None) -> tf.Tensor:
        return -self.logits * (tf.sigmoid(self.logits) - 1) + tf.nn.softplus(-self.logits)

    def mean(self, name: str | None = None) -> tf.Tensor:
        return tf.identity(self.probs)

    def mode(self, name: str | None = None) -> tf.Tensor:
        return tf.cast(self.probs > 0.5, self.dtype)

    def kl_divergence(self, other: Bernoulli, name: str | None = None) -> tf.Tensor:
        def part(own: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
            return tf.sigmoid(own) * (tf.nn.softplus(-others) - tf.nn.softplus(-own))

        return part(self.logits, other.logits) + part(-self.logits, -other.logits)


class Uniform(Distribution):
    def __init__(self, low: TensorLike = 0.0, high: TensorLike = 1.0, *, name: str = "Uniform") -> None:
        self.low, self.high = tf.convert_to_tensor(low), tf.convert_to_tensor(high)

    def _draw(self, count: IntLike) -> tf.Tensor:
        width = self.high - self.low
        return self.low + width * tf.random.uniform(_with_count(count, width), dtype=width.dtype)

    def prob(self, value: TensorLike, name: str | None = None) -> tf.Tensor:
        is_inside = (value >= self.low) & (value < self.high)
        return tf.cast(is_inside, self.low.dtype) / (self.high - self.low)

    def log_prob(self, value: TensorLike, name: str | None = None) -> tf.Tensor:
        return tf.math.log(self.prob(value))

    def entropy(self, name: str | None = None) -> tf.Tensor:
        return tf.math.log(self.high - self.low)

    def mean(self, name: str | None = None) -> tf.Tensor:
        return (self.low + self.high) / 2


class RelaxedOneHotCategorical(Distribution):
    """The Gumbel-softmax distribution. Only its draws are implemented."""

    def __init__(
        self,
        temperature: TensorLike,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        *,
        name: str = "",
    ) -> None:
        given, self.temperature = logits_or_probs(logits, probs), tf.convert_to_tensor(temperature)
        self.logits = given if probs is None else tf.math.log(given)

    def _draw(self, count: IntLike) -> tf.Tensor:
        shape, dtype = _with_count(count, self.logits), self.logits.dtype
        flat = [tf.reduce_prod(shape[:-1]), shape[-1]]
        uniform = tf.random.uniform(flat, np.finfo(dtype.as_numpy_dtype).tiny, 1.0, dtype)
        noisy = tf.reshape(-tf.math.log(-tf.math.log(uniform)), shape) + self.logits
        return tf.nn.softmax(noisy / self.temperature[..., None])
