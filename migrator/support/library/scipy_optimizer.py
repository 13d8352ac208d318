"""Minimizing a loss over variables with SciPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf


def scipy_minimize(
    loss_and_gradients: Callable[[], tuple[Any, Sequence[Any], Sequence[Any]]],
    var_list: Sequence[tf.Variable],
    method: str = "L-BFGS-B",
    options: dict[str, Any] | None = None,
    loss_callback: Callable[..., None] | None = None,
    step_callback: Callable[[np.ndarray], None] | None = None,
    tol: float | None = None,
) -> None:
    """Run `scipy.optimize.minimize`, and leave its result in the variables.

    `loss_and_gradients()` gives the loss, a gradient (or None) for each variable, and the arguments of
    `loss_callback`, all at the variables' current values. `step_callback` gets the flat vector after each iteration.
    """
    import scipy.optimize

    variables = list(var_list)
    ends = np.cumsum([variable.shape.num_elements() for variable in variables])

    def assign(point: np.ndarray) -> None:
        for variable, part in zip(variables, np.split(point, ends[:-1]), strict=True):
            variable.assign(part.reshape(variable.shape).astype(variable.dtype.as_numpy_dtype))

    def flat(gradient: Any, variable: tf.Variable) -> np.ndarray:
        dense = np.zeros(variable.shape)
        if hasattr(gradient, "indices"):
            np.add.at(dense, np.asarray(gradient.indices), np.asarray(gradient.values))
        elif gradient is not None:
            dense += gradient
        return dense.ravel()

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        assign(point)
        loss, gradients, fetches = loss_and_gradients()
        if loss_callback is not None:
            loss_callback(*fetches)
        return np.asarray(loss).item(), np.concatenate([flat(*pair) for pair in zip(gradients, variables, strict=True)])

    # SciPy 1.7, the last that TensorFlow 1 ran with, searched in float64; later versions may keep a narrower type.
    start = np.concatenate([variable.numpy().ravel() for variable in variables]).astype(np.float64)
    callback = None if step_callback is None else lambda point: step_callback(point)
    result = scipy.optimize.minimize(
        evaluate, start, jac=True, method=method, options=options, callback=callback, tol=tol
    )
    assign(result.x)
