"""Marks the code that makes tensors, and the inputs and effects within it."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, MutableSequence
from typing import ParamSpec

import numpy as np
import tensorflow as tf

from migrator.support.creation import T
from migrator.support.general.description import (
    Description,
    current_description,
    depending_on,
    description_of,
    flat_parts,
    tracing_lock,
)
from migrator.support.general.heap import handles_named_by
from migrator.support.hints import DTypeLike, Nest, ShapeLike, TensorLike
from migrator.support.nests import as_it_is_now, map_nest
from migrator.support.replay import first_call, once, step_state
from migrator.support.store import Initialization

P = ParamSpec("P")


def builder(function: Callable[P, T]) -> Callable[P, T]:
    """Calling a builder creates its variables and computes nothing: each tensor that it leaves is an inert handle.

    A step that is asked for such a handle calls the builder again, on the step's inputs.
    """

    @functools.wraps(function)
    def describing(*args: P.args, **kwargs: P.kwargs) -> T:
        if step_state() is not None or not tf.executing_eagerly():
            return function(*args, **kwargs)
        with tracing_lock:
            return current_description().describe(function, args, kwargs)

    return describing


def built(expression: Callable[[], T]) -> T:
    """The value of a builder of one expression."""
    reached = {description_of(one) for one in handles_named_by(expression)} - {None}
    # As in TensorFlow 1, it goes to the graph of its operands, which need not be the default one.
    (description,) = reached if len(reached) == 1 and step_state() is None else [None]
    with description.store.as_default() if description else contextlib.nullcontext():
        return builder(expression)()


def postponed(function: Callable[P, Nest]) -> Callable[P, Nest]:
    """A function that acts. In a builder it does so only for the steps that ask for its result."""

    @builder
    def postponing(*args: P.args, **kwargs: P.kwargs) -> Nest:
        given, options = map_nest(as_it_is_now, (args, kwargs))
        name = options.get("name")
        return Description.postpone(lambda: function(*given, **options), name if isinstance(name, str) else None)

    return postponing


@builder
def all_of(*inputs: Nest, name: str | None = None) -> Nest:
    """An effect that has no value, and needs all of `inputs`."""
    parts = flat_parts(inputs)
    with depending_on(parts):
        together = Description.postpone(lambda: None, name)
    initializers = [one for one in parts if isinstance(one, Initialization)]
    return (*initializers, together) if initializers else together


@builder
def symbolic_input(dtype: DTypeLike, shape: ShapeLike | None = None, name: str | None = None) -> tf.Tensor:
    """The handle of an input, which keys its value in a feed."""
    static = tf.TensorShape(tf.get_static_value(shape) if tf.is_tensor(shape) else shape)
    return _input(lambda: tf.raw_ops.Placeholder(dtype=dtype, shape=static, name=name))


@builder
def symbolic_default(input: TensorLike, shape: ShapeLike | None, name: str | None = None) -> tf.Tensor:
    """An input that a step may be called without."""
    return _input(lambda: tf.raw_ops.PlaceholderWithDefault(input=input, shape=tf.TensorShape(shape), name=name))


@builder
def symbolic_sparse_input(dtype: DTypeLike, shape: ShapeLike | None = None, name: str | None = None) -> tf.SparseTensor:
    """An input whose value is `(indices, values, dense_shape)`."""
    static = tf.TensorShape(tf.get_static_value(shape) if tf.is_tensor(shape) else shape)
    sizes = symbolic_input(tf.int64, [static.rank]) if not static.is_fully_defined() else None
    sizes = symbolic_default(tf.constant(static.as_list(), tf.int64), [static.rank]) if sizes is None else sizes
    sparse = tf.SparseTensor(symbolic_input(tf.int64, [None, static.rank]), symbolic_input(dtype, [None], name), sizes)
    sparse.set_shape(static)
    return sparse


def _input(make: Callable[[], tf.Tensor]) -> tf.Tensor:
    step = step_state()
    assert step is not None, "an input can only be made in a builder"
    return step["builders"].input(once(list), make)


def find_by_name(name: str, store: object = None) -> tf.Tensor | tf.Variable | tf.Operation:
    """The variable or handle with this name. A name without a colon gives only what it does, and no value."""
    own = getattr(store, "description", None) or current_description()
    for description in (
        own,
        *reversed(list(Description.all)),
    ):  # A session may have had another graph than the default.
        variables = (one for one in description.store.created if name in (one.name, one.full_name))
        if (variable := next(variables, None)) is not None:
            return variable
        with contextlib.suppress(KeyError):
            found = description.graph.as_graph_element(name)
            return _as_named(found) if ":" in name else found
    raise KeyError(f"no tensor, operation or variable has the name {name!r}")


def outputs_of(found: tf.Operation | tf.Variable) -> list[tf.Tensor | tf.Variable]:
    """The handles of what `find_by_name` gave for a name without a colon."""
    return [found] if isinstance(found, tf.Variable) else list(map(_as_named, found.outputs))


def _as_named(handle: tf.Tensor) -> tf.Tensor:
    builders = (step_state() or {}).get("builders")
    return builders.named(handle) if builders else handle


def first_time(show: Callable[P, object]) -> Callable[P, object]:
    """A function that does nothing in a repeat of the builder. Its arguments are still computed."""
    return show if first_call() else lambda *args, **kwargs: None


def same_shuffle(shuffle: Callable[..., None]) -> Callable[..., None]:
    """A shuffle in place that gives each call of the builder the order that the first one drew."""

    def shuffling(items: MutableSequence) -> None:
        def draw() -> list[int]:
            order = list(range(len(items)))
            shuffle(order)
            return order

        order = once(draw)
        items[:] = [copy.copy(items[at]) if isinstance(items, np.ndarray) else items[at] for at in order]

    return shuffling


def start_of(iterator: Nest) -> tf.Tensor:
    """The effect that starts a dataset iterator again. Host code gets the same one each time."""
    if step_state() is not None:
        return postponed(iterator.initialize)()
    if description_of(vars(iterator).get("start")) is None:
        iterator.start = postponed(iterator.initialize)()
    return iterator.start
