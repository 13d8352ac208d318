"""What the first calls of builders leave: handles, and what each depends on. None of it is ever run."""

from __future__ import annotations

import contextlib
import contextvars
import copy
import functools
import random
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from migrator.support.collections import trainable_variables
from migrator.support.creation import T
from migrator.support.general.heap import Snapshot
from migrator.support.general.initial_values import InitialValues
from migrator.support.gradients import _tapes
from migrator.support.hints import Nest
from migrator.support.nests import map_nest
from migrator.support.replay import Record, _running, once, replaying, running, step_state
from migrator.support.store import VariableStore, current_store

tracing_lock = threading.RLock()  # A repeat changes the program's objects for a while.


@functools.cache
def _handle_class(kind: type) -> type:
    by_identity = {"__hash__": lambda self: id(self), "__eq__": lambda self, other: self is other}
    return type("Tensor", (kind,), {**by_identity, "__ne__": lambda self, other: self is not other})


@contextlib.contextmanager
def compared_by_identity() -> Iterator[None]:
    """Builders use tensors as keys, and compare them with `==`."""
    before, tf.Tensor._USE_EQUALITY = tf.Tensor._USE_EQUALITY, False
    try:
        yield
    finally:
        tf.Tensor._USE_EQUALITY = before


class SymbolicTape:
    """Takes a tape's place in a trace, where gradients can be read off the operations."""

    def __init__(self) -> None:
        self.sources: list[tf.Tensor] = []  # of gradients, but for variables
        self.is_used = False

    def __enter__(self) -> None:
        """Does nothing: a trace records itself."""

    def __exit__(self, *error: object) -> None:
        """Does nothing."""

    def watch(self, tensor: tf.Tensor) -> None:
        """Does nothing: every tensor of a trace can be a source."""

    def stop_recording(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def gradient(self, target: Nest, sources: list, output_gradients: Nest = None) -> list:
        self.is_used = True
        self.sources += [one for one in sources if not isinstance(one, tf.Variable)]
        weights = None if output_gradients is None else tf.nest.flatten(output_gradients)
        targets, here = list(map(tf.convert_to_tensor, tf.nest.flatten(target))), tf.constant(True).graph
        is_outer = tf.is_symbolic_tensor(targets[0]) and targets[0].graph is not here  # as when a branch minimizes it
        with targets[0].graph.as_default() if is_outer else contextlib.nullcontext():
            # The gradient may use no tensor of the builder that made its target, which must still be repeated.
            return tf.gradients([tf.identity(one, "target") for one in targets], sources, weights)


class _Collections(dict):
    """Notes which collections a builder reads."""

    def __init__(self) -> None:
        self.read: set[str] = set()

    def get(self, key: str, default: Any = None) -> Any:
        self.read.add(key)
        return super().get(key, default)


class BuilderCall:
    """One call of a builder, with all that is needed to repeat it."""

    def __init__(self, function: Callable, args: tuple, kwargs: dict[str, object]) -> None:
        self.snapshot = Snapshot((function, args, kwargs))
        self.record, self.context, self.store = Record(), contextvars.copy_context(), current_store()
        self.scopes = copy.copy(self.store.scope), self.store.name_scope
        self.draws = random.getstate(), np.random.get_state()
        self.operations: list[tf.Operation] = []
        self.handles: dict[Hashable, tf.Tensor] = {}  # by where the call left them
        self.collected_from: list[BuilderCall] = []
        self._kept: list[Snapshot] = []

    def keep(self, value: T) -> T:
        """A repeat gets this host value again, and must find it as it is now."""
        if type(value) is not np.ndarray and not np.isscalar(value):
            self._kept.append(Snapshot((value,), self.snapshot.names))
        return value

    def repeat(self, tensor_for: Callable[[tf.Tensor], tf.Tensor]) -> dict[Hashable, tf.Tensor]:
        """Gives the tensors that the builder made this time, by where it left them."""
        store = self.store
        present = store.scope, store.name_scope, random.getstate(), np.random.get_state()
        self._enter(copy.copy(self.scopes[0]), self.scopes[1], *self.draws)
        try:
            with contextlib.ExitStack() as stack, store.as_default(), replaying(self.record):
                for later in reversed(self._kept):  # Where they overlap, the earliest state counts.
                    stack.enter_context(later.restored(lambda tensor: tensor))
                function, args, kwargs = roots = stack.enter_context(self.snapshot.restored(tensor_for))
                result = self.context.copy().run(function, *args, **kwargs)
                if _running.replay.position != len(self.record.results):
                    raise RuntimeError(f"called again, the builder {function.__name__} did less than the first time")
                return self.snapshot.tensors(result, roots)
        finally:
            self._enter(*present)

    def _enter(self, scope: Any, name_scope: str, python_draws: Any, numpy_draws: Any) -> None:
        self.store.scope, self.store.name_scope = scope, name_scope
        random.setstate(python_draws)
        np.random.set_state(numpy_draws)


class Effect:
    """Something that acts when it runs. Its `result` stands for it, and depends on all of its `operations`."""

    is_opaque = True
    result: Nest
    token: tf.Tensor
    is_nested = False  # in another effect

    def __init__(self) -> None:
        self.record = Record()


def effect_result(value: Nest, token: Callable[[], tf.Tensor]) -> Nest:
    """What an effect gave, as new tensors. A token stands for one that gave none."""

    def copied(part: object) -> object:
        if isinstance(part, tf.Tensor):
            return tf.raw_ops.Identity(input=part)
        return token() if isinstance(part, tf.Operation) else part

    read = map_nest(lambda one: tf.identity(one) if isinstance(one, tf.Variable) else one, value)
    return token() if value is None else tf.nest.map_structure(copied, read, expand_composites=True)


class Description:
    """The shapes, types and dependencies of what the builders of one store have made."""

    is_opaque = True
    all: weakref.WeakKeyDictionary[Description, None] = weakref.WeakKeyDictionary()
    on_new_variables: list[Callable[[], object]] = []

    def __init__(self, store: VariableStore) -> None:
        tf.constant(0)  # Started from within a trace, TensorFlow would not move ops off a device that is missing.
        self.store, self.tape, self.graph = store, SymbolicTape(), tf.__internal__.FuncGraph("description")
        self.graph.description, self.graph.unique_name = self, self._unique_name
        self.calls: dict[BuilderCall, int] = {}  # numbered
        self.call_of: dict[tf.Operation, BuilderCall] = {}
        self.effect_of: dict[tf.Operation, Effect] = {}
        self.valueless: set[tf.Operation] = set()
        # These go by the identity of a handle.
        self.inputs: set[int] = set()
        self.effect_results: set[int] = set()
        self.kept_by: dict[int, BuilderCall] = {}  # the first call that left it somewhere
        self.collections, self._collectors = _Collections(), dict[str, list[BuilderCall]]()
        self.after_step: list[Callable[[], None]] = []
        self.has_lookups = False  # of tensors by name, within builders
        self._depth = 0  # of effects within effects
        self.start_values({})
        Description.all[self] = None

    def start_values(self, inputs: dict[tf.Tensor, tf.Tensor]) -> None:
        """From now on, initial values are drawn anew, and computed from these inputs."""
        self.graph.value_of = InitialValues(self.graph, inputs).value_of

    @staticmethod
    def postpone(action: Callable[[], Nest], name: str | None = None) -> Nest:
        """In a builder, `action` acts only for the steps that ask for its result."""
        builders = (step_state() or {}).get("builders")
        if builders is None or _running.replay is None:  # An initializer, say, which acts when it is called.
            return action()
        return builders.effect(once(Effect), action, name)

    def input(self, described: list[tf.Tensor], make: Callable[[], tf.Tensor]) -> tf.Tensor:
        described[:] = [make()]
        self.inputs.add(id(described[0]))
        return described[0]

    def after(self, described: list[tf.Tensor], tensors: list[tf.Tensor] | None) -> contextlib.AbstractContextManager:
        described[:], here = tensors or [], tf.constant(True).graph
        local = [one if getattr(one, "graph", None) is here else tf.identity(one) for one in described]
        return tf.control_dependencies(None if tensors is None else local)

    def named(self, handle: tf.Tensor) -> tf.Tensor:
        self.has_lookups = True
        return handle

    def effect(self, effect: Effect, action: Callable[[], Nest], name: str | None) -> Nest:
        start, effect.is_nested = tf.constant(True), self._depth > 0
        first = len(start.graph.get_operations()) - 1
        self._depth += 1
        try:
            with replaying(effect.record):
                value = action()
        finally:
            self._depth -= 1
        with tf.control_dependencies(
            [one for one in start.graph.get_operations()[first:] if one not in self.effect_of]
        ):
            effect.token = tf.identity(start, name)
        with tf.control_dependencies([effect.token]):
            effect.result = effect_result(value, lambda: effect.token)
        for operation in start.graph.get_operations()[first:]:
            self.effect_of.setdefault(operation, effect)
        self.valueless.add(effect.token.op)
        self.effect_results.update(map(id, tf.nest.flatten(effect.result, expand_composites=True)))
        return effect.result

    def _unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """Handles have the names that TensorFlow 1 gave."""
        prefix = "" if self.graph.get_name_scope() else self.store.name_scope
        return tf.Graph.unique_name(self.graph, prefix + name, mark_as_used)

    def describe(self, function: Callable, args: tuple, kwargs: dict[str, object]) -> Any:
        """Trace the first call of a builder."""
        call, first, variables = BuilderCall(function, args, kwargs), len(self.operations()), len(self.store.created)
        sizes = {key: len(items) for key, items in self.collections.items()}
        self.collections.read, result = set(), None
        step = {"builders": self, "collections": self.collections, "keep": call.keep}
        try:
            with self.graph.as_default(), building(step, self.tape), replaying(call.record):
                result = function(*args, **kwargs)
            return result
        finally:
            call.snapshot.keep_flags()  # The first one that the builder read may have parsed them.
            call.operations = self.operations()[first:]
            self._note(call, call.snapshot.tensors(result, (function, args, kwargs)), sizes)
            for notify in Description.on_new_variables if len(self.store.created) > variables else ():
                notify()

    def operations(self) -> list[tf.Operation]:
        return self.graph.get_operations()

    def _note(self, call: BuilderCall, left: dict[Hashable, tf.Tensor], sizes: dict[str, int]) -> None:
        for operation in call.operations:
            self.call_of[operation] = call
            for tensor in operation.outputs:
                tensor.__class__ = _handle_class(tensor.__class__)
        own = (one for one in left.items() if description_of(one[1]) is self)
        call.handles = {path: handle for path, handle in own if id(handle) not in self.kept_by}
        self.kept_by.update(dict.fromkeys(map(id, call.handles.values()), call))
        call.collected_from = [one for key in self.collections.read for one in self._collectors.get(key, ())]
        for key in (key for key, items in self.collections.items() if len(items) > sizes.get(key, 0)):
            self._collectors.setdefault(key, []).append(call)
        if call.operations or call.handles or any(call in calls[-1:] for calls in self._collectors.values()):
            self.calls[call] = len(self.calls)


def description_of(value: Any) -> Description | None:
    """None for anything but a handle."""
    return getattr(value.graph, "description", None) if tf.is_symbolic_tensor(value) else None


def current_description() -> Description:
    store = current_store()
    return vars(store).get("description") or vars(store).setdefault("description", Description(store))


def _as_it_is(function: Callable[[tf.Tensor], Nest]) -> Callable[[tf.Tensor], Nest]:
    """A function that is called later, such as a regularizer, must see the objects that it reads as they are now."""
    snapshot = Snapshot((function,))

    def call(value: tf.Tensor) -> Nest:
        builders = (step_state() or {}).get("builders")
        with snapshot.restored(getattr(builders, "tensor_for", lambda handle: handle)):
            return function(value)

    return call


@contextlib.contextmanager
def building(step: dict[str, Any], tape: Any) -> Iterator[None]:
    """What builders run under, on their first call and on later ones."""
    tape.watched_variables = trainable_variables  # An optimizer lists all of them, whichever builders are repeated.
    _tapes.open += (tape,)
    try:
        hooks = {"postpone": Description.postpone, "depending_on": depending_on, "as_it_is": _as_it_is}
        with running(step=step | hooks if "builders" in step else step), compared_by_identity():
            yield
    finally:
        _tapes.open = _tapes.open[:-1]


@contextlib.contextmanager
def depending_on(control_inputs: Nest) -> Iterator[None]:
    """A step that needs anything from this block runs these effects first. None drops those of outer blocks."""
    builders = (step_state() or {}).get("builders")
    if builders is None or _running.replay is None:
        yield
        return
    parts = (one.outputs[0] if isinstance(one, tf.Operation) else one for one in flat_parts(control_inputs))
    tensors = [one for one in parts if isinstance(one, tf.Tensor)]
    with builders.after(once(list), None if control_inputs is None else tensors):
        yield


def flat_parts(nest: Nest) -> list:
    listed = map_nest(lambda one: list(one) if isinstance(one, (Iterator, set, type({}.values()))) else one, nest)
    whole = (one for one in tf.nest.flatten(listed) if not isinstance(one, tf.Variable))
    return tf.nest.flatten(list(whole), expand_composites=True)
