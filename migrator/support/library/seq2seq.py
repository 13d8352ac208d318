"""The sequence loss, and decoders that loop until their rows have ended."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from migrator.support.control import while_loop
from migrator.support.hints import IntLike, Nest, TensorLike
from migrator.support.library.cells import RNNCell
from migrator.support.library.decoder_helpers import Helper
from migrator.support.library.dense import Dense
from migrator.support.library.rnn import same_form, select_rows, state_tensors, swap_batch_and_time
from migrator.support.scopes import variable_scope
from migrator.support.store import VariableScope


def sequence_loss(
    logits: TensorLike,
    targets: TensorLike,
    weights: TensorLike,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Callable[..., tf.Tensor] | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """Weighted cross-entropy of `[batch, time, classes]` logits.

    An average divides by the sum of the weights, and a "sum" by the number of weights that are not zero.
    """
    averaged = [axis for axis, wanted in enumerate([average_across_batch, average_across_timesteps]) if wanted]
    summed = [axis for axis, wanted in enumerate([sum_over_batch, sum_over_timesteps]) if wanted]
    if averaged and summed:
        raise ValueError("average_across_* and sum_over_* cannot be combined")
    loss_function = softmax_loss_function or tf.nn.sparse_softmax_cross_entropy_with_logits
    losses = loss_function(labels=tf.reshape(targets, [-1]), logits=tf.reshape(logits, [-1, tf.shape(logits)[2]]))
    losses = tf.reshape(losses * tf.reshape(weights, [-1]), tf.shape(logits)[:2])
    if averaged:
        return tf.math.divide_no_nan(tf.reduce_sum(losses, averaged), tf.reduce_sum(weights, averaged))
    if summed:
        count = tf.math.count_nonzero(weights, summed, dtype=losses.dtype)
        return tf.math.divide_no_nan(tf.reduce_sum(losses, summed), count)
    return losses


class BasicDecoderOutput(NamedTuple):
    rnn_output: Any
    sample_id: Any


class Decoder:
    """`initialize` gives which rows have ended, the inputs and the state. `step` gives the outputs and those three."""

    initialize: Callable[..., Nest]
    step: Callable[..., Nest]
    output_size: Nest
    output_dtype: Nest
    tracks_own_finished = False

    def finalize(self, outputs: Nest, final_state: Nest, sequence_lengths: tf.Tensor) -> tuple[Nest, Nest]:
        return outputs, final_state


class BasicDecoder(Decoder):
    def __init__(self, cell: RNNCell, helper: Helper, initial_state: Nest, output_layer: Dense | None = None) -> None:
        self._cell, self._helper, self._initial_state, self._output_layer = cell, helper, initial_state, output_layer

    batch_size = property(lambda self: self._helper.batch_size)

    @property
    def output_size(self) -> BasicDecoderOutput:
        size = self._cell.output_size if self._output_layer is None else self._output_layer.units
        return BasicDecoderOutput(size, self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> BasicDecoderOutput:
        dtype = tf.nest.flatten(state_tensors(self._initial_state))[0].dtype
        logits = tf.nest.map_structure(lambda _: dtype, self.output_size.rnn_output)
        return BasicDecoderOutput(logits, self._helper.sample_ids_dtype)

    def initialize(self, name: str | None = None) -> tuple[Nest, ...]:
        return *self._helper.initialize(), self._initial_state

    def step(self, time: tf.Tensor, inputs: Nest, state: Nest, name: str | None = None) -> tuple[Nest, ...]:
        outputs, state = self._cell(inputs, state)
        if self._output_layer is not None:
            outputs = self._output_layer(outputs)
        ids = self._helper.sample(time=time, outputs=outputs, state=state)
        ended, inputs, state = self._helper.next_inputs(time=time, outputs=outputs, state=state, sample_ids=ids)
        return BasicDecoderOutput(outputs, ids), state, inputs, ended


def dynamic_decode(
    decoder: Any,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: IntLike | None = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: VariableScope | str | None = None,
) -> tuple[Nest, Nest, tf.Tensor]:
    """Decode until every row has ended. Gives the outputs, the last state and the length of each row."""
    if not isinstance(decoder, Decoder):  # a beam search
        if impute_finished:
            raise NotImplementedError("a beam search does not support `impute_finished`")
        with variable_scope(scope, "decoder"):
            return decoder.search(output_time_major, maximum_iterations)

    def body(time: tf.Tensor, sinks: list[tf.TensorArray], carried: tuple[Nest, ...]) -> tuple[Nest, ...]:
        finished, lengths, inputs, state = carried
        outputs, next_state, inputs, ended = decoder.step(time, inputs, state)
        if impute_finished:
            outputs, next_state = select_rows(~finished, outputs, None), select_rows(~finished, next_state, state)
        sinks = [sink.write(time, output) for sink, output in zip(sinks, tf.nest.flatten(outputs), strict=True)]
        ended = tf.convert_to_tensor(ended) if decoder.tracks_own_finished else finished | ended
        return time + 1, sinks, same_form((ended, tf.where(finished, lengths, time + 1), inputs, next_state), carried)

    with variable_scope(scope, "decoder"):
        finished, inputs, state = state_tensors(decoder.initialize())
        rows = tf.nest.flatten(inputs)[0].shape[:1]
        sinks = [
            tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=rows.concatenate(size))
            for dtype, size in zip(*map(tf.nest.flatten, (decoder.output_dtype, decoder.output_size)), strict=True)
        ]
        _, sinks, (_, lengths, _, state) = while_loop(
            lambda time, sinks, carried: ~tf.reduce_all(carried[0]),
            body,
            (tf.constant(0), sinks, (finished, tf.zeros_like(finished, tf.int32), inputs, state)),
            parallel_iterations=parallel_iterations,
            swap_memory=swap_memory,
            maximum_iterations=maximum_iterations,
        )
        outputs = tf.nest.pack_sequence_as(decoder.output_dtype, [sink.stack() for sink in sinks])
        with contextlib.suppress(NotImplementedError):
            outputs, state = decoder.finalize(outputs, state, lengths)
    return outputs if output_time_major else tf.nest.map_structure(swap_batch_and_time, outputs), state, lengths
