"""Slim's normalization layers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from migrator.support.collections import add_to_collection
from migrator.support.hints import BoolLike, ShapeLike, TensorFunction, TensorLike
from migrator.support.initializers import ones_initializer, zeros_initializer
from migrator.support.library.arg_scope import add_arg_scope
from migrator.support.library.batch_norm import normalize_batch
from migrator.support.library.layer import known_size, refuse_arguments
from migrator.support.library.slim import slim_outputs, slim_weight
from migrator.support.library.spatial import from_channels_last, is_channels_first, to_channels_last
from migrator.support.scopes import variable_scope
from migrator.support.store import VariableScope


def _norm_weights(
    wanted: dict[str, bool],
    shape: ShapeLike,
    dtype: tf.DType,
    initializers: dict[str, Any] | None,
    regularizers: dict[str, Any] | None,
    trainable: bool,
    collections: Iterable[str] | None,
) -> dict[str, Any]:
    """The wanted variables by name, made in the order given, and None for the others."""
    weights = dict.fromkeys(wanted)
    for name in filter(wanted.get, wanted):
        default = ones_initializer() if name in ("gamma", "moving_variance") else zeros_initializer()
        learned = name in ("beta", "gamma")
        initializer = (initializers or {}).get(name, default)
        regularizer = (regularizers or {}).get(name) if learned else None
        weights[name] = slim_weight(name, shape, dtype, initializer, regularizer, trainable and learned, collections)
    return weights


@add_arg_scope
def batch_norm(
    inputs: TensorLike,
    decay: TensorLike = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: TensorFunction | None = None,
    param_initializers: dict[str, Any] | None = None,
    param_regularizers: dict[str, Any] | None = None,
    updates_collections: Any = "update_ops",
    is_training: BoolLike = True,
    reuse: bool | str | None = None,
    variables_collections: Any = None,
    outputs_collections: Iterable[str] | None = None,
    trainable: bool = True,
    batch_weights: TensorLike | None = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: VariableScope | str | None = None,
    renorm: bool = False,
    renorm_clipping: object = None,
    renorm_decay: float = 0.99,
    adjustment: object = None,
) -> tf.Tensor:
    """The updates of the moving averages join `updates_collections`. If that is None, they run at once."""
    refuse_arguments(
        batch_weights=batch_weights,
        zero_debias_moving_mean=zero_debias_moving_mean,
        renorm=renorm,
        adjustment=adjustment,
    )
    inputs = tf.convert_to_tensor(inputs)
    rank = len(inputs.shape)
    axis = 1 if is_channels_first(data_format) else rank - 1
    fused = fused in (None, True) and rank in (2, 4)
    # Slim had three implementations. They differ in the order of the variables, in whether regularizers count,
    # and in whether an untrainable layer moves its averages.
    as_layer = updates_collections == "update_ops" and not (fused and rank == 2)
    wanted = {"gamma": scale, "beta": center} if as_layer else {"beta": center, "gamma": scale}
    wanted.update(moving_mean=True, moving_variance=True)
    regularizers = param_regularizers if as_layer or fused else None
    with variable_scope(scope, "BatchNorm", reuse=reuse):
        shape, dtype = [known_size(inputs.shape, axis)], tf.float64 if inputs.dtype == tf.float64 else tf.float32
        made = _norm_weights(wanted, shape, dtype, param_initializers, regularizers, trainable, variables_collections)
        variables = (made["gamma"], made["beta"], made["moving_mean"], made["moving_variance"])
        outputs, updates = normalize_batch(inputs, [axis], variables, epsilon, decay, is_training, fused)
        for update in updates if trainable or not as_layer else ():
            if updates_collections is None:
                with tf.control_dependencies([tf.convert_to_tensor(update)]):
                    outputs = tf.identity(outputs)
            else:
                for key in tf.nest.flatten(updates_collections):
                    add_to_collection(key, update)
        return slim_outputs(outputs, activation_fn, outputs_collections)


@add_arg_scope
def layer_norm(
    inputs: TensorLike,
    center: bool = True,
    scale: bool = True,
    activation_fn: TensorFunction | None = None,
    reuse: bool | str | None = None,
    variables_collections: Any = None,
    outputs_collections: Iterable[str] | None = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: VariableScope | str | None = None,
) -> tf.Tensor:
    with variable_scope(scope, "LayerNorm", reuse=reuse):
        inputs = tf.convert_to_tensor(inputs)
        wanted, shape = {"beta": center, "gamma": scale}, inputs.shape[begin_params_axis:]
        made = _norm_weights(wanted, shape, inputs.dtype, None, None, trainable, variables_collections)
        moments = tf.nn.moments(inputs, list(range(len(inputs.shape)))[begin_norm_axis:], keepdims=True)
        epsilon = 1e-3 if inputs.dtype == tf.float16 else 1e-12
        outputs = tf.nn.batch_normalization(inputs, *moments, made["beta"], made["gamma"], epsilon)
        return slim_outputs(outputs, activation_fn, outputs_collections)


@add_arg_scope
def instance_norm(
    inputs: TensorLike,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: TensorFunction | None = None,
    param_initializers: dict[str, Any] | None = None,
    reuse: bool | str | None = None,
    variables_collections: Any = None,
    outputs_collections: Iterable[str] | None = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: VariableScope | str | None = None,
) -> tf.Tensor:
    with variable_scope(scope, "InstanceNorm", reuse=reuse):
        inputs = to_channels_last(tf.convert_to_tensor(inputs), data_format)
        wanted, shape = {"beta": center, "gamma": scale}, [known_size(inputs.shape, -1)]
        made = _norm_weights(wanted, shape, inputs.dtype, param_initializers, None, trainable, variables_collections)
        moments = tf.nn.moments(inputs, list(range(1, len(inputs.shape) - 1)), keepdims=True)
        outputs = tf.nn.batch_normalization(inputs, *moments, made["beta"], made["gamma"], epsilon)
        return slim_outputs(from_channels_last(outputs, data_format), activation_fn, outputs_collections)
