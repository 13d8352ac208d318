"""Convolution layers."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from migrator.support.hints import DTypeLike, InitializerLike, Sizes, TensorFunction, TensorLike
from migrator.support.library.activations import activate
from migrator.support.library.layer import Layer, activation_function, apply_layer, known_size, refuse_arguments
from migrator.support.library.spatial import (
    convolve,
    convolve_transposed,
    from_channels_last,
    is_channels_first,
    per_axis,
    to_channels_last,
)


class Conv(Layer):
    """`activation(convolution(inputs, kernel) + bias)`, over `rank` spatial axes."""

    rank: int

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Sizes = 1,
        activation: TensorFunction | str | None = None,
        use_bias: bool = True,
        kernel_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | str = "zeros",
        kernel_regularizer: TensorFunction | None = None,
        bias_regularizer: TensorFunction | None = None,
        activity_regularizer: TensorFunction | None = None,
        kernel_constraint: TensorFunction | None = None,
        bias_constraint: TensorFunction | None = None,
        trainable: bool = True,
        name: str | None = None,
        reuse: bool | str | None = None,
        dtype: DTypeLike | None = None,
        _reuse: bool | str | None = None,
    ) -> None:
        super().__init__(trainable, name, dtype, reuse or _reuse)
        refuse_arguments(activity_regularizer=activity_regularizer)
        self.filters = int(filters)
        self.kernel_size = per_axis(kernel_size, self.rank)
        self.strides = per_axis(strides, self.rank)
        self.dilation_rate = per_axis(dilation_rate, self.rank)
        self.padding = padding.upper()
        self.data_format = data_format
        self.activation = activation_function(activation)
        self.use_bias = use_bias
        self._kernel_options = (kernel_initializer, kernel_regularizer, True, kernel_constraint)
        self._bias_options = (bias_initializer, bias_regularizer, True, bias_constraint)

    def build(self, input_shape: tf.TensorShape) -> None:
        self._add_kernel(known_size(input_shape, 1 if is_channels_first(self.data_format) else -1))
        self.bias = self.add_weight("bias", [self.filters], None, *self._bias_options) if self.use_bias else None

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        outputs = self._convolve(to_channels_last(inputs, self.data_format))
        if self.use_bias:
            outputs = tf.nn.bias_add(outputs, self.bias)
        return activate(self.activation, from_channels_last(outputs, self.data_format))

    def _add_kernel(self, channels: int) -> None:
        self.kernel = self.add_weight(
            "kernel", [*self.kernel_size, channels, self.filters], None, *self._kernel_options
        )

    def _convolve(self, inputs: tf.Tensor) -> tf.Tensor:
        return convolve(inputs, self.kernel, self.strides, self.padding, self.dilation_rate)


class Conv1D(Conv):
    rank = 1

    def _convolve(self, inputs: tf.Tensor) -> tf.Tensor:
        if self.padding != "CAUSAL":
            return super()._convolve(inputs)
        inputs = tf.pad(inputs, [[0, 0], [self.dilation_rate[0] * (self.kernel_size[0] - 1), 0], [0, 0]])
        return convolve(inputs, self.kernel, self.strides, "VALID", self.dilation_rate)


class Conv2D(Conv):
    rank = 2


class Conv3D(Conv):
    rank = 3


class ConvTranspose(Conv):
    """Takes the arguments of `Conv`, without `dilation_rate`."""

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(filters, kernel_size, strides, padding, data_format, 1, *args, **kwargs)

    def _add_kernel(self, channels: int) -> None:
        self.kernel = self.add_weight(
            "kernel", [*self.kernel_size, self.filters, channels], None, *self._kernel_options
        )

    def _convolve(self, inputs: tf.Tensor) -> tf.Tensor:
        return convolve_transposed(inputs, self.kernel, self.strides, self.padding)


class Conv2DTranspose(ConvTranspose):
    rank = 2


class Conv3DTranspose(ConvTranspose):
    rank = 3


class SeparableConv(Conv):
    """A convolution of each channel alone, then one of size 1 that mixes the channels."""

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Sizes = 1,
        depth_multiplier: int = 1,
        activation: TensorFunction | str | None = None,
        use_bias: bool = True,
        depthwise_initializer: InitializerLike | None = None,
        pointwise_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | str = "zeros",
        depthwise_regularizer: TensorFunction | None = None,
        pointwise_regularizer: TensorFunction | None = None,
        bias_regularizer: TensorFunction | None = None,
        activity_regularizer: TensorFunction | None = None,
        depthwise_constraint: TensorFunction | None = None,
        pointwise_constraint: TensorFunction | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        geometry = (filters, kernel_size, strides, padding, data_format, dilation_rate)
        initializers = (pointwise_initializer, bias_initializer)
        regularizers = (pointwise_regularizer, bias_regularizer, activity_regularizer)
        super().__init__(
            *geometry, activation, use_bias, *initializers, *regularizers, pointwise_constraint, *args, **kwargs
        )
        self.depth_multiplier = depth_multiplier
        self._depthwise_options = (depthwise_initializer, depthwise_regularizer, True, depthwise_constraint)

    def _add_kernel(self, channels: int) -> None:
        shape = [*self.kernel_size, channels, self.depth_multiplier]
        self.depthwise_kernel = self.add_weight("depthwise_kernel", shape, None, *self._depthwise_options)
        shape = [*[1] * self.rank, channels * self.depth_multiplier, self.filters]
        self.pointwise_kernel = self.add_weight("pointwise_kernel", shape, None, *self._kernel_options)


class SeparableConv1D(SeparableConv):
    rank = 1

    def _convolve(self, inputs: tf.Tensor) -> tf.Tensor:
        kernels = self.depthwise_kernel[None], self.pointwise_kernel[None]
        strides, dilations = [1, *self.strides * 2, 1], [1, *self.dilation_rate]
        return tf.nn.separable_conv2d(inputs[:, None], *kernels, strides, self.padding, dilations=dilations)[:, 0]


class SeparableConv2D(SeparableConv):
    rank = 2

    def _convolve(self, inputs: tf.Tensor) -> tf.Tensor:
        kernels = self.depthwise_kernel, self.pointwise_kernel
        strides = [1, *self.strides, 1]
        return tf.nn.separable_conv2d(inputs, *kernels, strides, self.padding, dilations=self.dilation_rate)


def conv1d_layer(inputs: TensorLike, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Apply a new `Conv1D` layer, whose arguments follow `inputs`."""
    return apply_layer(Conv1D(*args, **kwargs), inputs)


def conv2d_layer(inputs: TensorLike, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Apply a new `Conv2D` layer, whose arguments follow `inputs`."""
    return apply_layer(Conv2D(*args, **kwargs), inputs)


def conv3d_layer(inputs: TensorLike, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Apply a new `Conv3D` layer, whose arguments follow `inputs`."""
    return apply_layer(Conv3D(*args, **kwargs), inputs)


def conv2d_transpose_layer(inputs: TensorLike, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Apply a new `Conv2DTranspose` layer, whose arguments follow `inputs`."""
    return apply_layer(Conv2DTranspose(*args, **kwargs), inputs)


def conv3d_transpose_layer(inputs: TensorLike, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Apply a new `Conv3DTranspose` layer, whose arguments follow `inputs`."""
    return apply_layer(Conv3DTranspose(*args, **kwargs), inputs)


def separable_conv1d_layer(inputs: TensorLike, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Apply a new `SeparableConv1D` layer, whose arguments follow `inputs`."""
    return apply_layer(SeparableConv1D(*args, **kwargs), inputs)


def separable_conv2d_layer(inputs: TensorLike, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Apply a new `SeparableConv2D` layer, whose arguments follow `inputs`."""
    return apply_layer(SeparableConv2D(*args, **kwargs), inputs)
