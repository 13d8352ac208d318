"""Batch normalization, and the moving averages that it keeps."""

from __future__ import annotations

import tensorflow as tf

from migrator.support.collections import add_to_collection
from migrator.support.hints import BoolLike, InitializerLike, Nest, Sizes, TensorFunction, TensorLike
from migrator.support.library.layer import Layer, apply_layer, known_size, refuse_arguments
from migrator.support.updates import Update


def move_average(average: tf.Variable, value: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
    if tf.distribute.has_strategy():  # Each replica sees its own batch, and their averages must stay equal.
        value = tf.distribute.get_replica_context().all_reduce("MEAN", value)
    return tf.identity(average.assign_sub((average - value) * rate))


def normalized_with_moments(
    inputs: tf.Tensor,
    axes: list[int],
    variables: tuple[tf.Variable | None, tf.Variable | None, tf.Variable, tf.Variable],
    epsilon: float,
    momentum: TensorLike,
    training: BoolLike,
    fused: bool,
) -> tuple[tf.Tensor, list[tf.Tensor], tf.Tensor]:
    """Normalize over all but `axes`. Gives the outputs, the batch's mean and variance, and the averages' rate.

    `variables` are gamma and beta, which may be None, and the two averages. The fused kernel differs in its numbers:
    it has a floor under epsilon, and its moving variance follows the unbiased estimate.
    """
    gamma, beta, *averages = variables
    rank = inputs.shape.rank

    def plain(is_training: bool) -> tuple[tf.Tensor, ...]:
        shape = [inputs.shape[axis] if axis in axes else 1 for axis in range(rank)]
        values = tf.cast(inputs, averages[0].dtype)
        moments = tf.nn.moments(values, [a for a in range(rank) if a not in axes]) if is_training else averages
        mean, variance, offset, scale = (x if x is None else tf.reshape(x, shape) for x in (*moments, beta, gamma))
        outputs = tf.nn.batch_normalization(values, mean, variance, offset, scale, epsilon)
        return tf.cast(outputs, inputs.dtype), *(tf.reshape(moment, averages[0].shape) for moment in moments)

    def in_one_kernel(is_training: bool) -> tuple[tf.Tensor, ...]:
        outputs, mean, variance, *_ = tf.raw_ops.FusedBatchNormV3(
            x=inputs if rank == 4 else inputs[:, None, None],
            scale=tf.ones(averages[0].shape) if gamma is None else gamma,
            offset=tf.zeros(averages[0].shape) if beta is None else beta,
            mean=[] if is_training else averages[0],
            variance=[] if is_training else averages[1],
            epsilon=max(epsilon, 1.001e-5),
            data_format="NHWC" if axes == [rank - 1] else "NCHW",
            is_training=is_training,
        )
        return outputs if rank == 4 else tf.squeeze(outputs, [1, 2]), mean, variance

    normalize = in_one_kernel if fused else plain
    rate = tf.cast(1.0 - momentum, averages[0].dtype)
    if tf.is_tensor(training):
        outputs, *moments = tf.cond(training, lambda: normalize(True), lambda: normalize(False))
        rate *= tf.cast(training, rate.dtype)
    elif training:
        outputs, *moments = normalize(True)
    else:
        return normalize(False)[0], [], rate
    return outputs, moments, rate


def normalize_batch(
    inputs: tf.Tensor,
    axes: list[int],
    variables: tuple[tf.Variable | None, tf.Variable | None, tf.Variable, tf.Variable],
    epsilon: float,
    momentum: TensorLike,
    training: BoolLike,
    fused: bool,
) -> tuple[tf.Tensor, list[Update]]:
    """The outputs, and the updates of the moving mean and variance."""
    outputs, moments, rate = normalized_with_moments(inputs, axes, variables, epsilon, momentum, training, fused)

    def update(average: tf.Variable, value: tf.Tensor, name: str) -> Update:
        made = Update(lambda: move_average(average, value, rate))
        vars(made).update(variable=average, op_name=name)
        return made

    is_chosen = tf.is_tensor(training) and not fused
    names = ("cond_2/Merge", "cond_3/Merge") if is_chosen else ("AssignMovingAvg", "AssignMovingAvg_1")
    return outputs, list(map(update, variables[2:], moments, names))


class BatchNormalization(Layer):
    """Its moving averages change only in steps that run the `update_ops` collection."""

    updates_key = "update_ops"

    def __init__(
        self,
        axis: Sizes = -1,
        momentum: TensorLike = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: InitializerLike | str = "zeros",
        gamma_initializer: InitializerLike | str = "ones",
        moving_mean_initializer: InitializerLike | str = "zeros",
        moving_variance_initializer: InitializerLike | str = "ones",
        beta_regularizer: TensorFunction | None = None,
        gamma_regularizer: TensorFunction | None = None,
        beta_constraint: TensorFunction | None = None,
        gamma_constraint: TensorFunction | None = None,
        renorm: bool = False,
        renorm_clipping: object = None,
        renorm_momentum: float = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: object = None,
        name: str | None = None,
        _reuse: bool | str | None = None,
    ) -> None:
        super().__init__(trainable, name, None, _reuse)
        refuse_arguments(renorm=renorm, virtual_batch_size=virtual_batch_size, adjustment=adjustment)
        self.axis: Nest = axis  # a list, once the layer is built
        self.momentum, self.epsilon = momentum, epsilon
        self.center, self.scale, self.fused = center, scale, fused
        self._gamma_options = (gamma_initializer, gamma_regularizer, True, gamma_constraint)
        self._beta_options = (beta_initializer, beta_regularizer, True, beta_constraint)
        self._average_initializers = (moving_mean_initializer, moving_variance_initializer)

    def build(self, input_shape: tf.TensorShape) -> None:
        rank = len(input_shape)
        self.axis = sorted(axis % rank for axis in tf.nest.flatten(self.axis))
        self.fused = self.fused in (None, True) and rank == 4 and self.axis in ([1], [3])
        shape = [known_size(input_shape, axis) if axis in self.axis else 1 for axis in range(rank)]
        if len(self.axis) == 1:
            shape = [shape[self.axis[0]]]
        dtype = tf.float64 if self.dtype == tf.float64 else tf.float32
        mean, variance = self._average_initializers
        self.gamma = self.add_weight("gamma", shape, dtype, *self._gamma_options) if self.scale else None
        self.beta = self.add_weight("beta", shape, dtype, *self._beta_options) if self.center else None
        self.moving_mean = self.add_weight("moving_mean", shape, dtype, mean, trainable=False)
        self.moving_variance = self.add_weight("moving_variance", shape, dtype, variance, trainable=False)

    def call(self, inputs: tf.Tensor, training: BoolLike = False) -> tf.Tensor:
        variables = (self.gamma, self.beta, self.moving_mean, self.moving_variance)
        outputs, updates = normalize_batch(
            inputs, self.axis, variables, self.epsilon, self.momentum, training, bool(self.fused)
        )
        for update in updates if self.trainable else ():
            add_to_collection(self.updates_key, update)
        return outputs


def batch_normalization(
    inputs: TensorLike,
    axis: Sizes = -1,
    momentum: TensorLike = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    beta_initializer: InitializerLike | str = "zeros",
    gamma_initializer: InitializerLike | str = "ones",
    moving_mean_initializer: InitializerLike | str = "zeros",
    moving_variance_initializer: InitializerLike | str = "ones",
    beta_regularizer: TensorFunction | None = None,
    gamma_regularizer: TensorFunction | None = None,
    beta_constraint: TensorFunction | None = None,
    gamma_constraint: TensorFunction | None = None,
    training: BoolLike = False,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | str | None = None,
    renorm: bool = False,
    renorm_clipping: object = None,
    renorm_momentum: float = 0.99,
    fused: bool | None = None,
    virtual_batch_size: int | None = None,
    adjustment: object = None,
) -> tf.Tensor:
    """Apply a new `BatchNormalization` layer."""
    arguments = dict(locals())
    del arguments["inputs"], arguments["training"], arguments["reuse"]
    return apply_layer(BatchNormalization(**arguments, _reuse=reuse), inputs, training=training)
