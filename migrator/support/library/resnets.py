"""Slim's residual networks, with the variable names of its published checkpoints."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from migrator.support.hints import BoolLike, Nest, TensorLike
from migrator.support.initializers import contrib_variance_scaling_initializer
from migrator.support.library.arg_scope import add_arg_scope, arg_scope
from migrator.support.library.layer import known_size
from migrator.support.library.regularizers import l2_regularizer
from migrator.support.library.slim import collect_named_outputs, slim_conv2d, slim_max_pool2d
from migrator.support.library.slim_extras import convert_collection_to_dict
from migrator.support.library.slim_norms import batch_norm
from migrator.support.scopes import variable_scope

ResnetOutputs = tuple[tf.Tensor, dict[str, tf.Tensor]]  # the output, and each layer's output by name
_UNITS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3), 200: (3, 24, 36, 3)}


class ResnetBlock(NamedTuple):
    scope: str
    unit_fn: Callable[..., tf.Tensor]
    args: Sequence[dict[str, int]]


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-5,
    batch_norm_scale: bool = True,
) -> Nest:
    norm = {"decay": batch_norm_decay, "epsilon": batch_norm_epsilon, "scale": batch_norm_scale}
    norm_options = {**norm, "updates_collections": "update_ops"}
    convolution_options = {
        "weights_regularizer": l2_regularizer(weight_decay),
        "weights_initializer": contrib_variance_scaling_initializer(),
        "activation_fn": tf.nn.relu,
        "normalizer_fn": batch_norm,
        "normalizer_params": norm_options,
    }
    with (
        arg_scope([slim_conv2d], **convolution_options),
        arg_scope([batch_norm], **norm_options),
        arg_scope([slim_max_pool2d], padding="SAME") as scope,
    ):
        return scope


def subsample(inputs: TensorLike, factor: int, scope: str | None = None) -> tf.Tensor:
    return inputs if factor == 1 else slim_max_pool2d(inputs, 1, stride=factor, scope=scope)


def conv2d_same(
    inputs: TensorLike, num_outputs: int, kernel_size: int, stride: int, rate: int = 1, scope: str | None = None
) -> tf.Tensor:
    """A convolution whose padding does not depend on the size of its input."""
    if stride > 1:
        total = (kernel_size - 1) * rate
        inputs = tf.pad(inputs, [[0, 0], *[[total // 2, total - total // 2]] * 2, [0, 0]])
    padding = "VALID" if stride > 1 else "SAME"
    return slim_conv2d(inputs, num_outputs, kernel_size, stride=stride, rate=rate, padding=padding, scope=scope)


@add_arg_scope
def stack_blocks_dense(
    net: tf.Tensor, blocks: Sequence[ResnetBlock], output_stride: float | None = None, outputs_collections: Nest = None
) -> tf.Tensor:
    """Once the strides have reached `output_stride`, later units dilate in place of striding."""
    reached = rate = 1
    for block in blocks:
        with variable_scope(block.scope, "block") as scope:
            for number, unit in enumerate(block.args, 1):
                with variable_scope(f"unit_{number}"):
                    if reached == output_stride:
                        net = block.unit_fn(net, rate=rate, **{**unit, "stride": 1})
                        rate *= unit.get("stride", 1)
                    else:
                        net = block.unit_fn(net, rate=1, **unit)
                        reached *= unit.get("stride", 1)
            net = collect_named_outputs(outputs_collections, scope.name, net)
    if output_stride not in (None, reached):
        raise ValueError("The target output_stride cannot be reached.")
    return net


@add_arg_scope
def bottleneck_v1(
    inputs: tf.Tensor,
    depth: int,
    depth_bottleneck: int,
    stride: int,
    rate: int = 1,
    outputs_collections: Nest = None,
    scope: str | None = None,
) -> tf.Tensor:
    with variable_scope(scope, "bottleneck_v1") as own:
        if depth == known_size(inputs.shape, -1):
            shortcut = subsample(inputs, stride, "shortcut")
        else:
            shortcut = slim_conv2d(inputs, depth, 1, stride=stride, activation_fn=None, scope="shortcut")
        net = slim_conv2d(inputs, depth_bottleneck, 1, stride=1, scope="conv1")
        net = conv2d_same(net, depth_bottleneck, 3, stride, rate, "conv2")
        net = slim_conv2d(net, depth, 1, stride=1, activation_fn=None, scope="conv3")
        return collect_named_outputs(outputs_collections, own.name, tf.nn.relu(shortcut + net))


@add_arg_scope
def bottleneck_v2(
    inputs: tf.Tensor,
    depth: int,
    depth_bottleneck: int,
    stride: int,
    rate: int = 1,
    outputs_collections: Nest = None,
    scope: str | None = None,
) -> tf.Tensor:
    """It normalizes and activates before its convolutions."""
    with variable_scope(scope, "bottleneck_v2") as own:
        linear = {"normalizer_fn": None, "activation_fn": None}
        net = batch_norm(inputs, activation_fn=tf.nn.relu, scope="preact")
        if depth == known_size(inputs.shape, -1):
            shortcut = subsample(inputs, stride, "shortcut")
        else:
            shortcut = slim_conv2d(net, depth, 1, stride=stride, scope="shortcut", **linear)
        net = slim_conv2d(net, depth_bottleneck, 1, stride=1, scope="conv1")
        net = conv2d_same(net, depth_bottleneck, 3, stride, rate, "conv2")
        net = slim_conv2d(net, depth, 1, stride=1, scope="conv3", **linear)
        return collect_named_outputs(outputs_collections, own.name, shortcut + net)


def _resnet_block(
    unit: Callable[..., tf.Tensor], scope: str, base_depth: int, num_units: int, stride: int
) -> ResnetBlock:
    sizes = {"depth": base_depth * 4, "depth_bottleneck": base_depth}
    return ResnetBlock(scope, unit, [{**sizes, "stride": one} for one in [1] * (num_units - 1) + [stride]])


def _resnet(
    version: int,
    inputs: TensorLike,
    blocks: Sequence[ResnetBlock],
    num_classes: int | None = None,
    is_training: BoolLike | None = True,
    global_pool: bool = True,
    output_stride: int | None = None,
    include_root_block: bool = True,
    reuse: bool | str | None = None,
    scope: str | None = None,
) -> ResnetOutputs:
    linear = {"activation_fn": None, "normalizer_fn": None}
    with variable_scope(scope, f"resnet_v{version}", reuse=reuse) as own:
        key, unit = f"{own.original_name_scope}_end_points", bottleneck_v1 if version == 1 else bottleneck_v2
        with (
            arg_scope([slim_conv2d, unit, stack_blocks_dense], outputs_collections=key),
            arg_scope([batch_norm], **{} if is_training is None else {"is_training": is_training}),
        ):
            net = tf.convert_to_tensor(inputs)
            if include_root_block:
                with arg_scope([slim_conv2d], **linear if version == 2 else {}):
                    net = conv2d_same(net, 64, 7, stride=2, scope="conv1")
                net = slim_max_pool2d(net, 3, stride=2, scope="pool1")
            net = stack_blocks_dense(net, blocks, output_stride and output_stride / (4 if include_root_block else 1))
            if version == 2:
                net = batch_norm(net, activation_fn=tf.nn.relu, scope="postnorm")
            if global_pool:
                net = tf.reduce_mean(net, [1, 2], keepdims=True)
            if num_classes is None:
                return net, convert_collection_to_dict(key)
            net = slim_conv2d(net, num_classes, 1, scope="logits", **linear)
            return net, {**convert_collection_to_dict(key), "predictions": tf.nn.softmax(net)}


def _standard_resnet(
    version: int,
    layers: int,
    inputs: TensorLike,
    num_classes: int | None = None,
    is_training: BoolLike | None = True,
    global_pool: bool = True,
    output_stride: int | None = None,
    reuse: bool | str | None = None,
    scope: str | None = None,
) -> ResnetOutputs:
    unit = bottleneck_v1 if version == 1 else bottleneck_v2
    blocks = [
        _resnet_block(unit, f"block{at + 1}", 64 << at, count, 2 if at < 3 else 1)
        for at, count in enumerate(_UNITS[layers])
    ]
    options = (num_classes, is_training, global_pool, output_stride, True, reuse)
    return _resnet(version, inputs, blocks, *options, scope)


def _standard_resnets(version: int) -> list[Callable[..., ResnetOutputs]]:
    return [functools.partial(_standard_resnet, version, n, scope=f"resnet_v{version}_{n}") for n in _UNITS]


resnet_v1_block = functools.partial(_resnet_block, bottleneck_v1)
resnet_v2_block = functools.partial(_resnet_block, bottleneck_v2)
resnet_v1, resnet_v2 = (functools.partial(_resnet, version) for version in (1, 2))
resnet_v1_50, resnet_v1_101, resnet_v1_152, resnet_v1_200 = _standard_resnets(1)
resnet_v2_50, resnet_v2_101, resnet_v2_152, resnet_v2_200 = _standard_resnets(2)
