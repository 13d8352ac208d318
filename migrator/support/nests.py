"""Nests of results, and their way to NumPy."""

from __future__ import annotations

import copy
from collections import namedtuple
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from migrator.support.hints import Nest

SparseTensorValue = namedtuple("SparseTensorValue", "indices values dense_shape")
IndexedSlicesValue = namedtuple("IndexedSlicesValue", "values indices dense_shape")


def map_nest(change: Callable, nest: Nest) -> Nest:
    """Like `tf.nest.map_structure`, but quicker, and for dicts with keys of any kind."""
    if isinstance(nest, dict):
        changed = copy.copy(nest)
        changed.update({key: map_nest(change, item) for key, item in nest.items()})
        return changed
    if isinstance(nest, (list, tuple)):
        items = [map_nest(change, item) for item in nest]
        return type(nest)(*items) if hasattr(nest, "_fields") else items if isinstance(nest, list) else tuple(items)
    return change(nest)


def specs_of(inputs: Nest) -> Nest:
    """The nest, with each `Input` in it replaced by its spec."""
    return map_nest(lambda one: getattr(one, "spec", one), inputs)


def is_missing(value: Nest) -> bool:
    """Whether the caller of a step left out this input, or nest of inputs."""
    return all(one is None for one in tf.nest.flatten(value))


def settled(results: Nest) -> Nest:
    """Run the updates among the results, and only then read the variables."""
    results = map_nest(lambda one: one() if getattr(one, "is_update", False) else one, results)
    return map_nest(lambda one: tf.identity(one) if isinstance(one, tf.Variable) else one, results)


def _host_value(value: object) -> object:
    if isinstance(value, (tf.SparseTensor, tf.IndexedSlices)):
        kind = SparseTensorValue if isinstance(value, tf.SparseTensor) else IndexedSlicesValue
        return kind(*(_host_value(getattr(value, part)) for part in kind._fields))
    return value.numpy() if isinstance(value, (tf.Tensor, tf.Variable)) else value


def to_numpy(results: Nest) -> Nest:
    """The results, in the same containers, as NumPy values. Updates among them run before variables are read."""
    return map_nest(_host_value, map_nest(lambda one: one() if hasattr(one, "is_update") else one, results))


def as_it_is_now(argument: object) -> object:
    """For a call that is made later. The caller may go on to change the iterators and arrays that it passed."""
    if isinstance(argument, np.ndarray):
        return argument.copy()
    return list(argument) if isinstance(argument, Iterator) else argument
