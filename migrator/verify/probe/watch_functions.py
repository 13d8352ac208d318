"""Records TensorFlow 2 variables after each update.

An update is one outermost call of a `tf.function`. Eager writes have no such frame, so they count as one update until
a function is called or a variable is written for the second time.
"""

from __future__ import annotations

import contextlib
import inspect
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager.polymorphic_function import concrete_function, polymorphic_function
from tensorflow.python.ops import resource_variable_ops

from .draws import Draws
from .graphs import WRITES, Run
from .recorder import Recorder, Tracked


def install(recorder: Recorder, draws: Draws) -> None:
    watcher = _Watcher(recorder)
    recorder.before_end = watcher.record
    runs: weakref.WeakKeyDictionary[Any, Run] = weakref.WeakKeyDictionary()
    real_init = resource_variable_ops.BaseResourceVariable.__init__
    real_execute = pywrap_tfe.TFE_Py_FastPathExecute
    real_call = polymorphic_function.Function.__call__
    real_call_flat = concrete_function.ConcreteFunction._call_flat

    def init(variable: Any, *args: Any, **kwargs: Any) -> None:
        real_init(variable, *args, **kwargs)
        watcher.created(variable)

    def execute(context: Any, op_type: str, *args: Any) -> Any:
        if not WRITES.match(op_type):
            return real_execute(context, op_type, *args)
        with watcher.writing(id(args[1])):
            return real_execute(context, op_type, *args)

    def call(function: Any, *args: Any, **kwargs: Any) -> Any:
        if not (tf.executing_eagerly() and tf.config.functions_run_eagerly()):
            return real_call(function, *args, **kwargs)
        if function.input_signature:
            args, kwargs = _converted(function, args, kwargs)
        with watcher.frame(writes=False):
            return real_call(function, *args, **kwargs)

    def call_flat(function: Any, *args: Any, **kwargs: Any) -> Any:
        if not tf.executing_eagerly():
            return real_call_flat(function, *args, **kwargs)
        graph = function.graph
        if graph not in runs:
            runs[graph] = Run([*(tensor.op for tensor in graph.outputs), *graph.control_outputs])
        with watcher.frame(runs[graph].writes), draws.call(runs[graph].sites):
            return real_call_flat(function, *args, **kwargs)

    resource_variable_ops.BaseResourceVariable.__init__ = init
    pywrap_tfe.TFE_Py_FastPathExecute = execute
    polymorphic_function.Function.__call__ = call
    concrete_function.ConcreteFunction._call_flat = call_flat


def _converted(function: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """Convert arguments as the signature says. TensorFlow skips that when functions run eagerly."""
    bound = inspect.signature(function.python_function).bind(*args, **kwargs)
    bound.apply_defaults()
    for name, spec in zip(bound.arguments, function.input_signature):
        if isinstance(spec, tf.TensorSpec):
            bound.arguments[name] = tf.convert_to_tensor(bound.arguments[name], spec.dtype)
    return bound.args, bound.kwargs


class _Calls(threading.local):
    """A thread that waits for a queue stays inside its step while others take theirs."""

    depth = 0


class _Watcher:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._variables: dict[int, Any] = {}  # By the identity of the handle, in creation order.
        self._created: dict[int, Any] = {}  # First values that the recorder does not have yet.
        self._tracked: dict[int, Tracked] = {}
        self._written: set[int] = set()
        self._calls = _Calls()

    def created(self, variable: Any) -> None:
        handle = variable._handle
        if hasattr(handle, "numpy") and id(handle) not in self._variables:
            self._variables[id(handle)] = variable
            self._created[id(handle)] = _read(variable)

    @contextlib.contextmanager
    def writing(self, key: int) -> Iterator[None]:
        if key in self._written and not self._calls.depth:
            self.record(provisional=True)
        is_first = self._created.get(key, 0) is None  # Inside a trace, a variable is made empty and then assigned.
        if not is_first:
            self._written.add(key)
        yield
        if is_first:
            self._created[key] = _read(self._variables[key])

    @contextlib.contextmanager
    def frame(self, writes: bool) -> Iterator[None]:
        if not self._calls.depth and self._written:
            self.record(provisional=True)
        self._calls.depth += 1
        try:
            yield
        finally:
            self._calls.depth -= 1
        if writes:
            self._written.update(self._variables)
        if not self._calls.depth and self._written:
            self.record()

    def record(self, provisional: bool = False) -> None:
        """`provisional` marks values that may lie in the middle of what was one update in TensorFlow 1."""
        self._written = set()
        created, self._created = self._created, {}
        for key in created:  # Named only now: a subclass may not know its name while it is being made.
            variable = self._variables[key]
            name = variable.name.rpartition(":")[0] or variable.name
            self._tracked[key] = self._recorder.track(name, variable.trainable, (len(self._recorder.tracked), 0))
        self._recorder.observe([(self._tracked[key], value) for key, value in created.items()], provisional=True)
        # All are read, since an optimizer's op also writes its slots.
        self._recorder.observe(
            [(self._tracked[key], _read(value)) for key, value in self._variables.items()], provisional
        )


def _read(variable: Any) -> Any:
    """The variable's value, or None while it has none."""
    with contextlib.suppress(tf.errors.OpError, ValueError), tf.init_scope():
        if tf.raw_ops.VarIsInitializedOp(resource=variable._handle):
            return tf.raw_ops.ReadVariableOp(resource=variable._handle, dtype=variable._dtype).numpy()
    return None
