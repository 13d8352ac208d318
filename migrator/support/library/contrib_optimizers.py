"""Variants of Adam and Momentum."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from migrator.support.hints import Gradient, IntLike
from migrator.support.optimizers import Adam, Momentum, Setting


def summed_rows(gradient: tf.IndexedSlices) -> tuple[tf.Tensor, tf.Tensor]:
    """The rows that have a gradient, each once, and their gradients."""
    rows, positions = tf.unique(gradient.indices)
    return rows, tf.math.unsorted_segment_sum(gradient.values, positions, tf.size(rows))


def _adam_change(m: tf.Tensor, v: tf.Tensor, values: dict[str, tf.Tensor]) -> tf.Tensor:
    rate = values["lr"] * tf.sqrt(1 - values["beta2_power"]) / (1 - values["beta1_power"])
    return rate * m / (tf.sqrt(v) + values["epsilon"])


class LazyAdam(Adam):
    """With a sparse gradient, only its rows decay and move."""

    def _update(self, gradient: Gradient, variable: tf.Variable, slots: dict, values: dict[str, tf.Tensor]) -> None:
        if not isinstance(gradient, tf.IndexedSlices):
            return super()._update(gradient, variable, slots, values)
        (rows, slopes), moments = summed_rows(gradient), []
        for slot, beta, news in (slots["m"], values["beta1"], slopes), (slots["v"], values["beta2"], slopes**2):
            moments.append(beta * tf.gather(slot, rows) + (1 - beta) * news)
            slot.scatter_update(tf.IndexedSlices(moments[-1], rows))
        variable.scatter_sub(tf.IndexedSlices(_adam_change(moments[0], moments[1], values), rows))


class Nadam(Adam):
    """Adam with Nesterov momentum. With a sparse gradient, every row decays but only its rows move."""

    def _update(self, gradient: Gradient, variable: tf.Variable, slots: dict, values: dict[str, tf.Tensor]) -> None:
        if not isinstance(gradient, tf.IndexedSlices):
            return super()._update(gradient, variable, slots, {**values, "use_nesterov": True})
        rows, slopes = summed_rows(gradient)
        for slot, beta, news in (slots["m"], values["beta1"], slopes), (slots["v"], values["beta2"], slopes**2):
            slot.assign(slot * beta)
            slot.scatter_add(tf.IndexedSlices(news * (1 - beta), rows))
        ahead = slopes * (1 - values["beta1"]) + values["beta1"] * tf.gather(slots["m"], rows)
        variable.scatter_sub(tf.IndexedSlices(_adam_change(ahead, tf.gather(slots["v"], rows), values), rows))


class _WeightDecay:
    """Shrinks a variable, or the rows that have a gradient, before its update. The learning rate plays no part."""

    _decayed: frozenset[object] = frozenset()

    def minimize(self, *args: Any, decay_var_list: Iterable[tf.Variable] | None = None, **kwargs: Any) -> None:
        """`decay_var_list` has no effect here, as in TensorFlow 1: only `apply_gradients` heeds it."""
        super().minimize(*args, **kwargs)  # type: ignore[misc]

    def apply_gradients(
        self,
        grads_and_vars: Any,
        global_step: IntLike | None = None,
        name: str | None = None,
        decay_var_list: Iterable[tf.Variable] | None = None,
    ) -> None:
        self._decayed = frozenset(one.ref() for one in decay_var_list or ())
        super().apply_gradients(grads_and_vars, global_step)  # type: ignore[misc]

    def _update(self, gradient: Gradient, variable: tf.Variable, slots: dict, values: dict[str, tf.Tensor]) -> None:
        decay = values.pop("weight_decay")
        if not self._decayed or variable.ref() in self._decayed:
            if isinstance(gradient, tf.IndexedSlices):
                rows, _ = tf.unique(gradient.indices)
                variable.scatter_sub(tf.IndexedSlices(decay * tf.gather(variable, rows), rows))
            else:
                variable.assign_sub(decay * variable)
        super()._update(gradient, variable, slots, values)  # type: ignore[misc]


class AdamW(_WeightDecay, Adam):
    def __init__(
        self,
        weight_decay: Setting,
        learning_rate: Setting = 0.001,
        beta1: Setting = 0.9,
        beta2: Setting = 0.999,
        epsilon: Setting = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)
        self.settings["weight_decay"] = weight_decay


class MomentumW(_WeightDecay, Momentum):
    def __init__(
        self,
        weight_decay: Setting,
        learning_rate: Setting,
        momentum: Setting,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, momentum, use_locking, name, use_nesterov)
        self.settings["weight_decay"] = weight_decay
