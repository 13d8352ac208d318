"""Makes Python's and NumPy's randomness, and the clock, the same on both sides."""

from __future__ import annotations

import datetime
import itertools
import random
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

_EPOCH = 1_500_000_000


def is_program(file: str | None, folder: str) -> bool:
    return bool(file) and str(file).startswith(folder + "/")


def install(folder: str) -> None:
    _seed()
    _stop_the_clock(folder)
    if not np.__version__.startswith("1."):
        np.set_printoptions(legacy="1.25")  # Or a float in a list prints as np.float32(1.0).


def _seed() -> None:
    numbers = itertools.count(1)

    def never_unseeded(real: Callable[..., Any], parameter: str) -> Callable[..., Any]:
        def seeded(*args: Any, **kwargs: Any) -> Any:
            seed = args[0] if args else kwargs.pop(parameter, None)
            return real(next(numbers) if seed is None else seed, *args[1:], **kwargs)

        return seeded

    class RandomState(np.random.RandomState, metaclass=_standing_in_for(np.random.RandomState)):  # type: ignore[misc]
        def __init__(self, seed: Any = None) -> None:
            super().__init__(next(numbers) if seed is None else seed)

    class Random(random.Random, metaclass=_standing_in_for(random.Random)):  # type: ignore[misc]
        def __init__(self, x: Any = None) -> None:
            super().__init__(next(numbers) if x is None and not _called_by_tensorflow() else x)

    random.seed(0)
    np.random.seed(0)
    # TensorFlow and Keras take seeds from Python's stream, and not equally often in every version.
    aside, randint = random.Random(0).randint, random.randint
    vars(random).update(
        seed=never_unseeded(random.seed, "a"),
        randint=lambda a, b: (aside if _called_by_tensorflow() else randint)(a, b),
        Random=_named_like(Random, random.Random),
    )
    vars(np.random).update(
        seed=never_unseeded(np.random.seed, "seed"), RandomState=_named_like(RandomState, np.random.RandomState)
    )
    if hasattr(np.random, "default_rng"):
        vars(np.random).update(default_rng=never_unseeded(np.random.default_rng, "seed"))


def _stop_the_clock(folder: str) -> None:
    """For the program's own files, each look at the clock moves it on by one second."""
    ticks = itertools.count(_EPOCH)

    def asked_by_program() -> bool:
        return is_program(sys._getframe(2).f_code.co_filename, folder)

    def ticking(real: Callable[[], float]) -> Callable[[], float]:
        return lambda: float(next(ticks)) if asked_by_program() else real()

    for name in ("time", "perf_counter", "process_time", "monotonic", "clock"):
        if hasattr(time, name):
            setattr(time, name, ticking(getattr(time, name)))
    strftime, real_datetime = time.strftime, datetime.datetime

    def formatted(pattern: str, *when: Any) -> str:
        return strftime(pattern, *(when or ([time.gmtime(next(ticks))] if asked_by_program() else [])))

    class Datetime(real_datetime, metaclass=_standing_in_for(real_datetime)):  # type: ignore[misc,valid-type]
        @classmethod
        def now(cls, tz: Any = None) -> Any:
            return cls.fromtimestamp(next(ticks) if asked_by_program() else time.time(), tz)

    vars(time).update(strftime=formatted)
    vars(datetime).update(datetime=_named_like(Datetime, real_datetime))


def _called_by_tensorflow() -> bool:
    return sys._getframe(2).f_globals.get("__name__", "").startswith(("tensorflow", "keras", "tf_keras", "tempfile"))


def _standing_in_for(real: type) -> type:
    """A metaclass under which instances of `real` still pass for instances of its replacement."""
    return type("StandIn", (type,), {"__instancecheck__": lambda _, value: isinstance(value, real)})


def _named_like(replacement: type, real: type) -> type:
    replacement.__name__ = replacement.__qualname__ = real.__name__  # For pickle, and for printing.
    replacement.__module__ = real.__module__
    return replacement
