"""Minimizing a loss over variables with SciPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from migrator.support.collections import trainable_variables
from migrator.support.gradients import gradients
from migrator.support.hints import Gradient, Nest, TensorLike
from migrator.support.replay import once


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


# The variables and options of each problem. A step can return only tensors, so it gives a position in this list.
_problems: list[tuple[list[tf.Variable], dict[str, Any]]] = []


def scipy_problem(loss: TensorLike, var_list: Nest = None, **options: Any) -> tuple[TensorLike, list[Gradient], int]:
    """The loss, its gradients, and the problem's number. A step returns this for `minimize_with_scipy`."""
    variables = trainable_variables() if var_list is None else list(var_list)

    def register() -> int:
        _problems.append((variables, options))
        return len(_problems) - 1

    return loss, gradients(loss, variables), once(register)


def minimize_with_scipy(
    step: Callable[[], Any],
    step_callback: Callable[[np.ndarray], None] | None = None,
    loss_callback: Callable[..., None] | None = None,
) -> None:
    """`step()` gives a `scipy_problem`, and the arguments of `loss_callback`."""
    pending = [step()]  # SciPy asks for the starting point first
    variables, options = _problems[pending[0][0][2]]

    def evaluate() -> tuple[Any, Sequence[Any], Sequence[Any]]:
        (loss, slopes, _), fetches = pending.pop() if pending else step()
        return loss, slopes, fetches or ()

    callbacks: dict[str, Any] = {"loss_callback": loss_callback, "step_callback": step_callback}
    scipy_minimize(evaluate, variables, **options, **callbacks)
