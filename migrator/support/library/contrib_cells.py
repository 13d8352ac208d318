"""The block cells, and the LSTM with layer normalization."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from migrator.support.hints import DTypeLike, Nest, TensorFunction, TensorLike
from migrator.support.initializers import constant_initializer
from migrator.support.library.cells import GRUCell, LSTMCell, LSTMStateTuple, RNNCell, linear_map
from migrator.support.library.dense import dropout_layer
from migrator.support.library.layer import Layer, refuse_arguments
from migrator.support.library.rnn import dynamic_rnn
from migrator.support.scopes import get_variable, get_variable_scope
from migrator.support.store import VariableScope


class LSTMBlockCell(LSTMCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: DTypeLike | None = None,
        reuse: bool | str | None = None,
        name: str = "lstm_cell",
    ) -> None:
        # With either, the gradient of the old kernel was not that of its result.
        refuse_arguments(cell_clip=cell_clip, use_peephole=use_peephole)
        super().__init__(num_units, forget_bias=forget_bias, reuse=reuse, name=name, dtype=dtype)


class LSTMBlockFusedCell(Layer):
    """Runs an LSTM over whole `[time, batch, depth]` sequences."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        reuse: bool | str | None = None,
        dtype: DTypeLike | None = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        super().__init__(True, name, dtype, reuse)
        self.num_units = num_units
        self._cell = LSTMBlockCell(num_units, forget_bias, cell_clip, use_peephole, dtype)

    def call(
        self,
        inputs: Nest,
        initial_state: Nest = None,
        dtype: DTypeLike | None = None,
        sequence_length: TensorLike | None = None,
    ) -> tuple[tf.Tensor, LSTMStateTuple]:
        inputs = tf.stack(inputs) if isinstance(inputs, list) else inputs
        state = None if initial_state is None else LSTMStateTuple(*initial_state)
        step: Any = _PinnedCell(self._cell, get_variable_scope())
        return dynamic_rnn(step, inputs, sequence_length, state, dtype or inputs.dtype, time_major=True)

    @property
    def weights(self) -> list[tf.Variable]:
        return self._cell.weights


class TimeReversedFusedRNN:
    """Runs a fused cell from the end of each sequence to its start."""

    def __init__(self, cell: LSTMBlockFusedCell) -> None:
        self._cell = cell

    def __call__(
        self,
        inputs: Nest,
        initial_state: Nest = None,
        dtype: DTypeLike | None = None,
        sequence_length: TensorLike | None = None,
        scope: VariableScope | str | None = None,
    ) -> tuple[tf.Tensor, LSTMStateTuple]:
        def reverse(steps: Nest) -> tf.Tensor:
            if sequence_length is None:
                return tf.reverse(steps, [0])
            return tf.reverse_sequence(steps, sequence_length, seq_axis=0, batch_axis=1)

        outputs, state = self._cell(reverse(inputs), initial_state, dtype, sequence_length, scope=scope)
        return reverse(outputs), state


class _PinnedCell:
    """A cell whose variables lie directly in the given scope."""

    def __init__(self, cell: RNNCell, scope: VariableScope | str) -> None:
        self.cell, self.scope = cell, scope
        self.output_size, self.zero_state = cell.output_size, cell.zero_state

    def __call__(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        return self.cell(inputs, state, self.scope)


class GRUBlockCellV2(GRUCell):
    def __init__(
        self,
        num_units: int | None = None,
        cell_size: int | None = None,
        reuse: bool | str | None = None,
        name: str = "gru_cell",
    ) -> None:
        if (num_units is None) == (cell_size is None):
            raise ValueError("give either num_units or cell_size")
        super().__init__(num_units or cell_size or 0, reuse=reuse, name=name)


class GRUBlockCell(GRUBlockCellV2):
    _weight_names = ("w_ru", "b_ru", "w_c", "b_c")


class LayerNormBasicLSTMCell(RNNCell):
    """Normalizes each gate and the memory, and drops from the candidate. `input_size` never had an effect."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: object = None,
        activation: TensorFunction = tf.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: TensorLike = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: bool | str | None = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self.state_size, self.output_size = LSTMStateTuple(num_units, num_units), num_units
        self._forget_bias, self._activation, self._normalizes = forget_bias, activation, layer_norm
        self._norm_starts = {"gamma": norm_gain, "beta": norm_shift}
        self._keep, self._seed = dropout_keep_prob, dropout_prob_seed

    def _normalized(self, values: tf.Tensor, part: str) -> tf.Tensor:
        if not self._normalizes:
            return values
        gain, shift = (
            get_variable(f"{part}/{name}", [self.output_size], values.dtype, constant_initializer(start))
            for name, start in self._norm_starts.items()
        )
        return tf.nn.batch_normalization(values, *tf.nn.moments(values, [1], keepdims=True), shift, gain, 1e-12)

    def call(self, inputs: tf.Tensor, state: Nest) -> tuple[Nest, Nest]:
        c, h = state
        logits = linear_map([inputs, h], 4 * self.output_size, False)
        if not self._normalizes:
            logits += get_variable("bias", [4 * self.output_size], logits.dtype)
        parts = ("input", "transform", "forget", "output")
        into, candidate, forget, out = map(self._normalized, tf.split(logits, 4, 1), parts)
        drops = tf.is_tensor(self._keep) or self._keep < 1
        candidate = dropout_layer(self._activation(candidate), 1.0 - self._keep, seed=self._seed, training=drops)
        c = self._normalized(c * tf.sigmoid(forget + self._forget_bias) + tf.sigmoid(into) * candidate, "state")
        h = self._activation(c) * tf.sigmoid(out)
        return h, LSTMStateTuple(c, h)
