"""What only code that release 0.1.0 wrote imports: its steps take a feed and give NumPy values."""

from __future__ import annotations

import copy
import functools
import inspect
import threading
import types
from collections.abc import Callable, Hashable

import numpy as np
import tensorflow as tf

from migrator.support.hints import Nest
from migrator.support.inputs import Input, fed_value, pair_up
from migrator.support.nests import map_nest, settled, to_numpy
from migrator.support.ownership import TraceCache, adopt
from migrator.support.replay import running, step_state


def _gather(nest: Nest, fed: dict[Input | str, Nest], tensors: dict[Input, tf.Tensor]) -> object:
    """Add the inputs that have a value to `tensors`. Calls with an equal result can share a trace."""
    if isinstance(nest, Input):
        if nest not in tensors and (value := fed_value(nest, fed)) is not None:
            tensors[nest] = nest.tensor(value)
        return nest, nest in tensors
    if isinstance(nest, (dict, list, tuple)):
        return tuple([_gather(item, fed, tensors) for item in (nest.items() if isinstance(nest, dict) else nest)])
    return (type(nest), nest) if isinstance(nest, (str, int, float, np.generic)) else id(nest)


def _with_tensors(arguments: Nest, tensors: dict[Input, tf.Tensor]) -> Nest:
    return map_nest(lambda one: tensors.get(one) if isinstance(one, Input) else one, arguments)


def _attribute_path(path: str, owner: object) -> Nest:
    """None if it is not set: a model may make an input only for some of its options."""
    return functools.reduce(lambda value, name: getattr(value, name, None), path.split("."), owner)


class _Variant:
    """One choice of a step's host values, and of the inputs that are fed."""

    def __init__(self, arguments: dict[str, Nest], inputs: list[Input]) -> None:
        self.arguments, self.inputs = arguments, inputs  # This keeps alive the objects that the choice is known by.
        self.results: Nest = None  # with `...` for each tensor
        self.function: Callable[..., list[tf.Tensor]]


class _FedStep:
    """A method under `takes`. Each model gets a bound one of its own."""

    _tracing = threading.RLock()

    def __init__(self, function: Callable, entries: list[Nest], owner: object = None) -> None:
        self._declared, self._entries, self._owner = function, entries, owner
        body = getattr(function, "python_function", function)
        self._body = body if owner is None else types.MethodType(body, owner)
        self._names = list(inspect.signature(self._body).parameters)
        self.__name__, self.__doc__ = body.__name__, body.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _FedStep:
        if instance is None or self._names[:1] != ["self"]:
            return self
        bound = vars(instance).setdefault("_traces", TraceCache())
        if id(self) not in bound:
            bound[id(self)] = type(self)(self._declared, self._entries, instance)
        return bound[id(self)]

    def __deepcopy__(self, memo: dict[int, object]) -> _FedStep:
        return (
            self if self._owner is None else type(self)(self._declared, self._entries, copy.deepcopy(self._owner, memo))
        )

    def described(self) -> tuple[Callable, list[Nest]]:
        """The method, and the inputs of each of its parameters."""
        return self._body, [entry(self._owner) if callable(entry) else entry for entry in self._entries]

    def __call__(self, /, *values: Nest, feed: dict | None = None, **given: Nest) -> Nest:
        if self._names[:1] == ["self"]:
            return self.__get__(values[0])(*values[1:], feed=feed, **given)
        if len(values) > len(self._names):
            raise TypeError(f"{self.__name__}() takes {len(self._names)} values, but got {len(values)}")
        given.update(zip(self._names, values, strict=False))
        fed: dict[Input | str, Nest] = {}
        for described, value in (feed or {}).items():
            pair_up(described, value, fed)
        for name, described in zip(self._names, self.described()[1], strict=False):
            value = given.get(name)
            if described is not None and value is not None:
                pair_up(described, value, fed)
            given[name] = value if described is None else described

        tensors: dict[Input, tf.Tensor] = {}
        key = (*given, _gather(list(given.values()), fed, tensors))
        if {"is_step", "is_build"}.intersection(step_state() or ()):  # part of another step, which wants tensors
            return self._body(**_with_tensors(given, tensors))
        results = self._run(key, given, tensors)
        return to_numpy(results) if tf.executing_eagerly() else results

    def _run(self, key: Hashable, arguments: dict[str, Nest], tensors: dict[Input, tf.Tensor]) -> Nest:
        with running(replay=None, step={"is_step": True}):
            return settled(self._body(**_with_tensors(arguments, tensors)))


class _TracedStep(_FedStep, type(tf.function(lambda: None))):  # type: ignore[misc]
    """It is a `tf.function` of a variant's number and its tensors, and so is exported with its model."""

    def __init__(self, function: Callable, entries: list[Nest], owner: object = None) -> None:
        def trace(number: int, *tensors: tf.Tensor) -> list[tf.Tensor]:
            variant, outputs = list(self._variants.values())[number], []
            results = _FedStep._run(self, None, variant.arguments, dict(zip(variant.inputs, tensors, strict=True)))
            map_nest(lambda one: outputs.append(one) if tf.is_tensor(one) else None, results)
            variant.results = map_nest(lambda one: ... if tf.is_tensor(one) else one, results)
            return outputs

        jit_compile = getattr(function, "_jit_compile", None)
        super(_FedStep, self).__init__(trace, function.__name__, autograph=False, jit_compile=jit_compile)
        _FedStep.__init__(self, function, entries, owner)
        self._variants: dict[Hashable, _Variant] = {}

    def _run(self, key: Hashable, arguments: dict[str, Nest], tensors: dict[Input, tf.Tensor]) -> Nest:
        if tf.config.functions_run_eagerly() or not tf.executing_eagerly():
            return super()._run(key, arguments, tensors)
        variant = self._variants.setdefault(key, _Variant(arguments, list(tensors)))
        if not hasattr(variant, "function"):
            with self._tracing:
                function = self.get_concrete_function(list(self._variants).index(key), *[one.spec for one in tensors])
                adopt(self._owner, function)
                variant.function = functools.partial(function, list(self._variants).index(key))
        outputs = iter(variant.function(*tensors.values()))
        return map_nest(lambda one: next(outputs) if one is ... else one, variant.results)


def takes(*inputs: Nest) -> Callable[[Callable], Callable]:
    """Give the `tf.function` below a signature, and make it take and return NumPy values.

    Each parameter has an entry: an `Input`, a nest of them, an attribute path on `self`, or a function of `self`.
    Values come as arguments, or in `feed=`, a dict keyed by input. An input with no value and no default is None.
    A parameter with no entry, or None for one, is a Python value; each new one is traced anew.
    """
    entries = [functools.partial(_attribute_path, entry) if isinstance(entry, str) else entry for entry in inputs]
    return lambda function: (_TracedStep if hasattr(function, "python_function") else _FedStep)(function, entries)


def pick(wanted: Nest, /, **outputs: Nest) -> Nest:
    """The nest `wanted`, with each name in it replaced by that output."""
    return map_nest(lambda one: outputs[one] if isinstance(one, str) else one, wanted)


def feeding_variables(step: Callable) -> Callable:
    """Let variables be keys of the step's feed. Each has the value that it is fed for that call only."""

    def call(*args: Nest, feed: dict, **options: Nest) -> Nest:
        before = {key: key.numpy() for key in feed or () if isinstance(key, tf.Variable)}
        try:
            for key in before:
                key.assign(np.asarray(feed[key], key.dtype.as_numpy_dtype))
            return step(*args, feed=feed, **options)
        finally:
            for key, value in before.items():
                key.assign(value)

    return call
