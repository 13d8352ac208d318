"""Slim's layers. They apply ReLU unless told otherwise, and call their variables `weights` and `biases`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tensorflow as tf

from migrator.support.collections import add_to_collections
from migrator.support.hints import BoolLike, InitializerLike, Nest, ShapeLike, Sizes, TensorFunction, TensorLike
from migrator.support.initializers import xavier_initializer, zeros_initializer
from migrator.support.library.activations import activate
from migrator.support.library.arg_scope import add_arg_scope
from migrator.support.library.dense import dropout_layer, flatten_layer, project
from migrator.support.library.layer import known_size, layer_variable
from migrator.support.library.slim_variables import model_variable
from migrator.support.library.spatial import (
    convolve,
    convolve_transposed,
    from_channels_last,
    per_axis,
    pool_windows,
    to_channels_last,
)
from migrator.support.scopes import name_scope, variable_scope
from migrator.support.store import VariableScope, current_store

XAVIER = xavier_initializer()
ZEROS = zeros_initializer()
_PENALTY_NAMES = {"weights": "kernel", "biases": "bias"}


def slim_weight(
    name: str,
    shape: ShapeLike,
    dtype: tf.DType,
    initializer: InitializerLike,
    regularizer: TensorFunction | None,
    trainable: bool,
    collections: Iterable[str] | None,
    is_plain: bool = False,
) -> tf.Variable:
    """A model variable. `collections` is a list of further keys, or a dict of such lists by the variable's role.

    The regularizer of a plain one replaces the scope's, and its penalty goes by the variable's own name.
    """
    collections = get_variable_collections(collections, "weights" if name.endswith("_weights") else name)
    keys = list(dict.fromkeys(["variables", "model_variables", *(collections or ())]))
    if is_plain:
        return model_variable(name, shape, dtype, initializer, regularizer, trainable, keys)
    role = "_".join(_PENALTY_NAMES.get(word, word) for word in name.split("_"))
    return layer_variable(name, shape, dtype, initializer, regularizer, trainable, collections=keys, role=role)


def get_variable_collections(variables_collections: Nest, name: str) -> Iterable[str] | None:
    return variables_collections.get(name) if isinstance(variables_collections, dict) else variables_collections


def collect_named_outputs(collections: Iterable[str] | None, alias: str, outputs: tf.Tensor) -> tf.Tensor:
    if collections:
        outputs.aliases = [*getattr(outputs, "aliases", ()), alias.removesuffix("/")]
        add_to_collections(collections, outputs)
    return outputs


def slim_outputs(
    outputs: tf.Tensor, activation_fn: TensorFunction | None, collections: Iterable[str] | None
) -> tf.Tensor:
    """Activate a layer's outputs, and collect them under the name of the open scope."""
    outputs = outputs if activation_fn is None else activate(activation_fn, outputs)
    return collect_named_outputs(collections, current_store().scope.name, outputs)


class _OpOutputs:  # bundle: members in use
    """Collects the outputs of layers without variables. A program that has no other layers collects none."""

    def collect(self, outputs: tf.Tensor, keys: Nest, *names: Nest) -> tf.Tensor:  # bundle: with collect_named_outputs
        with (variable_scope if names[1] == "Dropout" else name_scope)(*names) as scope:
            return collect_named_outputs(keys, getattr(scope, "name", str(scope)), tf.identity(outputs))


def _op_outputs(outputs: tf.Tensor, collections: Iterable[str] | None, scope: Nest, default: str) -> tf.Tensor:
    return _OpOutputs().collect(outputs, collections, scope, default) if collections else outputs


def slim_pool(kind: str, rank: int, inputs: TensorLike, *options: Nest) -> tf.Tensor:
    *window, collections, scope = options
    return _op_outputs(pool_windows(kind, rank, inputs, *window), collections, scope, f"{kind.title()}Pool{rank}D")


def _bias_or_normalize(
    outputs: tf.Tensor,
    data_format: str | None,
    normalizer_fn: Callable | None,
    normalizer_params: Any,
    *bias_options: Any,
) -> tf.Tensor:
    """Finish channels-last `outputs`. A normalizer takes the place of the biases."""
    if normalizer_fn is not None:
        return normalizer_fn(from_channels_last(outputs, data_format), **(normalizer_params or {}))
    if bias_options[0] is not None:
        outputs = tf.nn.bias_add(outputs, slim_weight("biases", outputs.shape[-1:], outputs.dtype, *bias_options))
    return from_channels_last(outputs, data_format)


@add_arg_scope
def fully_connected(
    inputs: TensorLike,
    num_outputs: int,
    activation_fn: TensorFunction = tf.nn.relu,
    normalizer_fn: Callable | None = None,
    normalizer_params: dict[str, Any] | None = None,
    weights_initializer: InitializerLike = XAVIER,
    weights_regularizer: TensorFunction | None = None,
    biases_initializer: InitializerLike = ZEROS,
    biases_regularizer: TensorFunction | None = None,
    reuse: bool | str | None = None,
    variables_collections: Any = None,
    outputs_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: VariableScope | str | None = None,
) -> tf.Tensor:
    weight_options = (weights_initializer, weights_regularizer, trainable, variables_collections)
    bias_options = (biases_initializer, biases_regularizer, trainable, variables_collections)
    with variable_scope(scope, "fully_connected", reuse=reuse):
        inputs = tf.convert_to_tensor(inputs)
        shape = [known_size(inputs.shape, -1), num_outputs]
        outputs = project(inputs, slim_weight("weights", shape, inputs.dtype, *weight_options))
        outputs = _bias_or_normalize(outputs, None, normalizer_fn, normalizer_params, *bias_options)
        return slim_outputs(outputs, activation_fn, outputs_collections)


def slim_convolution(
    inputs: TensorLike,
    num_outputs: int,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: TensorLike = 1,
    activation_fn: TensorFunction = tf.nn.relu,
    normalizer_fn: Callable | None = None,
    normalizer_params: dict[str, Any] | None = None,
    weights_initializer: InitializerLike = XAVIER,
    weights_regularizer: TensorFunction | None = None,
    biases_initializer: InitializerLike = ZEROS,
    biases_regularizer: TensorFunction | None = None,
    reuse: bool | str | None = None,
    variables_collections: Any = None,
    outputs_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: VariableScope | str | None = None,
) -> tf.Tensor:
    """A convolution over as many spatial axes as the inputs have."""
    weight_options = (weights_initializer, weights_regularizer, trainable, variables_collections)
    bias_options = (biases_initializer, biases_regularizer, trainable, variables_collections)
    with variable_scope(scope, "Conv", reuse=reuse):
        inputs = to_channels_last(tf.convert_to_tensor(inputs), data_format)
        rank = len(inputs.shape) - 2
        shape = [*per_axis(kernel_size, rank), known_size(inputs.shape, -1), int(num_outputs)]
        weights = slim_weight("weights", shape, inputs.dtype, *weight_options)
        outputs = convolve(inputs, weights, per_axis(stride, rank), padding.upper(), per_axis(rate, rank))
        outputs = _bias_or_normalize(outputs, data_format, normalizer_fn, normalizer_params, *bias_options)
        return slim_outputs(outputs, activation_fn, outputs_collections)


@add_arg_scope
def slim_conv(*args: Any, **kwargs: Any) -> tf.Tensor:
    return slim_convolution(*args, **kwargs)


@add_arg_scope
def slim_conv1d(*args: Any, **kwargs: Any) -> tf.Tensor:
    return slim_convolution(*args, **kwargs)


@add_arg_scope
def slim_conv2d(*args: Any, **kwargs: Any) -> tf.Tensor:
    return slim_convolution(*args, **kwargs)


@add_arg_scope
def slim_conv3d(*args: Any, **kwargs: Any) -> tf.Tensor:
    return slim_convolution(*args, **kwargs)


def slim_transposed(
    inputs: TensorLike,
    num_outputs: int,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    activation_fn: TensorFunction = tf.nn.relu,
    normalizer_fn: Callable | None = None,
    normalizer_params: dict[str, Any] | None = None,
    weights_initializer: InitializerLike = XAVIER,
    weights_regularizer: TensorFunction | None = None,
    biases_initializer: InitializerLike = ZEROS,
    biases_regularizer: TensorFunction | None = None,
    reuse: bool | str | None = None,
    variables_collections: Any = None,
    outputs_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: VariableScope | str | None = None,
) -> tf.Tensor:
    weight_options = (weights_initializer, weights_regularizer, trainable, variables_collections)
    bias_options = (biases_initializer, biases_regularizer, trainable, variables_collections)
    inputs = to_channels_last(tf.convert_to_tensor(inputs), data_format)
    rank = len(inputs.shape) - 2
    with variable_scope(scope, f"Conv{rank}d_transpose", reuse=reuse):
        shape = [*per_axis(kernel_size, rank), int(num_outputs), known_size(inputs.shape, -1)]
        weights = slim_weight("weights", shape, inputs.dtype, *weight_options)
        outputs = convolve_transposed(inputs, weights, per_axis(stride, rank), padding.upper())
        outputs = _bias_or_normalize(outputs, data_format, normalizer_fn, normalizer_params, *bias_options)
        return slim_outputs(outputs, activation_fn, outputs_collections)


@add_arg_scope
def slim_conv2d_transpose(*args: Nest, **kwargs: Nest) -> tf.Tensor:
    return slim_transposed(*args, **kwargs)


@add_arg_scope
def slim_separable_conv2d(
    inputs: TensorLike,
    num_outputs: int | None,
    kernel_size: Sizes,
    depth_multiplier: int = 1,
    stride: Sizes = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: TensorLike = 1,
    activation_fn: TensorFunction = tf.nn.relu,
    normalizer_fn: Callable | None = None,
    normalizer_params: dict[str, Any] | None = None,
    weights_initializer: InitializerLike = XAVIER,
    pointwise_initializer: InitializerLike | None = None,
    weights_regularizer: TensorFunction | None = None,
    biases_initializer: InitializerLike = ZEROS,
    biases_regularizer: TensorFunction | None = None,
    reuse: bool | str | None = None,
    variables_collections: Any = None,
    outputs_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: VariableScope | str | None = None,
) -> tf.Tensor:
    """Convolve each channel alone, then mix the channels unless `num_outputs` is None."""
    weight_options = (weights_initializer, weights_regularizer, trainable, variables_collections)
    bias_options = (biases_initializer, biases_regularizer, trainable, variables_collections)
    with variable_scope(scope, "SeparableConv2d", reuse=reuse):
        inputs = to_channels_last(tf.convert_to_tensor(inputs), data_format)
        channels = known_size(inputs.shape, -1)
        shape = [*per_axis(kernel_size, 2), channels, int(depth_multiplier)]
        weights = slim_weight("depthwise_weights", shape, inputs.dtype, *weight_options, is_plain=num_outputs is None)
        strides = [1, *per_axis(stride, 2), 1]
        outputs = tf.nn.depthwise_conv2d(inputs, weights, strides, padding.upper(), dilations=per_axis(rate, 2))
        if num_outputs is not None:
            shape = [1, 1, channels * int(depth_multiplier), int(num_outputs)]
            initializer = weights_initializer if pointwise_initializer is None else pointwise_initializer
            weights = slim_weight("pointwise_weights", shape, inputs.dtype, initializer, *weight_options[1:])
            outputs = tf.nn.conv2d(outputs, weights, 1, "VALID")
        outputs = _bias_or_normalize(outputs, data_format, normalizer_fn, normalizer_params, *bias_options)
        return slim_outputs(outputs, activation_fn, outputs_collections)


@add_arg_scope
def slim_conv2d_in_plane(
    inputs: TensorLike,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: str = "SAME",
    activation_fn: TensorFunction = tf.nn.relu,
    normalizer_fn: Callable | None = None,
    normalizer_params: dict[str, object] | None = None,
    weights_initializer: InitializerLike = XAVIER,
    weights_regularizer: TensorFunction | None = None,
    biases_initializer: InitializerLike = ZEROS,
    biases_regularizer: TensorFunction | None = None,
    reuse: bool | str | None = None,
    variables_collections: Nest = None,
    outputs_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: VariableScope | str | None = None,
) -> tf.Tensor:
    """Convolve each channel alone, all with one kernel."""
    weight_options = (weights_initializer, weights_regularizer, trainable, variables_collections)
    bias_options = (biases_initializer, biases_regularizer, trainable, variables_collections)
    with variable_scope(scope, "ConvInPlane", reuse=reuse):
        inputs = tf.convert_to_tensor(inputs)
        kernel = slim_weight("weights", [*per_axis(kernel_size, 2), 1, 1], inputs.dtype, *weight_options)
        kernels = tf.repeat(kernel, known_size(inputs.shape, -1), axis=2)
        outputs = tf.nn.depthwise_conv2d(inputs, kernels, [1, *per_axis(stride, 2), 1], padding)
        outputs = _bias_or_normalize(outputs, None, normalizer_fn, normalizer_params, *bias_options)
        return slim_outputs(outputs, activation_fn, outputs_collections)


@add_arg_scope
def slim_bias_add(
    inputs: TensorLike,
    activation_fn: TensorFunction | None = None,
    initializer: InitializerLike = ZEROS,
    regularizer: TensorFunction | None = None,
    reuse: bool | str | None = None,
    variables_collections: Any = None,
    outputs_collections: Iterable[str] | None = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: VariableScope | str | None = None,
) -> tf.Tensor:
    with variable_scope(scope, "BiasAdd", reuse=reuse):
        inputs = to_channels_last(tf.convert_to_tensor(inputs), data_format)
        shape = [known_size(inputs.shape, -1)]
        biases = slim_weight("biases", shape, inputs.dtype, initializer, regularizer, trainable, variables_collections)
        outputs = from_channels_last(tf.nn.bias_add(inputs, biases), data_format)
        return slim_outputs(outputs, activation_fn, outputs_collections)


@add_arg_scope
def slim_max_pool2d(
    inputs: TensorLike,
    kernel_size: Sizes,
    stride: Sizes = 2,
    padding: str = "VALID",
    data_format: str = "NHWC",
    outputs_collections: Iterable[str] | None = None,
    scope: VariableScope | str | None = None,
) -> tf.Tensor:
    return slim_pool("max", 2, inputs, kernel_size, stride, padding, data_format, outputs_collections, scope)


@add_arg_scope
def slim_avg_pool2d(
    inputs: TensorLike,
    kernel_size: Sizes,
    stride: Sizes = 2,
    padding: str = "VALID",
    data_format: str = "NHWC",
    outputs_collections: Iterable[str] | None = None,
    scope: VariableScope | str | None = None,
) -> tf.Tensor:
    return slim_pool("avg", 2, inputs, kernel_size, stride, padding, data_format, outputs_collections, scope)


@add_arg_scope
def slim_dropout(
    inputs: TensorLike,
    keep_prob: TensorLike = 0.5,
    noise_shape: ShapeLike | None = None,
    is_training: BoolLike = True,
    outputs_collections: Iterable[str] | None = None,
    scope: VariableScope | str | None = None,
    seed: int | None = None,
) -> tf.Tensor:
    outputs = dropout_layer(inputs, 1 - keep_prob, noise_shape, seed, is_training)
    return _op_outputs(outputs, outputs_collections, scope, "Dropout")


@add_arg_scope
def slim_flatten(
    inputs: TensorLike, outputs_collections: Iterable[str] | None = None, scope: VariableScope | str | None = None
) -> tf.Tensor:
    return _op_outputs(flatten_layer(inputs), outputs_collections, scope, "Flatten")


@add_arg_scope
def slim_softmax(logits: TensorLike, scope: VariableScope | str | None = None) -> tf.Tensor:
    return tf.nn.softmax(logits)


@add_arg_scope
def one_hot_encoding(
    labels: TensorLike,
    num_classes: int,
    on_value: TensorLike = 1.0,
    off_value: TensorLike = 0.0,
    outputs_collections: Iterable[str] | None = None,
    scope: VariableScope | str | None = None,
) -> tf.Tensor:
    outputs = tf.one_hot(labels, num_classes, on_value, off_value)
    return _op_outputs(outputs, outputs_collections, scope, "OneHotEncoding")


def embed_sequence(
    ids: TensorLike,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    trainable: bool = True,
    scope: VariableScope | str | None = None,
    reuse: bool | str | None = None,
) -> tf.Tensor:
    """Look `ids` up in a table of embeddings. `unique` only ever changed the speed."""
    with variable_scope(scope, "EmbedSequence", reuse=reuse):
        shape = [vocab_size, embed_dim] if vocab_size and embed_dim else None
        table = model_variable(
            "embeddings", shape, initializer=initializer, regularizer=regularizer, trainable=trainable
        )
        return tf.nn.embedding_lookup(table, ids)


def _apply_in_turn(
    inputs: TensorLike,
    layer: Callable,
    calls: Sequence[Sequence[Any]],
    kind: str,
    scope: VariableScope | str | None = None,
    **kwargs: Any,
) -> tf.Tensor:
    # Variables are named after the layer function, under the name that it had in slim.
    name = getattr(getattr(layer, "func", layer), "__name__", kind.lower())
    if name.startswith("slim_"):
        name = name.removeprefix("slim_").replace("conv", "convolution")
    with variable_scope(scope, kind):
        outputs = tf.convert_to_tensor(inputs)
        for number, args in enumerate(calls, 1):
            outputs = layer(outputs, *args, scope=f"{scope or name}_{number}", **kwargs)
        return outputs


def slim_repeat(inputs: TensorLike, repetitions: int, layer: Callable, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Apply `layer` several times with the same arguments."""
    return _apply_in_turn(inputs, layer, [args] * repetitions, "Repeat", **kwargs)


def slim_stack(inputs: TensorLike, layer: Callable, stack_args: Sequence[Any], **kwargs: Any) -> tf.Tensor:
    """Apply `layer` once for each entry of `stack_args`."""
    calls = [args if isinstance(args, list | tuple) else [args] for args in stack_args]
    return _apply_in_turn(inputs, layer, calls, "Stack", **kwargs)


slim_linear = functools.partial(fully_connected, activation_fn=None)
slim_relu = functools.partial(fully_connected, activation_fn=tf.nn.relu)
