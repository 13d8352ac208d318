"""The inputs of steps, and the conversions between NumPy and tensors around a step."""

from __future__ import annotations

import copy
import functools
import inspect
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from migrator.support.replay import running, step_state


class SparseTensorValue(NamedTuple):
    indices: Any
    values: Any
    dense_shape: Any


class IndexedSlicesValue(NamedTuple):
    values: Any
    indices: Any
    dense_shape: Any


class Input:
    """Describes one argument of a step. Compared by identity, so that it can key a dict of values."""

    default: Any = None

    def __init__(self, dtype: Any, shape: Any = None, name: str | None = None) -> None:
        self.dtype = tf.as_dtype(dtype)
        self.shape = tf.TensorShape(tf.get_static_value(shape) if tf.is_tensor(shape) else shape)
        self.name = f"{name or 'Placeholder'}:0"
        self._fitting_shape: tuple[int, ...] | None = None

    @property
    def spec(self) -> tf.TypeSpec:
        return tf.TensorSpec(self.shape, self.dtype)

    def __repr__(self) -> str:
        return f'Tensor("{self.name}", shape={self.shape}, dtype={self.dtype.name})'

    def get_shape(self) -> tf.TensorShape:
        return self.shape

    def tensor(self, value: Any) -> Any:
        """The value in this input's type, with its shape checked."""
        if isinstance(value, (tf.Tensor, tf.Variable)):
            return tf.ensure_shape(tf.cast(value, self.dtype), self.shape)
        array = np.asarray(value, self.dtype.as_numpy_dtype)
        if array.shape != self._fitting_shape:
            if not self.shape.is_compatible_with(array.shape):
                raise ValueError(f"cannot feed a value of shape {array.shape} to {self.name}, of shape {self.shape}")
            self._fitting_shape = array.shape
        return tf.constant(array, self.dtype)


class SparseInput(Input):
    """An input whose value is `(indices, values, dense_shape)`."""

    @property
    def spec(self) -> tf.TypeSpec:
        return tf.SparseTensorSpec(self.shape, self.dtype)

    def tensor(self, value: Any) -> Any:
        if isinstance(value, tf.SparseTensor):
            return value
        indices, values, shape = value
        if not self.shape.is_compatible_with(shape):
            raise ValueError(f"cannot feed a value of shape {shape} to {self.name}, of shape {self.shape}")
        indices = np.asarray(indices, np.int64).reshape(len(values), len(shape))
        return tf.SparseTensor(indices, np.asarray(values, self.dtype.as_numpy_dtype), np.asarray(shape, np.int64))


class DefaultInput(Input):
    """An input that a call may leave out. The default is a value, a variable or another input."""

    def __init__(self, input: Any, shape: Any, name: str | None = None) -> None:
        with tf.init_scope():
            dtype = input.dtype if isinstance(input, Input) or tf.is_tensor(input) else tf.constant(input).dtype
        super().__init__(dtype, shape, name or "PlaceholderWithDefault")
        constant = tf.get_static_value(input) if isinstance(input, tf.Tensor) else None
        self.default = input if constant is None else constant


def map_nest(change: Callable[[Any], Any], nest: Any) -> Any:
    """Like `tf.nest.map_structure`, but quicker, and for dicts with keys of any kind."""
    if isinstance(nest, dict):
        changed = copy.copy(nest)
        changed.update({key: map_nest(change, item) for key, item in nest.items()})
        return changed
    if isinstance(nest, (list, tuple)):
        items = [map_nest(change, item) for item in nest]
        return type(nest)(*items) if hasattr(nest, "_fields") else items if isinstance(nest, list) else tuple(items)
    return change(nest)


def is_missing(value: Any) -> bool:
    """Whether the caller of a step left out this input, or nest of inputs."""
    return all(one is None for one in tf.nest.flatten(value))


def pick(wanted: Any, /, **outputs: Any) -> Any:
    """The nest `wanted`, with each name in it replaced by that output."""
    return map_nest(lambda one: outputs[one] if isinstance(one, str) else one, wanted)


def settled(results: Any) -> Any:
    """Run the updates among the results, and only then read the variables."""
    results = map_nest(lambda one: one() if getattr(one, "is_update", False) else one, results)
    return map_nest(lambda one: tf.identity(one) if isinstance(one, tf.Variable) else one, results)


def _host_value(value: Any) -> Any:
    if isinstance(value, tf.Tensor):
        return value.numpy()
    if isinstance(value, tf.SparseTensor):
        return SparseTensorValue(*map(_host_value, (value.indices, value.values, value.dense_shape)))
    if isinstance(value, tf.IndexedSlices):
        return IndexedSlicesValue(*map(_host_value, (value.values, value.indices, value.dense_shape)))
    return value


def to_numpy(results: Any) -> Any:
    """The results, in the same containers, as NumPy values."""
    return map_nest(_host_value, settled(results))


def _pair_up(described: Any, value: Any, fed: dict[Any, Any]) -> None:
    """Note the value of each input, or input name, in a nest."""
    if isinstance(described, (Input, str)):
        fed[described] = value
    elif isinstance(described, dict):
        for key in described.keys() & value.keys():
            _pair_up(described[key], value[key], fed)
    elif isinstance(described, (list, tuple)):
        for one, item in zip(described, value, strict=True):
            _pair_up(one, item, fed)


def _fed_value(one: Input, fed: dict[Any, Any]) -> Any:
    value = fed[one] if one in fed else fed.get(one.name)
    if value is None:
        return _fed_value(one.default, fed) if isinstance(one.default, Input) else one.default
    return value


def _gather(nest: Any, fed: dict[Any, Any], tensors: dict[Input, Any]) -> Any:
    """Add the inputs that have a value to `tensors`. Calls with an equal result can share a trace."""
    if isinstance(nest, Input):
        if nest not in tensors and (value := _fed_value(nest, fed)) is not None:
            tensors[nest] = nest.tensor(value)
        return nest, nest in tensors
    if isinstance(nest, (dict, list, tuple)):
        return tuple([_gather(item, fed, tensors) for item in (nest.items() if isinstance(nest, dict) else nest)])
    return (type(nest), nest) if isinstance(nest, (str, int, float, np.generic)) else id(nest)


def _with_tensors(arguments: Any, tensors: dict[Input, Any]) -> Any:
    return map_nest(lambda one: tensors.get(one) if isinstance(one, Input) else one, arguments)


class _Trace:
    """A step traced for one set of inputs."""

    lock = threading.RLock()

    def __init__(self, body: Callable[..., Any], arguments: Any, inputs: list[Input], jit_compile: Any) -> None:
        self.arguments = arguments  # keeps alive the objects that the trace is known by

        def step(*tensors: Any) -> list[Any]:
            with running(replay=None, step={"is_step": True}):
                self.results = settled(body(**_with_tensors(arguments, dict(zip(inputs, tensors, strict=True)))))
            outputs: list[Any] = []
            map_nest(lambda one: outputs.append(one) if tf.is_tensor(one) else None, self.results)
            self.results = map_nest(lambda one: ... if tf.is_tensor(one) else one, self.results)
            return outputs

        with self.lock:
            function = tf.function(step, autograph=False, jit_compile=jit_compile)
            self.function = function.get_concrete_function(*[one.spec for one in inputs])

    def __call__(self, *tensors: Any) -> Any:
        outputs = iter(self.function(*tensors))
        return map_nest(lambda one: _host_value(next(outputs)) if one is ... else one, self.results)


def _attribute_path(path: str, owner: Any) -> Any:
    """None if it is not set: a model may make an input only for some of its options."""
    return functools.reduce(lambda value, name: getattr(value, name, None), path.split("."), owner)


def takes(*inputs: Any) -> Callable[[Any], Callable[..., Any]]:
    """Give the `tf.function` below a signature, and make it take and return NumPy values.

    Each parameter has an entry: an `Input`, a nest of them, an attribute path on `self`, or a function of `self`.
    Values come as arguments, or in `feed=`, a dict keyed by input. An input with no value and no default is None.
    A parameter with no entry, or None for one, is a Python value; each new one is traced anew.
    """
    entries = [functools.partial(_attribute_path, entry) if isinstance(entry, str) else entry for entry in inputs]

    def decorate(function: Any) -> Callable[..., Any]:
        body = getattr(function, "python_function", function)
        names = list(inspect.signature(body).parameters)
        is_method = names[:1] == ["self"]
        names = names[is_method:]

        @functools.wraps(body)
        def step(*args: Any, feed: dict[Any, Any] | None = None, **given: Any) -> Any:
            owner, values = args[0] if is_method else step, args[is_method:]
            if len(values) > len(names):
                raise TypeError(f"{body.__name__}() takes {len(names)} values, but got {len(values)}")
            given.update(zip(names, values, strict=False))
            fed: dict[Any, Any] = {}
            for described, value in (feed or {}).items():
                _pair_up(described, value, fed)
            for name, entry in zip(names, entries, strict=False):
                described, value = entry(owner) if callable(entry) else entry, given.get(name)
                if described is not None and value is not None:
                    _pair_up(described, value, fed)
                given[name] = value if described is None else described

            tensors: dict[Input, Any] = {}
            key = (step, *given, _gather(list(given.values()), fed, tensors))
            bound = functools.partial(body, owner) if is_method else body
            if (step_state() or {}).get("is_step"):  # part of another step, which wants tensors
                return bound(**_with_tensors(given, tensors))
            if function is body or tf.config.functions_run_eagerly():
                with running(replay=None, step={"is_step": True}):
                    return to_numpy(bound(**_with_tensors(given, tensors)))
            traces = vars(owner).setdefault("_traces", {})
            if key not in traces:
                traces[key] = _Trace(bound, given, list(tensors), getattr(function, "_jit_compile", None))
            return traces[key](*tensors.values())

        step.entries, step.body = entries, body  # type: ignore[attr-defined]
        return step

    return decorate


def build(method: Callable[..., Any], *inputs: Any) -> Any:
    """Trace a method without running it, so that its variables exist. Each tensor in the result becomes an `Input`.

    A step knows its inputs, so it needs none here.
    """
    if hasattr(method, "entries"):
        owner = method.__self__  # type: ignore[attr-defined]
        inputs = tuple(entry(owner) if callable(entry) else entry for entry in method.entries)
        method = functools.partial(method.body, owner)  # type: ignore[attr-defined]
    inputs = map_nest(lambda one: Input(one.dtype, one.shape) if isinstance(one, tf.TensorSpec) else one, inputs)
    specs: dict[int, Any] = {}
    map_nest(lambda one: specs.setdefault(id(one), one) if isinstance(one, (Input, tf.TypeSpec)) else None, inputs)
    described: dict[int, Input] = {}
    entered: set[int] = set()
    results = []

    def describe(value: Any) -> Any:
        sparse = isinstance(value, tf.SparseTensor)
        dense = value.values if sparse else value
        if not tf.is_symbolic_tensor(dense):
            if hasattr(value, "__dict__") and not isinstance(value, (tf.Module, tf.Variable, type, ModuleType)):
                describe_attributes(value)
            return value
        fresh = (SparseInput if sparse else Input)(value.dtype, value.shape, dense.op.name)
        return described.setdefault(id(value), fresh)

    def describe_attributes(holder: Any) -> None:
        if id(holder) not in entered and not type(holder).__module__.startswith(("tensorflow", __name__)):
            entered.add(id(holder))
            for name, held in list(vars(holder).items()):
                changes: list[bool] = []
                map_nest(lambda one, changes=changes: changes.append(describe(one) is not one), held)  # type: ignore[misc]
                if any(changes):
                    vars(holder)[name] = map_nest(describe, held)

    def trace(*symbols: Any) -> None:
        pairs = list(zip(specs.values(), symbols, strict=True))
        described.update({id(symbol): one for one, symbol in pairs if isinstance(one, Input)})
        symbol_of = {id(one): symbol for one, symbol in pairs}
        with running(step={"is_step": True, "is_build": True}):
            results.append(map_nest(describe, method(*map_nest(lambda one: symbol_of.get(id(one), one), inputs))))

    tf.function(trace, autograph=False).get_concrete_function(*[getattr(one, "spec", one) for one in specs.values()])
    return results[0]


def with_shape(input: Any, shape: Any, name: str | None = None) -> tf.Tensor:
    """The tensor with a looser static shape, so that a step can be given another in its place."""
    return tf.raw_ops.PlaceholderWithDefault(input=input, shape=tf.TensorShape(shape), name=name)
