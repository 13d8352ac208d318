"""State that optimizers and moving averages make when they first meet a variable."""

from __future__ import annotations

from collections.abc import Callable

import tensorflow as tf

from migrator.support.creation import unseen_by_traces, unused_name


def new_slot(beside: tf.Variable, name: str, initial: Callable[[], object], per_variable: bool = True) -> tf.Variable:
    """An untrainable variable, in the store of the variable `beside` if that has one."""
    if hasattr(beside, "new_slot"):
        return unseen_by_traces(lambda: beside.new_slot(name, initial, per_variable), beside)
    name = f"{beside.name.removesuffix(':0')}/{name}" if per_variable else name
    return unseen_by_traces(lambda: tf.Variable(initial(), trainable=False, name=name), beside)


class Slots(tf.Module):
    """Holds slots under their variables' names, so that a checkpoint which was restored earlier can fill them."""

    def __init__(self) -> None:
        super().__init__()
        self.by_name: dict[str, dict[str, tf.Variable]] = {}
        self.shared: dict[str, tf.Variable] = {}  # what belongs to no single variable
        self._names: dict[object, str] = {}

    def find(self, variable: tf.Variable) -> dict[str, tf.Variable] | None:
        return self.by_name.get(self._names.get(variable.ref(), ""))

    def add(self, variable: tf.Variable, slots: dict[str, tf.Variable]) -> None:
        # A store numbers the names of a model's second instance, so its variables go by their order here.
        name = "variable" if hasattr(variable, "store") else variable.name.removesuffix(":0")
        self._names[variable.ref()] = name = unused_name(name, self.by_name)
        self.by_name[name] = slots
