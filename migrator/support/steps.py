"""Tracing a method without running it."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator
from types import ModuleType

import tensorflow as tf

from migrator.support.hints import Nest
from migrator.support.inputs import Input, SparseInput
from migrator.support.nests import map_nest
from migrator.support.ownership import adopt
from migrator.support.replay import running


@contextlib.contextmanager
def _one_replica() -> Iterator[None]:
    """A model is built in its strategy's scope, but its steps are written for a replica."""
    if not tf.distribute.in_cross_replica_context():
        yield
        return
    strategy = tf.distribute.get_strategy()
    with tf.distribute.ReplicaContext(strategy, 0), tf.device(strategy.extended.worker_devices[0]):
        yield


def _module_of(method: Callable) -> object:
    bound_to = getattr(inspect.unwrap(method, stop=inspect.ismethod), "__self__", None)
    return bound_to if isinstance(bound_to, tf.Module) else getattr(bound_to, "target", None)  # under `@tf.function`


def build(method: Callable, *inputs: Nest) -> Nest:
    """Trace a method without running it, so that its variables exist. Each tensor in the result becomes an `Input`.

    `inputs` are specs, inputs, nests of them, or host values. A step that knows its inputs needs none here.
    """
    if hasattr(method, "described"):  # a step that release 0.1.0 wrote
        method, inputs = method.described()
    elif isinstance(method, tf.types.experimental.PolymorphicFunction):
        function: tf.types.experimental.PolymorphicFunction = method
        method, inputs = function.python_function, inputs or function.input_signature or ()
    inputs = map_nest(lambda one: Input(one.dtype, one.shape) if isinstance(one, tf.TensorSpec) else one, inputs)
    specs: dict[int, Input | tf.TypeSpec] = {}
    map_nest(lambda one: specs.setdefault(id(one), one) if isinstance(one, (Input, tf.TypeSpec)) else None, inputs)
    described: dict[int, Input] = {}
    entered: set[int] = set()
    results = []

    def describe(value: Nest) -> Nest:
        value = tf.identity(value) if type(value).__name__ == "_UnreadVariable" else value  # what `assign` gives
        sparse = isinstance(value, tf.SparseTensor)
        dense = value.values if sparse else value
        if not tf.is_symbolic_tensor(dense):
            if hasattr(value, "__dict__") and not isinstance(value, (tf.Module, tf.Variable, type, ModuleType)):
                describe_attributes(value)
            return value
        fresh = (SparseInput if sparse else Input)(value.dtype, value.shape, dense.op.name)
        return described.setdefault(id(value), fresh)

    def describe_attributes(holder: object) -> None:
        if id(holder) not in entered and not type(holder).__module__.startswith(("tensorflow", __name__)):
            entered.add(id(holder))
            for name, held in list(vars(holder).items()):
                changes: list[bool] = []
                map_nest(lambda one, changes=changes: changes.append(describe(one) is not one), held)
                if any(changes):
                    vars(holder)[name] = map_nest(describe, held)

    def trace(*symbols: tf.Tensor) -> None:
        pairs = list(zip(specs.values(), symbols, strict=True))
        described.update({id(symbol): one for one, symbol in pairs if isinstance(one, Input)})
        symbol_of = {id(one): symbol for one, symbol in pairs}
        with running(step={"is_build": True}), _one_replica():
            results.append(map_nest(describe, method(*map_nest(lambda one: symbol_of.get(id(one), one), inputs))))

    tf.constant(0)  # Started from within a trace, TensorFlow would not move ops off a device that is missing.
    signature = [getattr(one, "spec", one) for one in specs.values()]
    adopt(_module_of(method), tf.function(trace, autograph=False).get_concrete_function(*signature))
    return results[0]
