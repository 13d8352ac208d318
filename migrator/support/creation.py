"""Making variables while a function is being traced."""

from __future__ import annotations

from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import tensorflow as tf

T = TypeVar("T")


@tf.autograph.experimental.do_not_convert
def unseen_by_traces(make: Callable[[], T], beside: tf.Variable | tf.Tensor) -> T:
    """Call `make` in another thread. A `tf.function` would refuse its variables, or trace a second time for them."""
    strategy = getattr(beside, "distribute_strategy", None) or tf.distribute.get_strategy()
    device = beside.device

    def in_scope() -> T:
        with strategy.scope(), tf.device(device):
            return make()

    with ThreadPoolExecutor() as pool:
        return pool.submit(in_scope).result()


def whole_variable(variable: tf.Variable) -> tf.Variable:
    """Traces and tapes may list one replica's part of a distributed variable."""
    container = None if hasattr(variable, "values") else getattr(variable.handle, "_distributed_container", None)
    return container() if container else variable


def unused_name(name: str, taken: Container[str]) -> str:
    """The first of `name`, `name_1`, `name_2`, ... that is not taken."""
    candidate, number = name, 0
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate
