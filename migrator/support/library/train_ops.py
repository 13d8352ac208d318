"""Whole training steps. Each gives an `Update` that trains, and whose value is the loss."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from migrator.support.collections import get_collection, trainable_variables
from migrator.support.gradients import current_tape, tape_paused
from migrator.support.hints import Gradient, IntLike, TensorLike
from migrator.support.initializers import constant_initializer
from migrator.support.library.layer import refuse_arguments
from migrator.support.library.summaries import histogram_summary, scalar_summary
from migrator.support.optimizers import Adagrad, Adam, Ftrl, GradientDescent, Momentum, Optimizer, RMSProp
from migrator.support.scopes import (
    get_global_step,
    get_or_create_global_step,
    get_variable,
    get_variable_scope,
    name_scope,
    variable_scope,
)
from migrator.support.store import current_store
from migrator.support.updates import Update, run_updates

Pairs = list[tuple[Any, tf.Variable]]
_NAMED_OPTIMIZERS: dict[str, Any] = {
    "Adagrad": Adagrad,
    "Adam": Adam,
    "Ftrl": Ftrl,
    "Momentum": functools.partial(Momentum, momentum=0.9),
    "RMSProp": RMSProp,
    "SGD": GradientDescent,
}


def _with_changed_values(gradient: Gradient, change: Callable[[tf.Tensor], tf.Tensor]) -> Any:
    if isinstance(gradient, tf.IndexedSlices):
        return tf.IndexedSlices(change(gradient.values), gradient.indices, gradient.dense_shape)
    return None if gradient is None else change(gradient)


def clip_gradient_norms(gradients_to_variables: Pairs, max_norm: TensorLike) -> Pairs:
    """Clip each gradient by its own norm."""
    clip = functools.partial(tf.clip_by_norm, clip_norm=max_norm)
    return [(_with_changed_values(gradient, clip), variable) for gradient, variable in gradients_to_variables]


def _multiplied(pairs: Pairs, factors: dict[Any, Any], name_of: Callable[[tf.Variable], str]) -> Pairs:
    """`factors` is keyed by variable or by name."""

    def multiply(gradient: Gradient, variable: tf.Variable) -> Any:
        factor = factors.get(variable, factors.get(name_of(variable)))
        return gradient if factor is None else _with_changed_values(gradient, lambda g: g * tf.cast(factor, g.dtype))

    return [(multiply(*pair), pair[1]) for pair in pairs]


def multiply_gradients(grads_and_vars: Pairs, gradient_multipliers: dict[Any, Any]) -> Pairs:
    return _multiplied(grads_and_vars, gradient_multipliers, lambda variable: variable.op.name)


def _slopes(optimizer: Optimizer, loss: TensorLike, variables: Any) -> Pairs:
    with tape_paused(current_tape()):
        return optimizer.compute_gradients(loss, trainable_variables() if variables is None else list(variables))


def _training(optimizer: Optimizer, loss: TensorLike, pairs: Pairs, step: Any, update_ops: Any, checks: bool) -> Update:
    first = get_collection("update_ops") if update_ops is None else list(update_ops)
    scope, names = get_variable_scope(), current_store().name_scope

    def train() -> tf.Tensor:
        value = tf.debugging.check_numerics(loss, "LossTensor is inf or nan") if checks else tf.identity(loss)
        run_updates(first)
        with variable_scope(scope, auxiliary_name_scope=False), name_scope(names):  # these name the optimizer's state
            optimizer.apply_gradients(pairs, step)
        return value

    return Update(train)


def create_train_op(
    total_loss: TensorLike,
    optimizer: Optimizer,
    global_step: IntLike = 0,
    update_ops: Any = None,
    variables_to_train: Iterable[tf.Variable] | None = None,
    transform_grads_fn: Callable[[Pairs], Pairs] | None = None,
    summarize_gradients: bool = False,
    gate_gradients: int = 1,
    aggregation_method: object = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Update:
    """Runs the collection `update_ops` too, and counts `global_step`: by default the global one, and with None none."""
    refuse_arguments(summarize_gradients=summarize_gradients)
    step = get_or_create_global_step() if isinstance(global_step, int) else global_step
    pairs = _slopes(optimizer, total_loss, variables_to_train)
    pairs = transform_grads_fn(pairs) if transform_grads_fn else pairs
    return _training(optimizer, total_loss, pairs, step, update_ops, check_numerics)


def slim_create_train_op(
    total_loss: TensorLike,
    optimizer: Optimizer,
    global_step: IntLike = 0,
    update_ops: Any = None,
    variables_to_train: Iterable[tf.Variable] | None = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = 1,
    aggregation_method: object = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: dict[Any, Any] | None = None,
    check_numerics: bool = True,
) -> Update:
    def adjust(pairs: Pairs) -> Pairs:
        pairs = multiply_gradients(pairs, gradient_multipliers) if gradient_multipliers else pairs
        return clip_gradient_norms(pairs, clip_gradient_norm) if clip_gradient_norm > 0 else pairs

    given = (total_loss, optimizer, global_step, update_ops, variables_to_train)
    return create_train_op(*given, adjust, summarize_gradients, check_numerics=check_numerics)


def _summarize_norm(tag: str, gradients: list[Any]) -> None:
    present = [one for one in gradients if one is not None]
    scalar_summary(tag, tf.linalg.global_norm(present) if present else 0.0)


def _summarize_each(pairs: Pairs, wanted: list[str]) -> None:
    for gradient, variable in pairs:
        label = variable.name.replace(":", "_")
        if gradient is not None and "gradients" in wanted:
            histogram_summary(f"gradients/{label}", getattr(gradient, "values", gradient))
        if gradient is not None and "gradient_norm" in wanted:
            _summarize_norm(f"gradient_norm/{label}", [gradient])


def _clipped_together(pairs: Pairs, limit: Any) -> Pairs:
    if callable(limit):
        return list(limit(pairs))
    gradients, variables = zip(*pairs, strict=True)
    if all(one is None for one in gradients):
        return pairs
    return list(zip(tf.clip_by_global_norm(gradients, limit)[0], variables, strict=True))


def optimize_loss(
    loss: TensorLike,
    global_step: IntLike,
    learning_rate: TensorLike,
    optimizer: Any,
    gradient_noise_scale: TensorLike | None = None,
    gradient_multipliers: dict[Any, Any] | None = None,
    clip_gradients: Any = None,
    learning_rate_decay_fn: Callable[[Any, Any], Any] | None = None,
    update_ops: Any = None,
    variables: Any = None,
    name: str | None = None,
    summaries: list[str] | None = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Update:
    """`optimizer` is a name, an optimizer, or a function of the rate. A rate that is a float becomes a variable."""
    refuse_arguments(gradient_noise_scale=gradient_noise_scale)
    step, rate = get_global_step() if global_step is None else global_step, learning_rate
    wanted = ["loss", "learning_rate", "global_gradient_norm"] if summaries is None else summaries
    shows_norms = "global_gradient_norm" in wanted or "gradient_norm" in wanted
    with variable_scope(name, "OptimizeLoss"):
        if isinstance(rate, float):
            rate = get_variable("learning_rate", [], initializer=constant_initializer(rate), trainable=False)
        if rate is not None and learning_rate_decay_fn is not None:
            rate = learning_rate_decay_fn(rate, step)
            if "learning_rate" in wanted:
                scalar_summary("learning_rate", rate)
        if not isinstance(optimizer, Optimizer):
            make = _NAMED_OPTIMIZERS[optimizer] if isinstance(optimizer, str) else optimizer
            optimizer = make() if rate is None else make(rate)
        pairs = _multiplied(_slopes(optimizer, loss, variables), gradient_multipliers or {}, lambda one: one.name)
        if shows_norms:
            _summarize_norm("global_norm/gradient_norm", [gradient for gradient, _ in pairs])
        if clip_gradients is not None:
            pairs = _clipped_together(pairs, clip_gradients)
        if "loss" in wanted and loss is not None:
            scalar_summary("loss", loss)
        _summarize_each(pairs, wanted)
        if shows_norms and clip_gradients is not None:
            _summarize_norm("global_norm/clipped_gradient_norm", [gradient for gradient, _ in pairs])
        return _training(optimizer, loss, pairs, step if increment_global_step else None, update_ops, False)
