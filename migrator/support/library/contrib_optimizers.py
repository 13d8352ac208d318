"""Variants of Adam and Momentum."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from migrator.support.optimizers import Adam, Momentum


class LazyAdam(Adam):
    """With a sparse gradient, only its rows decay and move."""

    def _update_rows(self, gradient: tf.IndexedSlices, variable: tf.Variable, values: dict[str, tf.Tensor]) -> None:
        rows, moments = gradient.indices, []
        for name, beta, news in ("m", values["beta1"], gradient.values), ("v", values["beta2"], gradient.values**2):
            slot = self._slots[variable.ref()][name]
            moments.append(beta * tf.gather(slot, rows) + (1 - beta) * news)
            slot.scatter_update(tf.IndexedSlices(moments[-1], rows))
        variable.scatter_sub(tf.IndexedSlices(self._change(moments[0], moments[1], values), rows))


class Nadam(Adam):
    """Adam with Nesterov momentum. With a sparse gradient, every row decays but only its rows move."""

    kernel_options = {"use_nesterov": True}

    def _update_rows(self, gradient: tf.IndexedSlices, variable: tf.Variable, values: dict[str, tf.Tensor]) -> None:
        m, v = (tf.gather(moment, gradient.indices) for moment in self._moved_moments(gradient, variable, values))
        ahead = gradient.values * (1 - values["beta1"]) + values["beta1"] * m
        variable.scatter_sub(tf.IndexedSlices(self._change(ahead, v, values), gradient.indices))


class _WeightDecay:
    """Shrinks a variable, or the rows that have a gradient, before its update. The learning rate plays no part."""

    _decayed: Any = None

    def minimize(self, *args: Any, decay_var_list: Any = None, **kwargs: Any) -> None:
        """`decay_var_list` has no effect here, as in TensorFlow 1: only `apply_gradients` heeds it."""
        super().minimize(*args, **kwargs)  # type: ignore[misc]

    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: str | None = None, decay_var_list: Any = None
    ) -> None:
        self._decayed = {one.ref() for one in decay_var_list or ()}
        super().apply_gradients(grads_and_vars, global_step)  # type: ignore[misc]

    def _update(self, gradient: Any, variable: tf.Variable, values: dict[str, tf.Tensor]) -> None:
        decay = values.pop("weight_decay")
        if not self._decayed or variable.ref() in self._decayed:
            if isinstance(gradient, tf.IndexedSlices):
                variable.scatter_sub(tf.IndexedSlices(decay * tf.gather(variable, gradient.indices), gradient.indices))
            else:
                variable.assign_sub(decay * variable)
        super()._update(gradient, variable, values)  # type: ignore[misc]


class AdamW(_WeightDecay, Adam):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)
        self.hyperparameters["weight_decay"] = weight_decay


class MomentumW(_WeightDecay, Momentum):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, momentum, use_locking, name, use_nesterov)
        self.hyperparameters["weight_decay"] = weight_decay
