"""Keras's layers. Most compute what their namesakes in `tf.layers` do."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import tensorflow as tf

from migrator.support.hints import BoolLike, InitializerLike, Nest, Sizes, TensorFunction
from migrator.support.library.batch_norm import BatchNormalization
from migrator.support.library.convolution import Conv1D, Conv2D, Conv2DTranspose, Conv3D
from migrator.support.library.dense import Dense, Dropout, Flatten
from migrator.support.library.keras.base import KerasLayer, is_training
from migrator.support.library.keras.functions import keras_activation
from migrator.support.library.spatial import per_axis, pool_windows


class _Activated(KerasLayer):
    activation: TensorFunction

    def __init__(self, *args: Nest, activation: TensorFunction | str | None = None, **kwargs: Nest) -> None:
        only_in_keras = (isinstance(one, str) and one in ("hard_sigmoid", "exponential") for one in args)
        super().__init__(
            *(keras_activation(one) if is_so else one for one, is_so in zip(args, only_in_keras, strict=True)), **kwargs
        )
        self.activation = keras_activation(activation or self.activation)


class KerasDense(_Activated, Dense):
    pass


class KerasConv1D(_Activated, Conv1D):
    pass


class KerasConv2D(_Activated, Conv2D):
    pass


class KerasConv3D(_Activated, Conv3D):
    pass


class KerasConv2DTranspose(_Activated, Conv2DTranspose):
    pass


class KerasFlatten(KerasLayer, Flatten):
    pass


class KerasDropout(KerasLayer, Dropout):
    def call(self, inputs: tf.Tensor, training: BoolLike | None = None) -> tf.Tensor:
        return super().call(inputs, is_training(training))


class KerasBatchNormalization(KerasLayer, BatchNormalization):
    updates_key = "keras_updates"

    def call(self, inputs: tf.Tensor, training: BoolLike | None = None) -> tf.Tensor:
        return super().call(inputs, is_training(training))


class _KerasPooling(KerasLayer):
    form: tuple[str, int]

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: str = "valid",
        data_format: str | None = None,
        **kwargs: Nest,
    ) -> None:
        super().__init__(**kwargs)
        self._options = (pool_size, strides or pool_size, padding, data_format)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return pool_windows(self.form[0], self.form[1], inputs, *self._options)


class KerasMaxPooling1D(_KerasPooling):
    form = "max", 1


class KerasMaxPooling2D(_KerasPooling):
    form = "max", 2


class KerasAveragePooling1D(_KerasPooling):
    form = "avg", 1


class KerasAveragePooling2D(_KerasPooling):
    form = "avg", 2


class KerasEmbedding(KerasLayer):
    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: InitializerLike | str = "uniform",
        embeddings_regularizer: TensorFunction | None = None,
        *,
        input_length: int | None = None,
        **kwargs: Nest,
    ) -> None:
        super().__init__(**{"dtype": tf.float32, "input_shape": [input_length], **kwargs})
        self._options = ([input_dim, output_dim], None, embeddings_initializer, embeddings_regularizer)

    def build(self, input_shape: object) -> None:
        self.embeddings = self.add_weight("embeddings", *self._options)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.nn.embedding_lookup(self.embeddings, inputs if inputs.dtype.is_integer else tf.cast(inputs, tf.int32))


class _Stateless(KerasLayer):
    def __init__(self, function: Callable[..., Nest], **kwargs: Nest) -> None:
        super().__init__(**kwargs)
        self._function = function

    def call(self, inputs: Nest) -> Nest:
        return self._function(inputs)


class KerasActivation(_Stateless):
    def __init__(self, activation: TensorFunction | str, **kwargs: Nest) -> None:
        super().__init__(keras_activation(activation), **kwargs)


class KerasReLU(_Stateless):
    def __init__(self, **kwargs: Nest) -> None:
        super().__init__(tf.nn.relu, **kwargs)


class KerasLeakyReLU(_Stateless):
    def __init__(self, alpha: float = 0.3, **kwargs: Nest) -> None:
        super().__init__(functools.partial(tf.nn.leaky_relu, alpha=alpha), **kwargs)


class KerasLambda(_Stateless):
    def __init__(self, function: Callable[..., Nest], **kwargs: Nest) -> None:
        super().__init__(function, **kwargs)


class KerasReshape(_Stateless):
    def __init__(self, target_shape: Sequence[int], **kwargs: Nest) -> None:
        def reshape(inputs: tf.Tensor) -> tf.Tensor:
            sizes, count = list(target_shape), inputs.shape[1:].num_elements()
            if -1 in sizes and count:
                sizes[sizes.index(-1)] = count // tf.TensorShape([one for one in sizes if one > 0]).num_elements()
            return tf.reshape(inputs, [tf.shape(inputs)[0], *sizes])

        super().__init__(reshape, **kwargs)


class KerasConcatenate(_Stateless):
    def __init__(self, axis: int = -1, **kwargs: Nest) -> None:
        super().__init__(functools.partial(tf.concat, axis=axis), **kwargs)


class KerasAdd(_Stateless):
    def __init__(self, **kwargs: Nest) -> None:
        super().__init__(functools.partial(_merged, tf.add), **kwargs)


class KerasMultiply(_Stateless):
    def __init__(self, **kwargs: Nest) -> None:
        super().__init__(functools.partial(_merged, tf.multiply), **kwargs)


def _merged(combine: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], inputs: Sequence[tf.Tensor]) -> tf.Tensor:
    """An input of lower rank gets its missing axes after the first."""
    rank = max(one.shape.rank for one in inputs)
    widened = (
        one[(slice(None), *[None] * (rank - one.shape.rank))] if one.shape.rank < rank else one for one in inputs
    )
    return functools.reduce(combine, widened)


def keras_add(inputs: Sequence[tf.Tensor], name: str | None = None) -> tf.Tensor:
    return KerasAdd(name=name)(inputs)


def keras_multiply(inputs: Sequence[tf.Tensor], name: str | None = None) -> tf.Tensor:
    return KerasMultiply(name=name)(inputs)


def keras_concatenate(inputs: Sequence[tf.Tensor], axis: int = -1, name: str | None = None) -> tf.Tensor:
    return KerasConcatenate(axis, name=name)(inputs)


class KerasGlobalAveragePooling1D(_Stateless):
    def __init__(self, **kwargs: Nest) -> None:
        super().__init__(functools.partial(tf.reduce_mean, axis=1), **kwargs)


class KerasGlobalAveragePooling2D(_Stateless):
    def __init__(self, **kwargs: Nest) -> None:
        super().__init__(functools.partial(tf.reduce_mean, axis=[1, 2]), **kwargs)


class KerasGlobalMaxPooling1D(_Stateless):
    def __init__(self, **kwargs: Nest) -> None:
        super().__init__(functools.partial(tf.reduce_max, axis=1), **kwargs)


class KerasUpSampling2D(_Stateless):
    def __init__(self, size: Sizes = 2, **kwargs: Nest) -> None:
        def enlarge(inputs: tf.Tensor) -> tf.Tensor:
            factors = per_axis(size, 2)
            outputs = tf.raw_ops.ResizeNearestNeighbor(images=inputs, size=tf.shape(inputs)[1:3] * factors)
            sizes = [known and known * factor for known, factor in zip(inputs.shape[1:3], factors, strict=True)]
            return tf.ensure_shape(outputs, [None, *sizes, None])

        super().__init__(enlarge, **kwargs)


class KerasGlobalMaxPooling2D(_Stateless):
    def __init__(self, **kwargs: Nest) -> None:
        super().__init__(functools.partial(tf.reduce_max, axis=[1, 2]), **kwargs)


class KerasSoftmax(_Stateless):
    def __init__(self, axis: int = -1, **kwargs: Nest) -> None:
        super().__init__(functools.partial(tf.nn.softmax, axis=axis), **kwargs)


class KerasPermute(_Stateless):
    def __init__(self, dims: Sequence[int], **kwargs: Nest) -> None:
        super().__init__(functools.partial(tf.transpose, perm=[0, *dims]), **kwargs)


class KerasRepeatVector(_Stateless):
    def __init__(self, n: int, **kwargs: Nest) -> None:
        super().__init__(lambda inputs: tf.tile(inputs[:, None], [1, n, 1]), **kwargs)


class KerasZeroPadding2D(_Stateless):
    def __init__(self, padding: Nest = 1, **kwargs: Nest) -> None:
        sides = [per_axis(one, 2) for one in ([padding] * 2 if isinstance(padding, int) else padding)]
        super().__init__(functools.partial(tf.pad, paddings=[[0, 0], *sides, [0, 0]]), **kwargs)


class KerasLayerNormalization(KerasLayer):
    """Over the last axis."""

    def __init__(self, *, epsilon: float = 1e-3, center: bool = True, scale: bool = True, **kwargs: Nest) -> None:
        super().__init__(**kwargs)
        self.epsilon, self.center, self.scale = epsilon, center, scale

    def build(self, input_shape: tf.TensorShape) -> None:
        self.gamma = self.add_weight("gamma", input_shape[-1:], initializer="ones") if self.scale else None
        self.beta = self.add_weight("beta", input_shape[-1:], initializer="zeros") if self.center else None

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        mean, variance = tf.nn.moments(inputs, [-1], keepdims=True)
        return tf.nn.batch_normalization(inputs, mean, variance, self.beta, self.gamma, self.epsilon)
