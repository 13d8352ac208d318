"""Contrib's rarer cells, and the private helpers that projects use in cells of their own."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from migrator.support.hints import DTypeLike, InitializerLike, IntLike, Nest, ShapeLike
from migrator.support.initializers import constant_initializer
from migrator.support.library.cell_wrappers import CellWrapper
from migrator.support.library.cells import LayerRNNCell, LSTMStateTuple, RNNCell
from migrator.support.library.layer import known_size
from migrator.support.scopes import get_variable
from migrator.support.store import VariableScope


class DeviceWrapper(CellWrapper):
    def __init__(self, cell: RNNCell, device: str | None) -> None:
        super().__init__(cell)
        self._device = device

    def __call__(self, inputs: Nest, state: Nest, scope: VariableScope | str | None = None) -> tuple[Nest, Nest]:  # type: ignore[override]
        with tf.device(self._device):
            return self.cell(inputs, state, scope)


class HighwayWrapper(CellWrapper):
    """A learned gate mixes the cell's input into its output."""

    def __init__(self, cell: RNNCell, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0) -> None:
        super().__init__(cell)
        self._is_coupled, self._bias = couple_carry_transform_gates, carry_bias_init

    def __call__(self, inputs: Nest, state: Nest, scope: VariableScope | str | None = None) -> tuple[Nest, Nest]:  # type: ignore[override]
        def gate(name: str, bias: float) -> tf.Tensor:
            size = known_size(inputs.shape, 1)
            weights = get_variable(f"{name}_w", [size, size])
            return tf.sigmoid(inputs @ weights + get_variable(f"{name}_b", [size], None, constant_initializer(bias)))

        outputs, state = self.cell(inputs, state, scope)
        carry = gate("carry", self._bias)
        return inputs * carry + outputs * (1 - carry if self._is_coupled else gate("transform", -self._bias)), state


class NASCell(LayerRNNCell):
    """The cell that architecture search found: a tree over eight projections of the input and the last output."""

    def __init__(
        self,
        num_units: int,
        num_proj: int | None = None,
        use_bias: bool = False,
        reuse: bool | str | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(True, name, dtype, reuse)
        self._units, self._projects, self._use_bias = num_units, num_proj is not None, use_bias
        self.output_size = num_proj or num_units
        self.state_size = LSTMStateTuple(num_units, self.output_size)

    def build(self, input_shape: tf.TensorShape) -> None:
        width = 8 * self._units
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.output_size, width])
        self.kernel = self.add_weight("kernel", [known_size(input_shape, -1), width])
        if self._use_bias:
            self.bias = self.add_weight("bias", [width], initializer=constant_initializer(0.0))
        if self._projects:
            self.projection_weights = self.add_weight("projection_weights", [self._units, self.output_size])

    def call(self, inputs: tf.Tensor, state: Nest) -> tuple[tf.Tensor, LSTMStateTuple]:
        memory, hidden = state
        recurrent = hidden @ self.recurrent_kernel + (self.bias if self._use_bias else 0)
        pairs = zip(tf.split(inputs @ self.kernel, 8, 1), tf.split(recurrent, 8, 1), strict=True)
        a, b, c, d, e, f, g, h = (new * old if at == 3 else new + old for at, (new, old) in enumerate(pairs))
        memory = tf.tanh(tf.tanh(tf.sigmoid(a) * tf.nn.relu(b)) + memory) * tf.tanh(tf.sigmoid(c) + tf.nn.relu(d))
        gate = tf.tanh(tf.tanh(tf.tanh(e) * tf.sigmoid(f)) + tf.sigmoid(tf.tanh(g) + tf.sigmoid(h)))
        hidden = tf.tanh(memory * gate)
        hidden = hidden @ self.projection_weights if self._projects else hidden
        return hidden, LSTMStateTuple(memory, hidden)


class ConvLSTMCell(RNNCell):
    """An LSTM over feature maps, whose gates are convolutions."""

    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: object = None,
        name: str = "conv_lstm_cell",
    ) -> None:
        super().__init__(name=name)
        self._window, self._channels = list(kernel_shape), output_channels
        self._use_bias, self._skips, self._forget_bias = use_bias, skip_connection, forget_bias
        size = tf.TensorShape([*input_shape[:-1], output_channels])
        self.state_size = LSTMStateTuple(size, size)
        self.output_size = tf.TensorShape([*input_shape[:-1], output_channels + input_shape[-1] * skip_connection])

    def call(self, inputs: tf.Tensor, state: Nest, scope: object = None) -> tuple[tf.Tensor, LSTMStateTuple]:
        memory, hidden = state
        joined = tf.concat([inputs, hidden], -1)
        shape = [*self._window, known_size(joined.shape, -1), 4 * self._channels]
        gates = tf.nn.convolution(joined, get_variable("kernel", shape, joined.dtype), padding="SAME")
        if self._use_bias:
            gates += get_variable("biases", shape[-1:], joined.dtype, constant_initializer(0.0))
        keep, news, forget, show = tf.split(gates, 4, -1)
        memory = tf.sigmoid(forget + self._forget_bias) * memory + tf.sigmoid(keep) * tf.tanh(news)
        outputs = tf.tanh(memory) * tf.sigmoid(show)
        outputs = tf.concat([outputs, inputs], -1) if self._skips else outputs
        return outputs, LSTMStateTuple(memory, outputs)


class Conv2DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_2d_lstm_cell", **kwargs: Nest) -> None:
        super().__init__(2, name=name, **kwargs)


class LinearMap:
    """`linear_map` as an object. It makes its variables at once, in the open scope."""

    def __init__(
        self,
        args: Nest,
        output_size: int,
        build_bias: bool,
        bias_initializer: InitializerLike | None = None,
        kernel_initializer: InitializerLike | None = None,
    ) -> None:
        parts = tf.nest.flatten(args)
        shape, dtype = [sum(known_size(part.shape, 1) for part in parts), output_size], parts[0].dtype
        self._kernel = get_variable("kernel", shape, dtype, kernel_initializer)
        self._bias = get_variable("bias", [output_size], dtype, bias_initializer or tf.zeros) if build_bias else None

    def __call__(self, args: Nest) -> tf.Tensor:
        outputs = tf.matmul(tf.concat(tf.nest.flatten(args), 1), self._kernel)
        return outputs if self._bias is None else tf.nn.bias_add(outputs, self._bias)


def joined_shape(prefix: IntLike | ShapeLike, suffix: IntLike | ShapeLike, static: bool = False) -> Nest:
    """Two sizes or shapes as one shape: a list if `static`, and otherwise a tensor."""
    parts = [tf.reshape(one, [-1]) if tf.is_tensor(one) else tf.TensorShape(one).as_list() for one in (prefix, suffix)]
    if not static:
        return tf.concat([tf.cast(part, tf.int32) for part in parts], 0)
    sizes = [size for part in parts for size in (tf.unstack(part) if tf.is_tensor(part) else part)]
    return tf.TensorShape([tf.get_static_value(size) for size in sizes]).as_list()


def zero_state_tensors(state_size: Nest, batch_size: IntLike, dtype: DTypeLike) -> Nest:
    return tf.nest.map_structure(lambda size: tf.zeros([batch_size, *tf.TensorShape(size)], dtype), state_size)


def shape_from_tensor(shape: ShapeLike) -> ShapeLike:
    """What is known of a shape that may be given as a tensor."""
    return tf.TensorShape(tf.get_static_value(shape)) if tf.is_tensor(shape) else shape


def is_like_cell(cell: object) -> bool:
    return callable(cell) and all(hasattr(cell, name) for name in ("output_size", "state_size", "zero_state"))


def assert_like_rnncell(cell_name: str, cell: object) -> None:
    if not is_like_cell(cell):
        raise TypeError(f"The argument {cell_name!r} ({cell}) is not an RNNCell")
