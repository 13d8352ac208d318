"""Creating variables once, in code that runs again for every trace."""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import itertools
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from migrator.support.creation import T, unseen_by_traces
from migrator.support.ownership import holds_state, own


class _Running(threading.local):
    """What this thread is in the middle of."""

    replay: Any = None  # the pass over a record that is under way
    constructing: tf.Module | None = None  # the module whose `__init__` is under way
    step: dict[str, Any] | None = None  # holds what lasts only until the step returns


_running = _Running()


@contextlib.contextmanager
def running(**state: object) -> Iterator[None]:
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

    def __init__(self, owner: object = None, path: str = "") -> None:
        self.owner, self.path = owner, path  # the module that owns the variables among the results, and under what key
        self.results: list[tuple[Any, Exception | None]] = []
        self.parts: dict[Hashable, Record] = {}
        self.complete = False


class _Replay:
    """One pass over a record."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.position = 0
        self.visits: dict[Hashable, int] = {}


def _place() -> tuple[object, str]:
    """The module that owns what is made now, and a key that is the same in every run of the program."""
    replay = _running.replay
    if replay is None:
        return _running.constructing, "init"
    return replay.record.owner, f"{replay.record.path}/{replay.position}"


@contextlib.contextmanager
def replaying(record: Record | None) -> Iterator[None]:
    """Fill the record, or if that is done, answer `once` from it."""
    if record and record.owner is None:
        record.owner, record.path = _place()
    try:
        with running(replay=_Replay(record) if record else None):
            yield
    except BaseException:
        if record and not record.complete:
            record.results.clear()
        raise
    if record:
        record.complete = True


def creates_variables(method: Callable[..., T]) -> Callable[..., T]:
    """Make a method create its variables on its first call, and get the same ones back later. `self` owns them."""
    key = f"{method.__module__}.{method.__qualname__}"

    @tf.autograph.experimental.do_not_convert  # TensorFlow 1 code has no Python branch on a tensor.
    @functools.wraps(method)
    def replayed(self: object, /, *args: object, **kwargs: object) -> T:
        records = vars(self).setdefault("_records", {})
        if key not in records:
            records[key] = Record(self, method.__name__)
        with replaying(records[key]), running(step={} if _running.step is None else _running.step):
            return method(self, *args, **kwargs)

    return replayed


def outside_trace(make: Callable[[], T]) -> T:
    """Call `make` eagerly, unseen by tapes and records."""

    def create(_: object, **options: object) -> tf.Variable:
        # Where a new tensor lands shows which `tf.device` is in force.
        return unseen_by_traces(lambda: tf.Variable(**options), beside=tf.identity(0.0))

    with running(replay=None, constructing=None), tf.init_scope(), tf.variable_creator_scope(create):
        return make()


def _made_for_owner(make: Callable[[], T]) -> T:
    made, (owner, key) = outside_trace(make), _place()
    if isinstance(made, Record):
        made.owner, made.path = owner, key
    elif isinstance(owner, tf.Module) and holds_state(made):
        own(owner, key, made)
    return made


def once(make: Callable[[], T]) -> T:
    """`make()` on the first call of the enclosing `creates_variables` method, and that result on later calls."""
    replay = _running.replay
    if replay is None:
        return _made_for_owner(make)
    results = replay.record.results
    if replay.position == len(results):
        if replay.record.complete:
            raise RuntimeError(
                "this call creates more variables or other state than the method's first call did; "
                "put code that only some calls run under `with own_record(label):`"
            )
        try:
            results.append((_made_for_owner(make), None))
        except Exception as failure:  # callers catch "already exists", and must take the same path next time
            results.append((None, failure))
    result, error = results[replay.position]
    replay.position += 1
    if error:
        raise error
    return result


def frozen(compute: Callable[[], T]) -> T:
    """A host value as it was on the method's first call."""
    keep = (step_state() or {}).get("keep", lambda value: value)  # The general form also rewinds objects.
    return _snapshot(once(lambda: keep(_snapshot(compute()))))


def _snapshot(value: Any) -> Any:
    """Copy arrays, plain containers and iterators, since the caller may change them in place."""
    if isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools"):
        return copy.copy(itertools.tee(value, 1)[0])
    if type(value) in (list, tuple):
        return type(value)(map(_snapshot, value))
    if type(value) is dict:
        return {key: _snapshot(item) for key, item in value.items()}
    return value.copy() if isinstance(value, (np.ndarray, set, collections.deque, collections.OrderedDict)) else value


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
    owner, key = _place()
    path = f"{key}/{label if isinstance(label, str) else 'update'}{replay.visits[place]}"
    return replay.record.parts.setdefault((place, replay.visits[place]), Record(owner, path))


def own_record(label: Hashable) -> contextlib.AbstractContextManager[None]:
    """Record a block apart, so that a call which skips it still finds the variables that come after it."""
    return replaying(part_record(label))
