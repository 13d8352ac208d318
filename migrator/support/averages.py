"""Moving averages of variables and tensors."""

from __future__ import annotations

from collections.abc import Iterable

import tensorflow as tf

from migrator.support.collections import global_variables, moving_average_variables, trainable_variables
from migrator.support.hints import IntLike, TensorLike
from migrator.support.ownership import TraceCache
from migrator.support.replay import once
from migrator.support.slots import Slots, new_slot
from migrator.support.store import create_slot, current_store


class ExponentialMovingAverage(tf.Module):  # bundle: members in use
    """A variable's average starts at its value when it is first applied to. A tensor's starts at zero."""

    name = ""  # in place of `tf.Module`'s, which cannot hold a slash

    def __init__(
        self,
        decay: TensorLike,
        num_updates: IntLike | None = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        super().__init__()
        self.decay, self.num_updates, self.zero_debias, self.name = decay, num_updates, zero_debias, name
        self._shadows = once(Slots)  # shared with the copies that later traces construct
        self._of_tensors = TraceCache()

    def create_shadows(
        self, var_list: Iterable[tf.Variable | tf.Tensor] | None = None
    ) -> list[tuple[tf.Variable | tf.Tensor, tf.Variable]]:
        """Pair each value with its average, without updating it."""
        values = trainable_variables() if var_list is None else list(var_list)
        return [(value, self._shadow(value)) for value in values]

    def _shadow(self, value: tf.Variable | tf.Tensor) -> tf.Variable:
        def of_tensor() -> tf.Variable:
            if value.ref() not in self._of_tensors:
                shape, dtype = value.shape, value.dtype
                name = value.op.name if tf.is_symbolic_tensor(value) else "Tensor"
                name = f"{current_store().name_scope}{name}/{self.name}"
                shadow = self._of_tensors[value.ref()] = create_slot(name, lambda: tf.zeros(shape, dtype))
                if self.zero_debias:
                    name = shadow.name.removesuffix(":0")
                    biased = create_slot(f"{name}/biased", lambda: tf.zeros(shape, dtype))
                    steps = create_slot(f"{name}/local_step", lambda: tf.zeros([], dtype))
                    self._shadows.add(shadow, {"biased": biased, "local_step": steps})
            return self._of_tensors[value.ref()]

        if not isinstance(value, tf.Variable):
            return once(of_tensor)  # each trace has a new tensor, so only its place identifies it
        if self.average(value) is None:
            self._shadows.add(value, {"average": new_slot(value, self.name, value.read_value)})
            if hasattr(value, "store"):
                value.store.collections.setdefault("moving_average_variables", []).append(value)
        return self.average(value)

    def apply(self, var_list: Iterable[tf.Variable | tf.Tensor] | None = None) -> None:
        """Move each average towards its value, now."""
        decay = tf.convert_to_tensor(self.decay() if callable(self.decay) else self.decay)
        if self.num_updates is not None:
            count = tf.cast(self.num_updates, decay.dtype)
            decay = tf.minimum(decay, (1 + count) / (10 + count))
        for value, shadow in self.create_shadows(var_list):
            rate = tf.cast(1 - decay, shadow.dtype)
            if self.zero_debias and (
                state := self._shadows.find(shadow)
            ):  # It is corrected for its start at zero, as in Adam.
                biased = state["biased"].assign_sub((state["biased"] - value) * rate)
                shadow.assign(biased / (1 - (1 - rate) ** state["local_step"].assign_add(1)))
            else:
                shadow.assign_sub((shadow - value) * rate)

    def average(self, var: tf.Variable | tf.Tensor) -> tf.Variable | None:
        if isinstance(var, tf.Variable):
            return (self._shadows.find(var) or {}).get("average")
        return once(lambda: self._of_tensors.get(var.ref()))

    def average_name(self, var: tf.Variable) -> str:
        shadow = self.average(var)
        return f"{var.name.removesuffix(':0')}/{self.name}" if shadow is None else shadow.name.removesuffix(":0")

    def variables_to_restore(
        self, moving_avg_variables: Iterable[tf.Variable | tf.Tensor] | None = None
    ) -> dict[str, tf.Variable]:
        """Names for `Checkpoints` that load each averaged variable from its average, and the others as usual."""
        if moving_avg_variables is None:
            moving_avg_variables = trainable_variables() + moving_average_variables()
        averaged = {self.average_name(one): one for one in moving_avg_variables}
        return {one.op.name: one for one in global_variables() if one not in averaged.values()} | averaged
