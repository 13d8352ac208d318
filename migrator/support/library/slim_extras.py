"""Slim's rarer layers and helpers."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Sequence

import tensorflow as tf

from migrator.support.collections import add_to_collection, get_collection
from migrator.support.hints import InitializerLike, Nest, Sizes, TensorFunction, TensorLike
from migrator.support.initializers import ones_initializer, zeros_initializer
from migrator.support.library.arg_scope import add_arg_scope
from migrator.support.library.layer import known_size
from migrator.support.library.slim import fully_connected, slim_outputs, slim_pool, slim_transposed, slim_weight
from migrator.support.library.slim_variables import get_variables
from migrator.support.replay import once
from migrator.support.scopes import variable_scope
from migrator.support.store import VariableScope, current_store, variable


@add_arg_scope
def group_norm(
    inputs: TensorLike,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: TensorFunction | None = None,
    param_initializers: dict[str, InitializerLike] | None = None,
    reuse: bool | str | None = None,
    variables_collections: Nest = None,
    outputs_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: VariableScope | str | None = None,
    mean_close_to_zero: bool = False,
) -> tf.Tensor:
    inputs = tf.convert_to_tensor(inputs)
    rank, sizes = len(inputs.shape), tf.unstack(tf.shape(inputs))
    axis, channels = channels_axis % rank, known_size(inputs.shape, channels_axis)
    if channels % groups:
        raise ValueError(f"{channels} channels cannot be split into {groups} groups")
    split = [groups, channels // groups]
    grouped = tf.reshape(inputs, [*sizes[:axis], *split, *sizes[axis + 1 :]])
    axes = [axis + 1, *(one % rank + (one % rank > axis) for one in reduction_axes)]

    def weight(name: str, default: InitializerLike) -> tf.Tensor:
        initializer = (param_initializers or {}).get(name, default)
        made = slim_weight(name, [channels], inputs.dtype, initializer, None, trainable, variables_collections)
        return tf.reshape(made, split + [1] * (rank - axis - 1))

    with variable_scope(scope, "GroupNorm", reuse=reuse):
        beta = weight("beta", zeros_initializer()) if center else None
        gamma = weight("gamma", ones_initializer()) if scale else None
        outputs = tf.nn.batch_normalization(grouped, *tf.nn.moments(grouped, axes, keepdims=True), beta, gamma, epsilon)
        outputs = tf.ensure_shape(tf.reshape(outputs, sizes), inputs.shape)
        return slim_outputs(outputs, activation_fn, outputs_collections)


@add_arg_scope
def slim_max_pool3d(
    inputs: TensorLike,
    kernel_size: Sizes,
    stride: Sizes = 2,
    padding: str = "VALID",
    data_format: str = "NDHWC",
    outputs_collections: Iterable[str] | None = None,
    scope: str | None = None,
) -> tf.Tensor:
    return slim_pool("max", 3, inputs, kernel_size, stride, padding, data_format, outputs_collections, scope)


@add_arg_scope
def slim_avg_pool3d(
    inputs: TensorLike,
    kernel_size: Sizes,
    stride: Sizes = 2,
    padding: str = "VALID",
    data_format: str = "NDHWC",
    outputs_collections: Iterable[str] | None = None,
    scope: str | None = None,
) -> tf.Tensor:
    return slim_pool("avg", 3, inputs, kernel_size, stride, padding, data_format, outputs_collections, scope)


@add_arg_scope
def slim_conv3d_transpose(*args: Nest, **kwargs: Nest) -> tf.Tensor:
    return slim_transposed(*args, **kwargs)


@add_arg_scope
def maxout(inputs: TensorLike, num_units: int, axis: int = -1, scope: str | None = None) -> tf.Tensor:
    """The greatest of each of `num_units` groups of features."""
    inputs = tf.convert_to_tensor(inputs)
    shape = [-1 if size is None else size for size in inputs.shape]
    shape[axis] = num_units
    return tf.reduce_max(tf.reshape(inputs, [*shape, known_size(inputs.shape, axis) // num_units]), -1)


@add_arg_scope
def unit_norm(inputs: TensorLike, dim: int, epsilon: float = 1e-7, scope: str | None = None) -> tf.Tensor:
    return inputs / tf.sqrt(epsilon + tf.reduce_sum(tf.square(inputs), dim, keepdims=True))


slim_relu6 = functools.partial(fully_connected, activation_fn=tf.nn.relu6)


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> dict[str, tf.Tensor]:
    """The outputs that layers have added to a collection, by the layers' names. They last for one step."""
    return {alias: one for one in get_collection(collection) for alias in one.aliases}


def last_dimension(shape: tf.TensorShape, min_rank: int = 1) -> int:
    return known_size(shape.with_rank_at_least(min_rank), -1)


def get_name_scope() -> str:
    return once(lambda: current_store().name_scope.removesuffix("/"))


def add_model_variable(var: tf.Variable) -> None:
    if not any(var is one for one in get_collection("model_variables")):
        add_to_collection("model_variables", var)


def local_variable(initial_value: InitializerLike, validate_shape: bool = True, name: str | None = None) -> tf.Variable:
    return variable(initial_value, False, ["local_variables"], validate_shape, name=name)


def get_local_variables(scope: str | None = None, suffix: str | None = None) -> list[tf.Variable]:
    return get_variables(scope, suffix, "local_variables")


def filter_variables(
    var_list: Iterable[tf.Variable],
    include_patterns: Sequence[str] | None = None,
    exclude_patterns: Sequence[str] | None = None,
    reg_search: bool = True,
) -> list[tf.Variable]:
    def fits(one: tf.Variable, patterns: Sequence[str]) -> bool:
        return any((re.search if reg_search else re.match)(pattern, one.name) for pattern in patterns)

    included = [one for one in var_list if include_patterns is None or fits(one, include_patterns)]
    return [one for one in included if not fits(one, exclude_patterns or ())]


def aggregate_metric_map(names_to_tuples: dict[str, tuple[Nest, Nest]]) -> tuple[dict[str, Nest], dict[str, Nest]]:
    """The values of some metrics by name, and their updates."""
    values, updates = ({name: pair[at] for name, pair in names_to_tuples.items()} for at in (0, 1))
    return values, updates


def deprecated(*notice: object, **options: object) -> Callable[[Callable], Callable]:
    """The decorator only logged a notice."""
    return lambda function: function
