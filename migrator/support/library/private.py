"""Small helpers that programs imported from TensorFlow's own modules, and the oldest ways to open a scope."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import node_def_pb2

from migrator.support.control import cond
from migrator.support.hints import BoolLike, Nest
from migrator.support.replay import once
from migrator.support.scopes import name_scope, variable_scope
from migrator.support.store import VariableScope
from migrator.support.updates import control_dependencies


def smart_cond(
    pred: BoolLike, true_fn: Callable | None = None, false_fn: Callable | None = None, name: str | None = None
) -> Nest:
    """`cond`, but if `pred` is known while the model is built, only the chosen branch is."""
    if true_fn is None or false_fn is None:
        raise TypeError("smart_cond needs both of its branches")
    known = pred
    if tf.is_tensor(pred):
        known = once(lambda: tf.get_static_value(pred) if tf.is_symbolic_tensor(pred) else None)
    if known is None:
        return cond(pred, true_fn, false_fn)
    return true_fn() if known else false_fn()


def slim_smart_cond(pred: BoolLike, fn1: Callable, fn2: Callable, name: str | None = None) -> Nest:
    return smart_cond(pred, fn1, fn2)


def with_dependencies(dependencies: Nest, output_tensor: Nest, name: str | None = None) -> Nest:
    """Run the updates among `dependencies`, then give the value."""
    with control_dependencies([dependencies, output_tensor]):
        return None if output_tensor is None else tf.identity(output_tensor)


def in_graph_mode() -> bool:
    """A program that asks this was written for graphs."""
    return True


def in_eager_mode() -> bool:
    return False


class InputSpec:
    """It described the inputs of a layer, so that wrong ones raised sooner. It is not checked."""

    def __init__(self, *args: object, **limits: object) -> None:
        vars(self).update(limits)


NodeDef = node_def_pb2.NodeDef


def op_scope(values: Nest, name: str | None, default_name: str | None = None) -> Nest:
    return name_scope(name, default_name)


def variable_op_scope(
    values: Nest, name_or_scope: VariableScope | str | None, default_name: str | None = None, *args: Any, **kwargs: Any
) -> AbstractContextManager[VariableScope]:
    return variable_scope(name_or_scope, default_name, values, *args, **kwargs)
