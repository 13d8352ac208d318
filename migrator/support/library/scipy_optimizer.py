"""Minimizing a loss over variables with SciPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from migrator.support.collections import trainable_variables
from migrator.support.gradients import gradients
from migrator.support.hints import Gradient, Nest, TensorLike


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

    def flat(gradient: Gradient, variable: tf.Variable) -> np.ndarray:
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


class _ScipySettings:
    def __init__(self, variables: list[tf.Variable], options: dict[str, Any]) -> None:
        self.variables, self.options = variables, options


def scipy_problem(loss: TensorLike, var_list: Nest = None, **options: Any) -> tuple[Any, list[Any], _ScipySettings]:
    """The loss, its gradients, and how to minimize it. A step returns this for `minimize_with_scipy`."""
    variables = trainable_variables() if var_list is None else list(var_list)
    return loss, gradients(loss, variables), _ScipySettings(variables, options)


def minimize_with_scipy(
    step: Callable[[], Any],
    step_callback: Callable[[np.ndarray], None] | None = None,
    loss_callback: Callable[..., None] | None = None,
) -> None:
    """`step()` gives a `scipy_problem`, and the arguments of `loss_callback`."""
    pending = [step()]  # SciPy asks for the starting point first
    settings = pending[0][0][2]

    def evaluate() -> tuple[Any, Sequence[Any], Sequence[Any]]:
        (loss, slopes, _), fetches = pending.pop() if pending else step()
        return loss, slopes, fetches or ()

    callbacks: dict[str, Any] = {"loss_callback": loss_callback, "step_callback": step_callback}
    scipy_minimize(evaluate, settings.variables, **settings.options, **callbacks)
