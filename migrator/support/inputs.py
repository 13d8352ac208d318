"""Inputs that host code can use as keys of a feed."""

from __future__ import annotations

import types
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from migrator.support.hints import DTypeLike, Nest, ShapeLike, TensorLike
from migrator.support.nests import map_nest


class Input:  # bundle: members in use
    """Describes one argument of a step. Compared by identity, so that it can key a dict of values."""

    default: TensorLike | Input | None = None

    def __init__(self, dtype: DTypeLike, shape: ShapeLike | None = None, name: str | None = None) -> None:
        self.dtype = tf.as_dtype(dtype)
        self.shape = tf.TensorShape(tf.get_static_value(shape) if tf.is_tensor(shape) else shape)
        self.name = f"{name or 'Placeholder'}:0"
        self._fitting_shape: tuple[int, ...] | None = None

    @property
    def spec(self) -> tf.TypeSpec:
        return tf.TensorSpec(self.shape, self.dtype)

    op = property(lambda self: types.SimpleNamespace(name=self.name.removesuffix(":0")))  # bundle: for the project

    def __repr__(self) -> str:
        return f'Tensor("{self.name}", shape={self.shape}, dtype={self.dtype.name})'

    def get_shape(self) -> tf.TensorShape:
        return self.shape

    def tensor(self, value: Nest) -> tf.Tensor:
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

    def tensor(self, value: Nest) -> tf.SparseTensor:
        if isinstance(value, tf.SparseTensor):
            return value
        indices, values, shape = value
        if not self.shape.is_compatible_with(shape):
            raise ValueError(f"cannot feed a value of shape {shape} to {self.name}, of shape {self.shape}")
        indices = np.asarray(indices, np.int64).reshape(len(values), len(shape))
        return tf.SparseTensor(indices, np.asarray(values, self.dtype.as_numpy_dtype), np.asarray(shape, np.int64))


class DefaultInput(Input):
    """An input that a call may leave out. The default is a value, a variable or another input."""

    def __init__(self, input: TensorLike | Input, shape: ShapeLike | None, name: str | None = None) -> None:
        with tf.init_scope():
            typed: tf.Tensor = input if isinstance(input, Input) or tf.is_tensor(input) else tf.constant(input)
        super().__init__(typed.dtype, shape, name or "PlaceholderWithDefault")
        constant = tf.get_static_value(input) if isinstance(input, tf.Tensor) else None
        self.default = input if constant is None else constant


def pair_up(described: Nest, value: Nest, fed: dict[Input | str, Nest]) -> None:
    """Note the value of each input, or input name, in a nest."""
    if isinstance(described, (Input, str)):
        fed[described] = value
    elif isinstance(described, dict):
        for key in described.keys() & value.keys():
            pair_up(described[key], value[key], fed)
    elif isinstance(described, (list, tuple)):
        for one, item in zip(described, value, strict=True):
            pair_up(one, item, fed)


def fed_value(one: Input, fed: Mapping[Input | str, Nest]) -> Nest:
    value = fed[one] if one in fed else fed.get(one.name)
    if value is None and not (one in fed and one.dtype.is_bool):  # a None that is fed to a switch is False
        return fed_value(one.default, fed) if isinstance(one.default, Input) else one.default
    return False if value is None else value


def as_tensors(inputs: Nest, feed: Mapping | None) -> Nest:
    """The nest `inputs`, with each input replaced by its value in `feed`, its default, or None.

    A key of `feed` is an input, the name of one, or a tuple of them. A `tf.function` traces each tensor in the result
    with its input's shape, so it needs no `input_signature` to take another batch size without a new trace.
    """
    fed: dict[Input | str, Nest] = {}
    for key, value in (feed or {}).items():
        pair_up(key, value, fed)

    def convert(one: object) -> object:
        if not isinstance(one, Input):
            return one
        if (value := fed_value(one, fed)) is None:
            return None
        tensor = one.tensor(value)
        if tensor is value:  # The caller's own object must not be marked.
            tensor = tf.identity(tensor)
        tensor.__tf_tracing_type__ = lambda context: one.spec
        return tensor

    return map_nest(convert, inputs)


def tensors_like(inputs: Nest, value: Nest) -> Nest:
    """`as_tensors` for one value of the whole nest. With None, each input has its default."""
    fed: dict[Input | str, Nest] = {}
    if value is not None:
        pair_up(inputs, value, fed)
    return as_tensors(inputs, fed)


def with_shape(input: TensorLike, shape: ShapeLike | None, name: str | None = None) -> tf.Tensor:
    """The tensor with a looser static shape, so that a step can be given another in its place."""
    return tf.raw_ops.PlaceholderWithDefault(input=input, shape=tf.TensorShape(shape), name=name)
