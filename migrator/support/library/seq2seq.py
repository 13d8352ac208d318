"""The sequence loss, and decoders that loop until their rows have ended."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from migrator.support.control import while_loop
from migrator.support.hints import IntLike, Nest, TensorLike
from migrator.support.library.cells import RNNCell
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


class TrainingHelper:
    """Feeds a decoder the given inputs, whatever it puts out."""

    def __init__(
        self, inputs: Nest, sequence_length: TensorLike, time_major: bool = False, name: str | None = None
    ) -> None:
        self.inputs, self.sequence_length = inputs, tf.cast(sequence_length, tf.int32)
        steps = tf.convert_to_tensor(inputs) if time_major else swap_batch_and_time(inputs)
        # The step after the last is asked for too.
        steps = tf.concat([steps, tf.zeros_like(steps[:1])], 0)
        array = tf.TensorArray(steps.dtype, tf.shape(steps)[0], clear_after_read=False, element_shape=steps.shape[1:])
        self._steps = array.unstack(steps)

    def next_inputs(self, time: IntLike, sample_ids: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Which rows have ended before step `time`, and the inputs of that step."""
        return time >= self.sequence_length, self._steps.read(time)


class GreedyEmbeddingHelper:
    """Feeds a decoder the embedding of its likeliest output, until that is `end_token`."""

    def __init__(self, embedding: Any, start_tokens: TensorLike, end_token: IntLike) -> None:
        self._embed = embedding if callable(embedding) else lambda ids: tf.nn.embedding_lookup(embedding, ids)
        self._start_tokens = tf.convert_to_tensor(start_tokens, tf.int32)
        self._end_token = tf.convert_to_tensor(end_token, tf.int32)
        self._start_inputs = self._embed(self._start_tokens)

    def next_inputs(self, time: IntLike, sample_ids: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        if sample_ids is None:
            return tf.zeros_like(self._start_tokens, tf.bool), self._start_inputs
        return tf.equal(sample_ids, self._end_token), self._embed(sample_ids)


class BasicDecoderOutput(NamedTuple):
    rnn_output: Any
    sample_id: Any


class BasicDecoder:
    def __init__(self, cell: RNNCell, helper: Any, initial_state: Nest, output_layer: Any = None) -> None:
        self.cell, self.helper, self.initial_state, self.output_layer = cell, helper, initial_state, output_layer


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
    if not isinstance(decoder, BasicDecoder):  # a beam search
        if impute_finished:
            raise NotImplementedError("a beam search does not support `impute_finished`")
        with variable_scope(scope, "decoder"):
            return decoder.search(output_time_major, maximum_iterations)
    finished, inputs = decoder.helper.next_inputs(0, None)
    state = state_tensors(decoder.initial_state)
    size = decoder.cell.output_size if decoder.output_layer is None else decoder.output_layer.units
    sinks = [
        tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=[inputs.shape[0], *shape])
        for dtype, shape in [(tf.nest.flatten(state)[0].dtype, [size]), (tf.int32, [])]
    ]

    def body(time: tf.Tensor, sinks: list[tf.TensorArray], carried: tuple[Any, ...]) -> tuple[Nest, ...]:
        finished, lengths, inputs, state = carried
        logits, next_state = decoder.cell(inputs, state)
        if decoder.output_layer is not None:
            logits = decoder.output_layer(logits)
        outputs = [logits, tf.argmax(logits, -1, tf.int32)]
        ended, inputs = decoder.helper.next_inputs(time + 1, outputs[1])
        if impute_finished:
            outputs, next_state = select_rows(~finished, outputs, None), select_rows(~finished, next_state, state)
        sinks = [sink.write(time, output) for sink, output in zip(sinks, outputs, strict=True)]
        following = (finished | ended, tf.where(finished, lengths, time + 1), inputs, next_state)
        return time + 1, sinks, same_form(following, carried)

    with variable_scope(scope, "decoder"):
        _, sinks, (_, lengths, _, state) = while_loop(
            lambda time, sinks, carried: ~tf.reduce_all(carried[0]),
            body,
            (tf.constant(0), sinks, (finished, tf.zeros_like(finished, tf.int32), inputs, state)),
            parallel_iterations=parallel_iterations,
            swap_memory=swap_memory,
            maximum_iterations=maximum_iterations,
        )
    outputs = [sink.stack() if output_time_major else swap_batch_and_time(sink.stack()) for sink in sinks]
    return BasicDecoderOutput(*outputs), state, lengths
