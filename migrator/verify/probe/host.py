"""Makes Python's and NumPy's randomness, and the clock, the same on both sides."""

from __future__ import annotations

import contextlib
import copyreg
import datetime
import functools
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


@functools.lru_cache(maxsize=None)
def _is_support(file: str) -> bool:
    """It stands for TensorFlow 1's own code, whose looks at the clock do not count either."""
    with contextlib.suppress(OSError), open(file, "rb") as text:
        return text.readline().startswith(b"# Written by tf2-migrate.")
    return False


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

    class RandomState(np.random.RandomState, metaclass=_StandIn):
        def __init__(self, seed: Any = None) -> None:
            super().__init__(next(numbers) if seed is None else seed)

    class Random(random.Random, metaclass=_StandIn):
        def __init__(self, x: Any = None) -> None:
            super().__init__(next(numbers) if x is None and not _called_by_tensorflow() else x)

    random.seed(0)
    np.random.seed(0)
    # TensorFlow and Keras take seeds from Python's stream, and not equally often in every version.
    aside, randint = random.Random(0).randint, random.randint
    vars(random).update(
        seed=never_unseeded(random.seed, "a"),
        randint=lambda a, b: (aside if _called_by_tensorflow() else randint)(a, b),
        Random=Random,
    )
    vars(np.random).update(seed=never_unseeded(np.random.seed, "seed"), RandomState=RandomState)
    if hasattr(np.random, "default_rng"):
        vars(np.random).update(default_rng=never_unseeded(np.random.default_rng, "seed"))


def _stop_the_clock(folder: str) -> None:
    """For the program's own files, each look at the clock moves it on by one second."""
    ticks = itertools.count(_EPOCH)

    def asked_by_program() -> bool:
        file = sys._getframe(2).f_code.co_filename
        return is_program(file, folder) and not _is_support(file)

    def ticking(real: Callable[[], float]) -> Callable[[], float]:
        return lambda: float(next(ticks)) if asked_by_program() else real()

    for name in ("time", "perf_counter", "process_time", "monotonic", "clock"):
        if hasattr(time, name):
            setattr(time, name, ticking(getattr(time, name)))
    strftime = time.strftime

    def formatted(pattern: str, *when: Any) -> str:
        return strftime(pattern, *(when or ([time.gmtime(next(ticks))] if asked_by_program() else [])))

    class Datetime(datetime.datetime, metaclass=_StandIn):
        @classmethod
        def now(cls, tz: Any = None) -> Any:
            return cls.fromtimestamp(next(ticks) if asked_by_program() else time.time(), tz)

    vars(time).update(strftime=formatted)
    vars(datetime).update(datetime=Datetime)


def _called_by_tensorflow() -> bool:
    return sys._getframe(2).f_globals.get("__name__", "").startswith(("tensorflow", "keras", "tf_keras", "tempfile"))


class _StandIn(type):
    """For a subclass that replaces its base: it takes the base's name, and instances of the base pass for its own."""

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        super().__init__(name, bases, namespace)
        if namespace["__module__"] == __name__:
            cls.__name__ = cls.__qualname__ = bases[0].__name__
            cls.__module__, cls._real = bases[0].__module__, bases[0]
            copyreg.pickle(cls._real, cls._reduce)

    def _reduce(cls, value: Any) -> Any:
        """Pickle finds classes by name, and the base's name now leads here."""
        maker, *rest = value.__reduce__()
        return (cls if maker is cls._real else maker, *rest)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls._real) if "_real" in vars(cls) else super().__instancecheck__(value)
