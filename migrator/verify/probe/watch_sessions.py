"""Records variables after each `Session.run` that may have changed them."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf
from tensorflow.python.client import session as session_module
from tensorflow.python.framework import ops as graph_module

from .draws import Draws
from .graphs import Run
from .recorder import Recorder, Tracked

_OF_ESTIMATORS = ("eval_step", "signal_early_stopping/STOP")  # Native code keeps these in Python.


def install(recorder: Recorder, draws: Draws, counts_leftovers: bool) -> None:
    real_run = session_module.BaseSession._do_run
    watchers: weakref.WeakKeyDictionary[Any, _GraphWatcher] = weakref.WeakKeyDictionary()
    reading = threading.local()

    def do_run(session: Any, handle: Any, targets: Any, fetches: Any, feeds: Any, *rest: Any) -> Any:
        if getattr(reading, "active", False):
            return real_run(session, handle, targets, fetches, feeds, *rest)
        recorder.used_session = True
        if session.graph not in watchers:
            watchers[session.graph] = _GraphWatcher(recorder, draws, len(recorder.tracked), counts_leftovers)
        watcher = watchers[session.graph]
        run = watcher.run_of(targets, fetches, feeds)
        with own_runs():
            watcher.take_up_leftovers(session, run)
        with watcher.drawing(session, run):
            results = real_run(session, handle, targets, fetches, feeds, *rest)
        if run.writes:
            with own_runs():
                watcher.record(session, run)
        return results

    @contextlib.contextmanager
    def own_runs() -> Iterator[None]:
        reading.active = True
        try:
            yield
        finally:
            reading.active = False

    def reset() -> None:
        """Native code has drawn the initial values of a graph that is dropped before any run."""
        graph = defaults._global_default_graph
        if graph is not None and graph not in watchers:
            for variable in graph.get_collection(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES):
                for site in _initial_draws(variable):
                    draws.skip(site)
        real_reset()

    defaults = graph_module._default_graph_stack
    real_reset, defaults.reset = defaults.reset, reset
    session_module.BaseSession._do_run = do_run


class _GraphWatcher:
    """Follows the variables of one graph through all its sessions.

    A program that builds one model after another, each with a session, initializes the earlier models again in each
    new session. Those values are *leftovers*. A port need not make them, so they count only once a run uses one.
    For a port that does make them, `counts_leftovers` counts all.
    """

    def __init__(self, recorder: Recorder, draws: Draws, ordinal: int, counts_leftovers: bool) -> None:
        self._counts_leftovers = counts_leftovers
        self._recorder, self._draws, self._ordinal = recorder, draws, ordinal
        self._runs: dict[Any, Run] = {}
        self._touched: dict[Run, list[Any]] = {}
        self._tracked: dict[str, Tracked] = {}
        self._sessions: weakref.WeakKeyDictionary[Any, _Held] = weakref.WeakKeyDictionary()

    def run_of(self, targets: Any, fetches: Any, feeds: Any) -> Run:
        fed = frozenset((key.deref() if hasattr(key, "deref") else key).name for key in feeds)
        ops = (*targets, *(tensor.op for tensor in fetches if tensor.name not in fed))
        if (ops, fed) not in self._runs:
            self._runs[ops, fed] = Run(ops, fed)
        return self._runs[ops, fed]

    @contextlib.contextmanager
    def drawing(self, session: Any, run: Run) -> Iterator[None]:
        """Native code draws a first value where it makes the variable, so before any variable starts again."""
        started = [variable for variable in self._variables(session, run) if _initializer(variable) in run.ops]
        again = [variable for variable in started if variable.op.name in self._tracked]
        if not 0 < len(again) < len(started):
            again = []
        held = self._sessions.setdefault(session, _Held())
        leftovers = {one.op: one for one in again if one.op not in held.recorded and not self._counts_leftovers}
        self._recorder.had_leftovers |= bool(leftovers)
        held.leftovers.update(leftovers)
        late = set().union(*map(_initial_draws, again))
        uncounted = set().union(*map(_initial_draws, leftovers.values()))
        with self._draws.call(sorted(run.sites, key=late.__contains__), uncounted):
            yield

    def take_up_leftovers(self, session: Any, run: Run) -> None:
        """Count the session's leftovers, if `run` uses one for more than to save it."""
        held = self._sessions.get(session)
        if not held or not held.leftovers or any(op.type == "SaveV2" for op in run.ops):
            return
        if any(op in run.ops and _initializer(variable) not in run.ops for op, variable in held.leftovers.items()):
            variables, held.leftovers = list(held.leftovers.values()), {}
            for site in sorted(set().union(*map(_initial_draws, variables))):
                self._draws.skip(site)
            self._observe(session, variables, run)

    def record(self, session: Any, run: Run) -> None:
        leftovers = self._sessions[session].leftovers
        self._observe(session, [one for one in self._variables(session, run) if one.op not in leftovers], run)

    def _variables(self, session: Any, run: Run) -> list[Any]:
        if run not in self._touched:
            keys = tf.compat.v1.GraphKeys
            collections = (keys.GLOBAL_VARIABLES, keys.LOCAL_VARIABLES, keys.TRAINABLE_VARIABLES)
            known = {variable.op: variable for key in collections for variable in session.graph.get_collection(key)}
            touched = [op for op in known if op in run.ops and op.name not in _OF_ESTIMATORS]
            self._touched[run] = [known[op] for op in touched]
        return self._touched[run]

    def _observe(self, session: Any, variables: list[Any], run: Run) -> None:
        values = []
        for variable, value in _read(session, variables):
            name = variable.op.name
            if name not in self._tracked:
                order = (self._ordinal, variable.op._id)
                self._tracked[name] = self._recorder.track(name, variable.trainable, order)
                # Native code draws an initial value even for a variable that is then restored.
                for site in _initial_draws(variable).difference(run.sites):
                    self._draws.skip(site)
            self._sessions[session].recorded.add(variable.op)
            values.append((self._tracked[name], value))
        self._recorder.observe(values)


@dataclass
class _Held:
    """The variables that have a value in one session, by their ops."""

    recorded: set[Any] = field(default_factory=set)
    leftovers: dict[Any, Any] = field(default_factory=dict)


def _initializer(variable: Any) -> Any:
    return getattr(variable.initializer, "op", variable.initializer)


def _initial_draws(variable: Any) -> set[int]:
    return set(Run([_initializer(variable)]).sites)


def _read(session: Any, variables: list[Any]) -> list[tuple[Any, Any]]:
    """Each initialized variable with its value. Adds no op, since the graph may be finalized."""
    try:
        return list(zip(variables, session.run(variables)))
    except tf.errors.OpError:
        half = len(variables) // 2
        return _read(session, variables[:half]) + _read(session, variables[half:]) if half else []
