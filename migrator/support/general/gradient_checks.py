"""Holds the gradients of a builder's result against finite differences."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from migrator.support.general.builders import built, symbolic_input
from migrator.support.general.model import BuilderModule
from migrator.support.gradients import gradients
from migrator.support.hints import Nest


def _units(shape: Sequence[int], size: float, dtype: tf.DType) -> np.ndarray:
    """One array of this shape for each of its elements, with only that one set."""
    count = int(np.prod(shape))
    return (size * np.eye(count)).reshape(count, *shape).astype(dtype.as_numpy_dtype)


def compute_gradient(
    x: Nest,
    x_shape: Nest,
    y: tf.Tensor,
    y_shape: Sequence[int],
    x_init_value: Nest = None,
    delta: float = 1e-3,
    *,
    feed: Mapping | None = None,
) -> Nest:
    """The Jacobian by backpropagation and by differences, each with a row for each element of `x`."""
    if isinstance(x, list):
        sources = zip(x, x_shape, x_init_value or [None] * len(x), strict=True)
        check = functools.partial(compute_gradient, delta=delta, feed=feed)
        return [check(one, shape, y, y_shape, start) for one, shape, start in sources]
    if x.dtype.is_complex or y.dtype.is_complex:
        raise NotImplementedError("complex gradients cannot be checked")
    start = np.asarray(np.random.random_sample(x_shape) if x_init_value is None else x_init_value, x.dtype.name)
    seed = symbolic_input(y.dtype, y_shape)
    slope = built(lambda: tf.convert_to_tensor(gradients(y, x, seed)[0]))
    compute: Callable[..., np.ndarray] = BuilderModule.latest.compute

    def at(output: tf.Tensor, value: np.ndarray, *more: tuple[tf.Tensor, np.ndarray]) -> np.ndarray:
        return np.ravel(compute(output, dict([*(feed or {}).items(), (x, value), *more])))

    derived = [at(slope, start, (seed, unit)) for unit in _units(y_shape, 1, y.dtype)]
    measured = [(at(y, start + step) - at(y, start - step)) / (2 * delta) for step in _units(x_shape, delta, x.dtype)]
    return np.transpose(derived), np.array(measured)


def compute_gradient_error(x: Nest, *args: Nest, **kwargs: Nest) -> np.floating:
    """The largest difference between the two Jacobians of `compute_gradient`."""
    found = compute_gradient(x, *args, **kwargs)
    return max(np.abs(derived - measured).max() for derived, measured in (found if isinstance(x, list) else [found]))
