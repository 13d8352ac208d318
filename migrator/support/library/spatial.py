"""Convolution and pooling over channels-last tensors, for any number of spatial axes."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from migrator.support.hints import Sizes, TensorLike


def per_axis(value: Any, rank: int) -> list[int]:
    """A size for each spatial axis, from one number or from a sequence."""
    sizes = [int(size) for size in value] if np.ndim(value) else [int(value)] * rank
    if len(sizes) != rank:
        raise ValueError(f"expected one number or {rank} of them, not {value!r}")
    return sizes


def is_channels_first(data_format: str | None) -> bool:
    if data_format in (None, "channels_last", "NWC", "NHWC", "NDHWC"):
        return False
    if data_format in ("channels_first", "NCW", "NCHW", "NCDHW"):
        return True
    raise ValueError(f"unknown data format {data_format!r}")


def to_channels_last(tensor: tf.Tensor, data_format: str | None) -> tf.Tensor:
    """Most CPU kernels take no other layout."""
    return tf.transpose(tensor, [0, *range(2, tensor.shape.rank), 1]) if is_channels_first(data_format) else tensor


def from_channels_last(tensor: tf.Tensor, data_format: str | None) -> tf.Tensor:
    if not is_channels_first(data_format):
        return tensor
    return tf.transpose(tensor, [0, tensor.shape.rank - 1, *range(1, tensor.shape.rank - 1)])


def convolve(inputs: tf.Tensor, kernel: tf.Variable, strides: list[int], padding: str, rates: list[int]) -> tf.Tensor:
    # Without an explicit format, the eager gradient of a 3-D convolution fails.
    return tf.nn.convolution(inputs, kernel, strides, padding, ("NWC", "NHWC", "NDHWC")[len(strides) - 1], rates)


def convolve_transposed(inputs: tf.Tensor, kernel: tf.Variable, strides: list[int], padding: str) -> tf.Tensor:
    """A transposed convolution, with the output size that the strides and the padding imply."""
    *window, filters, _ = kernel.shape
    extras = [max(size - stride, 0) if padding == "VALID" else 0 for size, stride in zip(window, strides, strict=True)]

    def output_shape(batch: Any, *sizes: Any) -> list[Any]:
        grown = zip(sizes[:-1], strides, extras, strict=True)
        return [batch, *(None if size is None else size * stride + extra for size, stride, extra in grown), filters]

    shape = tf.stack(output_shape(*tf.unstack(tf.shape(inputs))))
    outputs = tf.nn.conv_transpose(inputs, kernel, shape, strides, padding)
    outputs.set_shape(output_shape(*inputs.shape))
    return outputs


def pool_windows(
    kind: str, rank: int, inputs: TensorLike, pool_size: Sizes, strides: Sizes, padding: str, data_format: str | None
) -> tf.Tensor:
    """The "max" or "avg" of each window."""
    inputs = to_channels_last(tf.convert_to_tensor(inputs), data_format)
    pool = getattr(tf.nn, f"{kind}_pool{rank}d")
    outputs = pool(inputs, [1, *per_axis(pool_size, rank), 1], [1, *per_axis(strides, rank), 1], padding.upper())
    return from_channels_last(outputs, data_format)
