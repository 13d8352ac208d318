"""Creating variables once, in code that runs again for every trace."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf


class _Running(threading.local):
    """What this thread is in the middle of."""

    replay: Any = None  # the pass over a record that is under way
    step: dict[str, Any] | None = None  # holds what lasts only until the step returns


_running = _Running()


@contextlib.contextmanager
def running(**state: Any) -> Iterator[None]:
    """Change this thread's state for the length of a block."""
    before = {key: getattr(_running, key) for key in state}
    vars(_running).update(state)
    try:
        yield
    finally:
        vars(_running).update(before)


def step_state() -> dict[str, Any] | None:
    return _running.step


class Record:
    """What `once` gave, in order, when a piece of code first ran."""

    def __init__(self) -> None:
        self.results: list[tuple[Any, Exception | None]] = []
        self.parts: dict[Hashable, Record] = {}
        self.complete = False


class _Replay:
    """One pass over a record."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.position = 0
        self.visits: dict[Hashable, int] = {}


@contextlib.contextmanager
def replaying(record: Record | None) -> Iterator[None]:
    """Fill the record, or if that is done, answer `once` from it."""
    if record and not record.complete:
        record.results.clear()  # left by a call that failed
    with running(replay=_Replay(record) if record else None):
        yield
    if record:
        record.complete = True


def creates_variables(method: Callable[..., Any]) -> Callable[..., Any]:
    """Make a method create its variables on its first call, and get the same ones back on later calls."""
    key = f"{method.__module__}.{method.__qualname__}"

    @functools.wraps(method)
    def replayed(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        record = vars(self).setdefault("_records", {}).setdefault(key, Record())
        with replaying(record), running(step={} if _running.step is None else _running.step):
            return method(self, *args, **kwargs)

    return replayed


@functools.cache
def variable_class() -> type:
    """The class behind `tf.Variable`, which has no public name. Another thread is sure to be outside any trace."""
    with ThreadPoolExecutor() as pool:
        return type(pool.submit(tf.Variable, 0, name="tf_support").result())


def outside_trace(make: Callable[[], Any]) -> Any:
    """Call `make` eagerly, unseen by tapes and records."""
    # If `tf.function` saw a new variable, it would put off its initial value and trace a second time.
    unseen = tf.variable_creator_scope(lambda _, **options: variable_class()(**options))
    with running(replay=None), tf.init_scope(), unseen:
        return make()


def once(make: Callable[[], Any]) -> Any:
    """`make()` on the first call of the enclosing `creates_variables` method, and that result on later calls."""
    replay = _running.replay
    if replay is None:
        return outside_trace(make)
    results = replay.record.results
    if replay.position == len(results):
        if replay.record.complete:
            raise RuntimeError(
                "this call creates more variables or other state than the method's first call did; "
                "put code that only some calls run under `with own_record(label):`"
            )
        try:
            results.append((outside_trace(make), None))
        except Exception as failure:  # callers catch "already exists", and must take the same path next time
            results.append((None, failure))
    result, error = results[replay.position]
    replay.position += 1
    if error:
        raise error
    return result


def frozen(compute: Callable[[], Any]) -> Any:
    """A host value as it was on the method's first call."""
    return _snapshot(once(lambda: _snapshot(compute())))


def _snapshot(value: Any) -> Any:
    """Copy arrays, plain containers and iterators, since the caller may change them in place."""
    if isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools"):
        return copy.copy(itertools.tee(value, 1)[0])
    if type(value) in (list, tuple):
        return type(value)(map(_snapshot, value))
    if type(value) is dict:
        return {key: _snapshot(item) for key, item in value.items()}
    return value.copy() if isinstance(value, np.ndarray) else value


def first_call() -> bool:
    """False while a method is being repeated, so that its prints and other host work can be skipped."""
    return _running.replay is None or not _running.replay.record.complete


def part_record(label: Hashable) -> Record | None:
    """The record of this visit to a labelled piece of code. It takes no position in the enclosing record."""
    replay = _running.replay
    if replay is None:
        return None
    place = (label, replay.position)
    replay.visits[place] = replay.visits.get(place, 0) + 1
    return replay.record.parts.setdefault((place, replay.visits[place]), Record())


def own_record(label: Hashable) -> contextlib.AbstractContextManager[None]:
    """Record a block apart, so that a call which skips it still finds the variables that come after it."""
    return replaying(part_record(label))
