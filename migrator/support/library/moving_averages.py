"""One step of a moving average that lives in the program's own variable."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from migrator.support.hints import TensorLike
from migrator.support.initializers import zeros_initializer
from migrator.support.replay import once
from migrator.support.scopes import get_variable, variable_scope
from migrator.support.store import current_store, numbered_names
from migrator.support.updates import Update


def _debiasing_state(average: tf.Variable) -> list[tf.Variable]:
    state = []
    with variable_scope(average.name.removesuffix(":0")) as scope:
        for name, shape in [("biased", average.shape), ("local_step", tf.TensorShape([]))]:
            taken = () if scope.reuse else current_store().shared
            name = next(each for each in numbered_names(name) if scope.full_name(each) not in taken)
            state.append(get_variable(name, shape, average.dtype, zeros_initializer(), trainable=False))
    return state


def assign_moving_average(
    variable: tf.Variable, value: Any, decay: TensorLike, zero_debias: bool = True, name: str | None = None
) -> Update:
    """An update that moves `variable` towards `value`. `zero_debias` corrects for a start at zero, as Adam does."""
    rate = tf.cast(1.0 - decay, variable.dtype)
    if not zero_debias:
        return Update(lambda: tf.identity(variable.assign_sub((variable - value) * rate)))
    biased, steps = once(lambda: _debiasing_state(variable))

    def debiased() -> tf.Tensor:
        average = biased.assign_sub((biased - value) * rate) / (1 - (1 - rate) ** steps.assign_add(1))
        return tf.identity(variable.assign(average))

    return Update(debiased)
