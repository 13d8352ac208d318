"""The program's random seed."""

from __future__ import annotations

import itertools
import types
from collections.abc import Callable

import tensorflow as tf

from migrator.support.replay import first_call


class Seeding:  # bundle: members in use
    """The seed of one store. It stands apart, so that a program can be seeded without having a store."""

    is_new = staticmethod(first_call)  # bundle: with replaying

    def __init__(self) -> None:
        self.seed: int | None = None
        self.stream_restarts: list[Callable[[], None]] = []


seedings = [Seeding()]  # one for each open store
_noise = types.SimpleNamespace(seed=None, traces=itertools.count(1))


def set_random_seed(seed: int | None) -> None:
    if getattr(Seeding, "is_new", lambda: True)():  # A trace that repeats this call must not start over.
        seedings[-1].seed = _noise.seed = seed
        with tf.init_scope():
            tf.random.set_seed(seed)


def separate_stream(number: int = 0) -> None:
    """Give this trace its own noise. Under a global seed, traces of the same form would draw the same numbers."""
    if _noise.seed is not None and not tf.executing_eagerly():
        tf.random.set_seed(hash((int(_noise.seed), number, next(_noise.traces))) % 2**31)
