"""Attention over an encoder's outputs, and the cell that uses it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from migrator.support.hints import DTypeLike, IntLike, Nest, TensorFunction, TensorLike
from migrator.support.initializers import constant_initializer
from migrator.support.library.cells import RNNCell, batch_size_of
from migrator.support.library.dense import Dense
from migrator.support.library.layer import known_size, refuse_arguments
from migrator.support.scopes import get_variable, variable_scope


class _Attention:
    """Maps a query to a share for each time step of `memory`, which is `[batch, time, depth]`."""

    def __init__(
        self,
        units: int,
        memory: Nest,
        lengths: TensorLike,
        probability_fn: TensorFunction | None,
        mask_value: TensorLike,
        dtype: DTypeLike,
        custom: Any,
    ) -> None:
        refuse_arguments(custom_key_value_fn=custom)
        self.dtype = dtype or tf.float32
        self.values = tf.convert_to_tensor(memory)
        self._lengths, self._shares = lengths, probability_fn or tf.nn.softmax
        self._mask_value = -float("inf") if mask_value is None else mask_value
        if lengths is not None:
            self.values *= tf.sequence_mask(lengths, tf.shape(self.values)[1], self.values.dtype)[:, :, None]
        self.keys = Dense(units, use_bias=False, name="memory_layer", dtype=self.dtype)(self.values)
        self.alignments_size = batch_size_of(self.keys, 1)

    def _scores(self, query: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def __call__(self, query: tf.Tensor, state: Nest) -> tuple[tf.Tensor, tf.Tensor]:
        scores = self._scores(query)
        if self._lengths is not None:
            tf.debugging.assert_positive(self._lengths, "attention needs at least one step in each row")
            present = tf.sequence_mask(self._lengths, tf.shape(scores)[1])
            scores = tf.where(present, scores, self._mask_value * tf.ones_like(scores))
        alignments = self._shares(scores)
        return alignments, alignments


class LuongAttention(_Attention):
    """Scores by the product of query and key."""

    def __init__(
        self,
        num_units: int,
        memory: Nest,
        memory_sequence_length: TensorLike | None = None,
        scale: bool = False,
        probability_fn: TensorFunction | None = None,
        score_mask_value: TensorLike | None = None,
        dtype: DTypeLike | None = None,
        custom_key_value_fn: Callable | None = None,
        name: str = "LuongAttention",
    ) -> None:
        options = (probability_fn, score_mask_value, dtype, custom_key_value_fn)
        super().__init__(num_units, memory, memory_sequence_length, *options)
        self._is_scaled = scale

    def _scores(self, query: tf.Tensor) -> tf.Tensor:
        with variable_scope(None, "luong_attention"):
            scores = tf.matmul(query[:, None], self.keys, transpose_b=True)[:, 0]
            return get_variable("attention_g", [], query.dtype, tf.ones) * scores if self._is_scaled else scores


class BahdanauAttention(_Attention):
    """Scores by a hidden layer over the sum of query and key."""

    def __init__(
        self,
        num_units: int,
        memory: Nest,
        memory_sequence_length: TensorLike | None = None,
        normalize: bool = False,
        probability_fn: TensorFunction | None = None,
        score_mask_value: TensorLike | None = None,
        dtype: DTypeLike | None = None,
        custom_key_value_fn: Callable | None = None,
        name: str = "BahdanauAttention",
    ) -> None:
        options = (probability_fn, score_mask_value, dtype, custom_key_value_fn)
        super().__init__(num_units, memory, memory_sequence_length, *options)
        self._query_layer = Dense(num_units, use_bias=False, name="query_layer", dtype=self.dtype)
        self._units, self._normalizes = num_units, normalize

    def _scores(self, query: tf.Tensor) -> tf.Tensor:
        with variable_scope(None, "bahdanau_attention"):
            hidden = self.keys + self._query_layer(query)[:, None]
            direction = get_variable("attention_v", [self._units], query.dtype)
            if self._normalizes:
                length = get_variable("attention_g", [], query.dtype, constant_initializer(self._units**-0.5))
                direction = length * direction * tf.math.rsqrt(tf.reduce_sum(tf.square(direction)))
                hidden += get_variable("attention_b", [self._units], query.dtype, tf.zeros)
        return tf.reduce_sum(direction * tf.tanh(hidden), 2)


class AttentionWrapperState(NamedTuple):
    cell_state: Any
    attention: Any
    time: Any
    alignments: Any
    alignment_history: Any
    attention_state: Any

    def clone(self, **changes: Any) -> AttentionWrapperState:
        return self._replace(**changes)


class AttentionWrapper(RNNCell):
    """Queries the attention with the cell's output, and feeds the cell what it read in the step before."""

    def __init__(
        self,
        cell: RNNCell,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Callable | None = None,
        output_attention: bool = True,
        initial_cell_state: Nest = None,
        name: str | None = None,
        attention_layer: object = None,
        attention_fn: Callable | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        refuse_arguments(attention_layer=attention_layer, attention_fn=attention_fn)
        self._cell, self._initial_cell_state = cell, initial_cell_state
        self._is_several = isinstance(attention_mechanism, list | tuple)
        self._mechanisms = tf.nest.flatten(attention_mechanism)
        self._join = cell_input_fn or (lambda inputs, attention: tf.concat([inputs, attention], -1))
        self._keeps_history, self._outputs_attention = alignment_history, output_attention
        sizes = [known_size(one.values.shape, -1) for one in self._mechanisms]
        self._layers: list[Dense] = []
        if attention_layer_size is not None:
            sizes = tf.nest.flatten(attention_layer_size)
            for size, one in zip(sizes, self._mechanisms, strict=True):
                self._layers.append(Dense(size, use_bias=False, name="attention_layer", dtype=one.dtype))
        self._attention_size = sum(sizes)
        self.output_size = self._attention_size if output_attention else cell.output_size
        steps = self._packed([one.alignments_size for one in self._mechanisms])
        history = steps if alignment_history else self._packed([()] * len(sizes))
        scalar = tf.TensorShape([])
        self.state_size = AttentionWrapperState(cell.state_size, self._attention_size, scalar, steps, history, steps)

    def _packed(self, items: list[Any]) -> Nest:
        return tuple(items) if self._is_several else items[0]

    def zero_state(self, batch_size: IntLike, dtype: DTypeLike) -> AttentionWrapperState:
        batch = tf.reshape(batch_size, []) if tf.is_tensor(batch_size) else batch_size
        start = self._cell.zero_state(batch, dtype) if self._initial_cell_state is None else self._initial_cell_state
        blanks = [tf.zeros([batch, one.alignments_size], dtype) for one in self._mechanisms]
        histories = [
            tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=blank.shape) if self._keeps_history else ()
            for blank in blanks
        ]
        attention, alignments = tf.zeros([batch, self._attention_size], dtype), self._packed(blanks)
        return AttentionWrapperState(start, attention, tf.constant(0), alignments, self._packed(histories), alignments)

    def call(self, inputs: tf.Tensor, state: AttentionWrapperState) -> tuple[Nest, Nest]:
        output, cell_state = self._cell(self._join(inputs, state.attention), state.cell_state)
        histories = list(state.alignment_history) if self._is_several else [state.alignment_history]
        readings, shares = [], []
        for at, mechanism in enumerate(self._mechanisms):
            shares.append(mechanism(output, None)[0])
            context = tf.matmul(shares[at][:, None], mechanism.values)[:, 0]
            readings.append(self._layers[at](tf.concat([output, context], 1)) if self._layers else context)
            if self._keeps_history:
                histories[at] = histories[at].write(state.time, shares[at])
        attention, alignments, history = tf.concat(readings, 1), self._packed(shares), self._packed(histories)
        state = AttentionWrapperState(cell_state, attention, state.time + 1, alignments, history, alignments)
        return attention if self._outputs_attention else output, state
