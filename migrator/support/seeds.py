"""The program's random seed."""

from __future__ import annotations

import functools
from collections.abc import Callable

import tensorflow as tf

from migrator.support.replay import first_call


class Seeding:  # bundle: members in use
    """The seed of one store. It stands apart, so that a program can be seeded without having a store."""

    seed: int | None = None
    latest: int | None = None  # of all stores
    traces = 0  # that got a stream of their own
    is_new = staticmethod(first_call)  # bundle: with replaying

    @functools.cached_property
    def stream_restarts(self) -> list[Callable[[], None]]:
        return []


seedings = [Seeding()]  # one for each open store


def set_random_seed(seed: int | None) -> None:
    if getattr(Seeding, "is_new", lambda: True)():  # A trace that repeats this call must not start over.
        seedings[-1].seed = Seeding.latest = seed
        with tf.init_scope():
            tf.random.set_seed(seed)


def separate_stream(number: int = 0) -> None:
    """Give this trace its own noise. Under a global seed, traces of the same form would draw the same numbers."""
    if Seeding.latest is not None and not tf.executing_eagerly():
        Seeding.traces += 1
        tf.random.set_seed(hash((int(Seeding.latest), number, Seeding.traces)) % 2**31)
