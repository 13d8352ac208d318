"""The module whose step computes the outputs of builders."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Mapping, Sequence
from typing import ClassVar

import tensorflow as tf

from migrator.support.general.builders import find_by_name
from migrator.support.general.choices import Choice
from migrator.support.general.description import Description, description_of, tracing_lock
from migrator.support.general.repetition import repeat_builders
from migrator.support.hints import Nest
from migrator.support.inputs import Input
from migrator.support.nests import map_nest, to_numpy
from migrator.support.ownership import adopt, adopt_state
from migrator.support.store import Initialization

_COMPOSITES = (tf.SparseTensor, tf.IndexedSlices, tf.RaggedTensor)


def _resolved(wanted: Nest) -> Nest:
    if isinstance(wanted, (type({}.values()), set)):
        return map_nest(_resolved, list(wanted))
    return find_by_name(wanted) if isinstance(wanted, str) else wanted


def _handles(wanted: object) -> list[tf.Tensor]:
    parts = tf.nest.flatten(wanted, expand_composites=True) if isinstance(wanted, _COMPOSITES) else [wanted]
    return [part.outputs[0] if isinstance(part, tf.Operation) else part for part in parts if _is_described(part)]


def _is_described(part: object) -> bool:
    return isinstance(part, tf.Operation) or description_of(part) is not None


def _pairs(key: Nest, value: Nest) -> list[tuple[tf.Tensor | tf.Variable, Nest]]:
    """Each handle or variable in one key of a feed, with its value."""
    if isinstance(key, tf.SparseTensor):
        parts = (value.indices, value.values, value.dense_shape) if isinstance(value, tf.SparseTensor) else value
        indices = parts[0] if len(parts[1]) else tf.zeros([0, len(parts[2])], tf.int64)
        return _pairs((key.indices, key.values, key.dense_shape), (indices, *parts[1:]))
    if isinstance(key, (tuple, list)):
        return [pair for one, item in zip(key, value, strict=True) for pair in _pairs(one, item)]
    if not tf.is_tensor(key := _resolved(key)) or not (isinstance(key, tf.Variable) or _is_described(key)):
        raise TypeError(f"a key of the feed is neither a handle nor a variable: {key!r}")
    return [(key, value)]


class _Traces:
    """The choices that a step has met, in order, each with its traced function."""

    is_opaque = True

    def __init__(self) -> None:
        self.numbers: dict[tuple, int] = {}
        self.choices: list[Choice] = []
        self.functions: dict[int, tf.types.experimental.ConcreteFunction] = {}
        self.converters: dict[int, Input] = {}


class BuilderModule(tf.Module):
    """Owns the variables that `@builder` functions create, and computes what their handles stand for."""

    is_opaque = True
    step: tf.types.experimental.PolymorphicFunction  # of a choice's number and its inputs; it calls `repeat`

    latest: ClassVar[BuilderModule]  # for the loops and exports of this module

    def __init__(self) -> None:
        super().__init__()
        BuilderModule.latest = self
        self._traces, alive = _Traces(), weakref.WeakMethod(self._adopt_variables)
        Description.on_new_variables.append(lambda: (alive() or tuple)())
        self._adopt_variables()

    def _adopt_variables(self) -> None:
        adopt_state(self, [variable for description in Description.all for variable in description.store.created])

    def repeat(self, choice: int, inputs: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Call the builders that this choice of outputs needs, on these inputs."""
        return repeat_builders(self._traces.choices[choice], inputs)

    def compute(self, outputs: Nest, feed: Mapping | None = None) -> Nest:
        """The NumPy values of a nest of handles and variables. `feed` gives a value for each input's handle."""
        values = to_numpy(self(outputs, feed))
        for service in [one for description in Description.all for one in description.after_step]:
            service()
        return values

    def __call__(self, outputs: Nest, feed: Mapping | None = None) -> Nest:
        """`compute` from tensors to tensors, for use under a tape or in another `tf.function`."""
        outputs, leaves = map_nest(_resolved, outputs), list[object]()
        map_nest(leaves.append, outputs)
        pairs = [pair for key, value in (feed or {}).items() for pair in _pairs(key, value)]
        inputs = {key: self._converted(key, value) for key, value in pairs if not isinstance(key, tf.Variable)}
        for initialization in (one for one in leaves if isinstance(one, Initialization)):
            _initialize(initialization, inputs)
        handles = tuple(dict.fromkeys(handle for leaf in leaves for handle in _handles(leaf)))
        held = [(key, tf.identity(key), value) for key, value in pairs if isinstance(key, tf.Variable)]
        try:  # A variable has the value that it is fed for this call only.
            for variable, _, value in held:
                variable.assign(self._converted(variable, value))
            values = dict(zip(handles, self._step(handles, inputs) if handles else (), strict=True))
            return map_nest(functools.partial(_value, values), outputs)
        finally:
            for variable, before, _ in held:
                variable.assign(before)

    def _converted(self, key: tf.Tensor, value: Nest) -> tf.Tensor:
        converters = self._traces.converters
        if id(key) not in converters or converters[id(key)].default is not key:
            converters[id(key)] = Input(key.dtype, key.shape, key.name.partition(":")[0])
            converters[id(key)].default = key
        return converters[id(key)].tensor(value)

    def _step(self, outputs: tuple[tf.Tensor, ...], inputs: dict[tf.Tensor, tf.Tensor]) -> list[tf.Tensor]:
        traces, key = self._traces, (outputs, tuple(inputs))
        if key not in traces.numbers:
            with tracing_lock:
                traces.choices.append(Choice(outputs[0].graph.description, *key))
                traces.numbers[key] = len(traces.choices) - 1
        number = traces.numbers[key]
        if tf.config.functions_run_eagerly() and not traces.choices[number].needs_trace:
            try:
                return self.step(number, *inputs.values())
            except Exception:
                if not traces.choices[number].needs_trace:
                    raise
        if number not in traces.functions:
            with tracing_lock, tf.init_scope():
                specs = [tf.TensorSpec(handle.shape, handle.dtype) for handle in inputs]
                traces.functions[number] = self.step.get_concrete_function(number, *specs)
                adopt(self, traces.functions[number])
        return traces.functions[number](number, *inputs.values())


def _initialize(initialization: Initialization, inputs: dict[tf.Tensor, tf.Tensor]) -> None:
    for description in Description.all:
        description.start_values(inputs)
    for variable in initialization.variables if inputs else ():
        if hasattr(variable.unused_draw, "is_computed"):  # and that was without these inputs
            variable.unused_draw = None
    initialization()


def _value(values: dict[tf.Tensor, tf.Tensor], wanted: Nest) -> Nest:
    if isinstance(wanted, _COMPOSITES):
        return tf.nest.map_structure(functools.partial(_value, values), wanted, expand_composites=True)
    if isinstance(wanted, (tf.Operation, Initialization)):
        return None
    if description := description_of(wanted):
        return None if wanted.op in description.valueless else values[wanted]
    return tf.identity(wanted) if isinstance(wanted, tf.Variable) else wanted
