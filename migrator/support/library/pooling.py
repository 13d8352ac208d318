"""Pooling layers."""

from __future__ import annotations

import tensorflow as tf

from migrator.support.hints import Sizes, TensorLike
from migrator.support.library.layer import Layer
from migrator.support.library.spatial import pool_windows


class Pooling(Layer):
    kind: str
    rank: int

    def __init__(
        self,
        pool_size: Sizes,
        strides: Sizes,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        self._options = (pool_size, strides, padding, data_format)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return pool_windows(self.kind, self.rank, inputs, *self._options)


class MaxPooling1D(Pooling):
    kind, rank = "max", 1


def max_pooling1d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    return pool_windows("max", 1, inputs, pool_size, strides, padding, data_format)


class MaxPooling2D(Pooling):
    kind, rank = "max", 2


def max_pooling2d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    return pool_windows("max", 2, inputs, pool_size, strides, padding, data_format)


class MaxPooling3D(Pooling):
    kind, rank = "max", 3


def max_pooling3d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    return pool_windows("max", 3, inputs, pool_size, strides, padding, data_format)


class AveragePooling1D(Pooling):
    kind, rank = "avg", 1


def average_pooling1d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    return pool_windows("avg", 1, inputs, pool_size, strides, padding, data_format)


class AveragePooling2D(Pooling):
    kind, rank = "avg", 2


def average_pooling2d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    return pool_windows("avg", 2, inputs, pool_size, strides, padding, data_format)


class AveragePooling3D(Pooling):
    kind, rank = "avg", 3


def average_pooling3d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    return pool_windows("avg", 3, inputs, pool_size, strides, padding, data_format)
