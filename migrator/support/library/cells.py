"""Recurrent cells. A cell maps `(inputs, state)` to `(output, next state)`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from migrator.support.hints import DTypeLike, InitializerLike, IntLike, Nest, TensorFunction
from migrator.support.initializers import constant_initializer
from migrator.support.library.layer import Layer, activation_function, known_size, refuse_arguments
from migrator.support.scopes import get_variable, get_variable_scope, variable_scope
from migrator.support.store import VariableScope


class LSTMStateTuple(NamedTuple):
    c: Any
    h: Any

    @property
    def dtype(self) -> tf.DType:
        return self.c.dtype


class RNNCell(Layer):  # bundle: members in use
    """A subclass defines the two sizes, and either `call`, with `build` if it likes, or `__call__` itself."""

    state_size: Any
    output_size: Any

    def __call__(self, inputs: Nest, state: Nest, scope: VariableScope | str | None = None) -> tuple[Nest, Nest]:  # type: ignore[override]
        # Entering the open scope again frees the default name afterwards, so two stacks there get the same name.
        outer = scope or get_variable_scope()
        with variable_scope(outer, custom_getter=self._get_and_hold, auxiliary_name_scope=bool(scope)) as entered:
            return super().__call__(inputs, state, scope=entered if scope else None)

    def _get_and_hold(self, getter: Callable, *args: Any, **kwargs: Any) -> Nest:
        """Lists what `get_variable` gives among the weights. One from `add_weight` is so listed twice, as in TF1."""
        weight, held = getter(*args, **kwargs), self._made["_held"]
        if isinstance(weight, tf.Variable) and not any(weight is one for one in held):
            held.append(weight)
        return weight

    def zero_state(self, batch_size: IntLike, dtype: DTypeLike) -> Nest:
        batch = tf.reshape(batch_size, []) if tf.is_tensor(batch_size) else batch_size
        return tf.nest.map_structure(lambda size: tf.zeros([batch, *tf.TensorShape(size)], dtype), self.state_size)

    def get_initial_state(
        self, inputs: Nest = None, batch_size: IntLike | None = None, dtype: DTypeLike | None = None
    ) -> Nest:
        if inputs is None:
            return self.zero_state(batch_size, dtype)
        return self.zero_state(batch_size_of(inputs, 0), inputs.dtype)


class LayerRNNCell(RNNCell):
    """A cell that is named as layers are: a second one in the same scope gets a number."""

    def __call__(self, inputs: Nest, state: Nest, scope: VariableScope | str | None = None) -> tuple[Nest, Nest]:  # type: ignore[override]
        return Layer.__call__(self, inputs, state, scope=scope)


def batch_size_of(tensor: tf.Tensor, axis: int) -> Nest:
    """A number where the size is known, so that it reaches the static shapes that follow from it."""
    return (tensor.shape.rank and tensor.shape[axis]) or tf.shape(tensor)[axis]


def _affine(inputs: tf.Tensor, state: Nest, kernel: tf.Variable, bias: tf.Variable) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(tf.concat([inputs, state], 1), kernel), bias)


def linear_map(
    args: Any,
    output_size: int,
    bias: bool,
    bias_initializer: InitializerLike | None = None,
    kernel_initializer: InitializerLike | None = None,
) -> tf.Tensor:
    """`concat(args) @ kernel + bias`, with those variables taken from the open scope."""
    joined = tf.concat(tf.nest.flatten(args), 1)
    kernel = get_variable("kernel", [known_size(joined.shape, 1), output_size], joined.dtype, kernel_initializer)
    outputs = tf.matmul(joined, kernel)
    if not bias:
        return outputs
    return tf.nn.bias_add(outputs, get_variable("bias", [output_size], joined.dtype, bias_initializer or tf.zeros))


class BasicRNNCell(LayerRNNCell):
    def __init__(
        self,
        num_units: int,
        activation: TensorFunction | str | None = None,
        reuse: bool | str | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(True, name, dtype, reuse)
        self.state_size = self.output_size = num_units
        self._activation = activation_function(activation or tf.tanh)

    def build(self, input_shape: tf.TensorShape) -> None:
        units = self.output_size
        self._kernel = self.add_weight("kernel", [known_size(input_shape, -1) + units, units])
        self._bias = self.add_weight("bias", [units], initializer="zeros")

    def call(self, inputs: tf.Tensor, state: Nest) -> tuple[Nest, Nest]:
        output = self._activation(_affine(inputs, state, self._kernel, self._bias))
        return output, output


class GRUCell(LayerRNNCell):
    _weight_names = ("gates/kernel", "gates/bias", "candidate/kernel", "candidate/bias")

    def __init__(
        self,
        num_units: int,
        activation: TensorFunction | str | None = None,
        reuse: bool | str | None = None,
        kernel_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(True, name, dtype, reuse)
        self.state_size = self.output_size = num_units
        self._activation = activation_function(activation or tf.tanh)
        self._initializers = (kernel_initializer, bias_initializer)

    def build(self, input_shape: tf.TensorShape) -> None:
        units, names, (kernel, bias) = self.output_size, self._weight_names, self._initializers
        depth = known_size(input_shape, -1) + units
        self._gate_kernel = self.add_weight(names[0], [depth, 2 * units], initializer=kernel)
        self._gate_bias = self.add_weight(names[1], [2 * units], initializer=bias or constant_initializer(1.0))
        self._candidate_kernel = self.add_weight(names[2], [depth, units], initializer=kernel)
        self._candidate_bias = self.add_weight(names[3], [units], initializer=bias or "zeros")

    def call(self, inputs: tf.Tensor, state: Nest) -> tuple[Nest, Nest]:
        reset, keep = tf.split(tf.sigmoid(_affine(inputs, state, self._gate_kernel, self._gate_bias)), 2, 1)
        candidate = self._activation(_affine(inputs, reset * state, self._candidate_kernel, self._candidate_bias))
        output = keep * state + (1 - keep) * candidate
        return output, output


class LSTMCell(LayerRNNCell):
    """An LSTM with optional peepholes, clipping and projection. `forget_bias` is added at run time, not stored."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: InitializerLike | None = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: TensorFunction | str | None = None,
        reuse: bool | str | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(True, name, dtype, reuse)
        refuse_arguments(num_unit_shards=num_unit_shards, num_proj_shards=num_proj_shards)
        self._num_units, self._num_proj = num_units, num_proj
        self._cell_clip, self._proj_clip = cell_clip, proj_clip
        self._use_peepholes, self._state_is_tuple = use_peepholes, state_is_tuple
        self._initializer, self._forget_bias = initializer, forget_bias
        self._activation = activation_function(activation or tf.tanh)
        self.output_size = num_proj or num_units
        self.state_size = (
            LSTMStateTuple(num_units, self.output_size) if state_is_tuple else num_units + self.output_size
        )

    def build(self, input_shape: tf.TensorShape) -> None:
        units, depth = self._num_units, known_size(input_shape, -1) + self.output_size
        self._kernel = self.add_weight("kernel", [depth, 4 * units], initializer=self._initializer)
        self._bias = self.add_weight("bias", [4 * units], initializer="zeros")
        gates = "fio" if self._use_peepholes else ""
        self._peepholes = {gate: self.add_weight(f"w_{gate}_diag", [units], None, self._initializer) for gate in gates}
        if self._num_proj:
            self._projection = self.add_weight("projection/kernel", [units, self._num_proj], None, self._initializer)

    def call(self, inputs: tf.Tensor, state: Nest) -> tuple[Nest, Nest]:
        c, h = state if self._state_is_tuple else tf.split(state, [self._num_units, self.output_size], 1)
        into, candidate, forget, out = tf.split(_affine(inputs, h, self._kernel, self._bias), 4, 1)

        def gate(name: str, logits: tf.Tensor, memory: tf.Tensor) -> tf.Tensor:
            return tf.sigmoid(logits + self._peepholes[name] * memory if self._peepholes else logits)

        c = gate("f", forget + self._forget_bias, c) * c + gate("i", into, c) * self._activation(candidate)
        if self._cell_clip is not None:
            c = tf.clip_by_value(c, -self._cell_clip, self._cell_clip)
        h = gate("o", out, c) * self._activation(c)
        if self._num_proj:
            h = tf.matmul(h, self._projection)
            if self._proj_clip is not None:
                h = tf.clip_by_value(h, -self._proj_clip, self._proj_clip)
        return h, LSTMStateTuple(c, h) if self._state_is_tuple else tf.concat([c, h], 1)


class BasicLSTMCell(LSTMCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: TensorFunction | str | None = None,
        reuse: bool | str | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        options: dict = {"activation": activation, "reuse": reuse, "name": name, "dtype": dtype}
        super().__init__(num_units, forget_bias=forget_bias, state_is_tuple=state_is_tuple, **options)


class MultiRNNCell(RNNCell):  # bundle: members in use
    """A stack of cells, each fed by the one before."""

    def __init__(self, cells: Sequence[RNNCell], state_is_tuple: bool = True) -> None:
        super().__init__()
        self._cells, self._state_is_tuple = list(cells), state_is_tuple
        self._sizes = tuple(cell.state_size for cell in self._cells)
        if not self._cells:
            raise ValueError("MultiRNNCell needs at least one cell")
        if not state_is_tuple and any(map(tf.nest.is_nested, self._sizes)):
            raise ValueError("cells whose state is a tuple need state_is_tuple=True")
        self.state_size = self._sizes if state_is_tuple else sum(self._sizes)
        self.output_size = self._cells[-1].output_size

    def zero_state(self, batch_size: IntLike, dtype: DTypeLike) -> Nest:
        if self._state_is_tuple:
            return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)
        return super().zero_state(batch_size, dtype)

    @property
    def weights(self) -> list[tf.Variable]:
        return [weight for cell in self._cells for weight in cell.weights]

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        states = state if self._state_is_tuple else tf.split(state, list(self._sizes), 1)
        next_states = []
        for index, cell in enumerate(self._cells):
            with variable_scope(f"cell_{index}"):
                inputs, next_state = cell(inputs, states[index])
            next_states.append(next_state)
        return inputs, tuple(next_states) if self._state_is_tuple else tf.concat(next_states, 1)
