"""Records variables after each `Session.run` that may have changed them."""

from __future__ import annotations

import threading
import weakref
from typing import Any

import tensorflow as tf
from tensorflow.python.client import session as session_module
from tensorflow.python.framework import ops as graph_module

from .draws import Draws
from .graphs import Run
from .recorder import Recorder, Tracked

_OF_ESTIMATORS = ("eval_step", "signal_early_stopping/STOP")  # Native code keeps these in Python.


def install(recorder: Recorder, draws: Draws) -> None:
    real_run = session_module.BaseSession._do_run
    watchers: weakref.WeakKeyDictionary[Any, _GraphWatcher] = weakref.WeakKeyDictionary()
    reading = threading.local()

    def do_run(session: Any, handle: Any, targets: Any, fetches: Any, feeds: Any, *rest: Any) -> Any:
        if getattr(reading, "active", False):
            return real_run(session, handle, targets, fetches, feeds, *rest)
        recorder.used_session = True
        if session.graph not in watchers:
            watchers[session.graph] = _GraphWatcher(recorder, draws, len(recorder.tracked))
        watcher = watchers[session.graph]
        run = watcher.run_of(targets, fetches, feeds)
        with draws.call(run.sites):
            results = real_run(session, handle, targets, fetches, feeds, *rest)
        if run.writes:
            reading.active = True
            try:
                watcher.record(session, run)
            finally:
                reading.active = False
        return results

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
    def __init__(self, recorder: Recorder, draws: Draws, ordinal: int) -> None:
        self._recorder, self._draws, self._ordinal = recorder, draws, ordinal
        self._runs: dict[Any, Run] = {}
        self._touched: dict[Run, list[Any]] = {}
        self._tracked: dict[str, Tracked] = {}

    def run_of(self, targets: Any, fetches: Any, feeds: Any) -> Run:
        fed = frozenset((key.deref() if hasattr(key, "deref") else key).name for key in feeds)
        ops = (*targets, *(tensor.op for tensor in fetches if tensor.name not in fed))
        if (ops, fed) not in self._runs:
            self._runs[ops, fed] = Run(ops, fed)
        return self._runs[ops, fed]

    def record(self, session: Any, run: Run) -> None:
        if run not in self._touched:
            ops, keys = set(run.ops), tf.compat.v1.GraphKeys
            collections = (keys.GLOBAL_VARIABLES, keys.LOCAL_VARIABLES, keys.TRAINABLE_VARIABLES)
            known = {variable.op: variable for key in collections for variable in session.graph.get_collection(key)}
            ops -= {op for op in known if op.name in _OF_ESTIMATORS}
            self._touched[run] = [variable for op, variable in known.items() if op in ops]
        values = []
        for variable, value in _read(session, self._touched[run]):
            name = variable.op.name
            if name not in self._tracked:
                order = (self._ordinal, variable.op._id)
                self._tracked[name] = self._recorder.track(name, variable.trainable, order)
                # Native code draws an initial value even for a variable that is then restored.
                for site in _initial_draws(variable).difference(run.sites):
                    self._draws.skip(site)
            values.append((self._tracked[name], value))
        self._recorder.observe(values)


def _initial_draws(variable: Any) -> set[int]:
    return set(Run([getattr(variable.initializer, "op", variable.initializer)]).sites)


def _read(session: Any, variables: list[Any]) -> list[tuple[Any, Any]]:
    """Each initialized variable with its value. Adds no op, since the graph may be finalized."""
    try:
        return list(zip(variables, session.run(variables)))
    except tf.errors.OpError:
        half = len(variables) // 2
        return _read(session, variables[:half]) + _read(session, variables[half:]) if half else []
