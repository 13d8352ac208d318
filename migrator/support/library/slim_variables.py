"""Slim's ways to create variables and to find them."""

from __future__ import annotations

import re
from collections.abc import Sequence

import tensorflow as tf

from migrator.support.collections import get_collection
from migrator.support.hints import DTypeLike, InitializerLike, ShapeLike, TensorFunction
from migrator.support.library.arg_scope import add_arg_scope
from migrator.support.replay import first_call
from migrator.support.scopes import get_variable


@add_arg_scope
def slim_variable(
    name: str,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    trainable: bool = True,
    collections: Sequence[str] | None = None,
    caching_device: object = None,
    device: object = None,
) -> tf.Variable:
    keys = list(dict.fromkeys(["variables"] if collections is None else collections))
    return get_variable(name, shape, dtype, initializer, regularizer, trainable, keys)


@add_arg_scope
def model_variable(
    name: str,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = tf.float32,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    trainable: bool = True,
    collections: Sequence[str] | None = None,
    caching_device: object = None,
    device: object = None,
) -> tf.Variable:
    keys = [*(collections or ()), "variables", "model_variables"]
    return slim_variable(name, shape, dtype, initializer, regularizer, trainable, keys)


def get_variables(
    scope: str | None = None, suffix: str | None = None, collection: str = "variables"
) -> list[tf.Variable]:
    """The variables whose names start with the pattern `scope` and end with `suffix`."""
    pattern = getattr(scope, "name", scope)
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return get_collection(collection, pattern)


def get_model_variables(scope: str | None = None, suffix: str | None = None) -> list[tf.Variable]:
    return get_variables(scope, suffix, "model_variables")


def get_trainable_variables(scope: str | None = None, suffix: str | None = None) -> list[tf.Variable]:
    return get_variables(scope, suffix, "trainable_variables")


def get_variables_by_suffix(suffix: str, scope: str | None = None) -> list[tf.Variable]:
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: str | None = None) -> list[tf.Variable]:
    return get_variables(scope, f"/{given_name}:|^{given_name}:")


def get_variables_to_restore(
    include: Sequence[str] | None = None, exclude: Sequence[str] | None = None
) -> list[tf.Variable]:
    chosen = [each for scope in ([None] if include is None else include) for each in get_variables(scope)]
    return [each for each in chosen if not any(re.match(scope, each.name) for scope in exclude or ())]


def analyze_vars(variables: Sequence[tf.Variable], print_info: bool = False) -> tuple[int, int]:
    """The number of elements in the variables, and their size in bytes."""
    lines = ["---------", "Variables: name (type shape) [size]", "---------"]
    elements = size = 0
    for each in variables:
        count = each.shape.num_elements()
        elements, size = elements + count, size + count * each.dtype.size
        # The report has always shown the reference types of graph variables.
        description = f"({each.dtype.name}_ref {'x'.join(map(str, each.shape))})"
        lines.append(f"{each.name} {description} [{count}, bytes: {count * each.dtype.size}]")
    if print_info and first_call():
        print(*lines, f"Total size of variables: {elements}", f"Total bytes of variables: {size}", sep="\n")
    return elements, size
