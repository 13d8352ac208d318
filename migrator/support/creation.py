"""Making variables while a function is being traced."""

from __future__ import annotations

from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import tensorflow as tf

T = TypeVar("T")


def unseen_by_traces(make: Callable[[], T], device: str) -> T:
    """Call `make` in another thread. A `tf.function` would refuse its variables, or trace a second time for them."""
    strategy = tf.distribute.get_strategy()

    def in_scope() -> T:
        with strategy.scope(), tf.device(device):
            return make()

    with ThreadPoolExecutor() as pool:
        return pool.submit(in_scope).result()


def unused_name(name: str, taken: Container[str]) -> str:
    """The first of `name`, `name_1`, `name_2`, ... that is not taken."""
    candidate, number = name, 0
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate
