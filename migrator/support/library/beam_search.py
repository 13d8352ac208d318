"""Decoding with a beam of the likeliest sequences for each row."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from migrator.support.control import while_loop
from migrator.support.hints import IntLike, Nest, TensorFunction, TensorLike
from migrator.support.library.cells import RNNCell
from migrator.support.library.layer import known_size, refuse_arguments
from migrator.support.library.rnn import same_form, state_tensors, swap_batch_and_time


class BeamSearchDecoderOutput(NamedTuple):
    scores: Any
    predicted_ids: Any
    parent_ids: Any


class FinalBeamSearchDecoderOutput(NamedTuple):
    predicted_ids: Any
    beam_search_decoder_output: Any


class BeamSearchDecoderState(NamedTuple):
    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any = ()


def tile_batch(t: TensorLike, multiplier: int, name: str | None = None) -> Nest:
    """Repeat each row of each tensor in place."""

    def tile(rows: Any) -> tf.Tensor:
        rows = tf.convert_to_tensor(rows)
        count = None if rows.shape[0] is None else rows.shape[0] * multiplier
        return tf.ensure_shape(tf.repeat(rows, multiplier, 0), [count, *rows.shape[1:]])

    return tf.nest.map_structure(tile, t)


def _map_rows(change: Callable, state: Nest) -> Nest:
    """Change the parts of a cell's state that have a row for each beam."""
    return tf.nest.map_structure(lambda one: change(one) if tf.is_tensor(one) and one.shape.rank else one, state)


def _ancestors(parents: tf.Tensor, last_steps: tf.Tensor) -> tf.Tensor:
    """For `[time, batch, beam]` parents, the beam that each final beam was in at each step."""
    own = tf.broadcast_to(tf.range(tf.shape(parents)[2]), tf.shape(parents)[1:])

    def retreat(later: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        chosen = tf.gather(parents[tf.minimum(time + 1, tf.shape(parents)[0] - 1)], later, batch_dims=1)
        return tf.ensure_shape(tf.where(time < last_steps[:, None], chosen, own), later.shape)

    return tf.scan(retreat, tf.range(tf.shape(parents)[0]), own, reverse=True)


class BeamSearchDecoder:
    """`initial_state` has a row for each beam, as `tile_batch` gives. `dynamic_decode` runs the search."""

    def __init__(
        self,
        cell: RNNCell,
        embedding: Any,
        start_tokens: TensorLike,
        end_token: IntLike,
        initial_state: Nest,
        beam_width: int,
        output_layer: TensorFunction | None = None,
        length_penalty_weight: TensorLike = 0.0,
        coverage_penalty_weight: float = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        refuse_arguments(coverage_penalty_weight=coverage_penalty_weight or None)
        self._cell, self._output_layer, self._width = cell, output_layer, beam_width
        self._embed = embedding if callable(embedding) else lambda ids: tf.nn.embedding_lookup(embedding, ids)
        self._start_ids = tf.tile(tf.convert_to_tensor(start_tokens, tf.int32)[:, None], [1, beam_width])
        self._start_inputs = self._embed(self._start_ids)
        self._end_token = tf.convert_to_tensor(end_token, tf.int32)
        self._initial_state = state_tensors(initial_state)
        self._length_penalty, self._reorders = length_penalty_weight, reorder_tensor_arrays

    def _by_beam(self, rows: tf.Tensor) -> tf.Tensor:
        """`[batch * beam, ...]` as `[batch, beam, ...]`."""
        split = tf.reshape(rows, tf.concat([tf.shape(self._start_ids), tf.shape(rows)[1:]], 0))
        return tf.ensure_shape(split, [*self._start_ids.shape, *rows.shape[1:]])

    def _step(self, inputs: tf.Tensor, state: BeamSearchDecoderState) -> tuple[Nest, BeamSearchDecoderState]:
        outputs, cell_state = self._cell(tf.reshape(inputs, [-1, *inputs.shape[2:]]), state.cell_state)
        logits = self._by_beam(outputs) if self._output_layer is None else self._output_layer(self._by_beam(outputs))
        words, ended = known_size(logits.shape, 2), state.finished[:, :, None]
        is_end = tf.equal(tf.range(words), self._end_token)
        only_end = tf.where(is_end, tf.zeros([], logits.dtype), logits.dtype.min)
        totals = state.log_probs[:, :, None] + tf.where(ended, only_end, tf.nn.log_softmax(logits))
        lengths = tf.cast(state.lengths[:, :, None] + tf.cast(~ended & ~is_end, tf.int64), tf.float32)
        penalty = (5.0 + lengths) ** self._length_penalty / 6.0**self._length_penalty
        candidates = [-1, self._width * words]
        scores, chosen = tf.math.top_k(tf.reshape(totals / tf.cast(penalty, totals.dtype), candidates), self._width)
        ids, parents = chosen % words, chosen // words
        rows = tf.reshape(parents + self._width * tf.range(tf.shape(parents)[0])[:, None], [-1])
        had_ended = tf.gather(state.finished, parents, batch_dims=1)
        return BeamSearchDecoderOutput(scores, ids, parents), BeamSearchDecoderState(
            _map_rows(lambda part: tf.gather(part, rows), cell_state),
            tf.gather(tf.reshape(totals, candidates), chosen, batch_dims=1),
            had_ended | tf.equal(ids, self._end_token),
            tf.gather(state.lengths, parents, batch_dims=1) + tf.cast(~had_ended, tf.int64),
        )

    def search(self, time_major: bool, maximum_iterations: IntLike) -> tuple[Nest, Nest, tf.Tensor]:
        dtype, blank = tf.nest.flatten(self._initial_state)[0].dtype, tf.zeros_like(self._start_ids)
        is_spare = blank + tf.range(self._width) > 0  # At first all beams are alike, so only one takes part.
        log_probs = tf.cast(tf.where(is_spare, -float("inf"), 0.0), dtype)
        start = BeamSearchDecoderState(self._initial_state, log_probs, is_spare, tf.cast(blank, tf.int64))
        kinds = (dtype, tf.int32, tf.int32)
        sinks = [tf.TensorArray(kind, 0, dynamic_size=True, element_shape=blank.shape) for kind in kinds]

        def body(time: tf.Tensor, sinks: list[tf.TensorArray], carried: tuple[Any, ...]) -> tuple[Nest, ...]:
            inputs, state, steps = carried
            outputs, following = self._step(inputs, state)
            sinks = [sink.write(time, output) for sink, output in zip(sinks, outputs, strict=True)]
            steps = tf.where(state.finished, steps, time + 1)
            return time + 1, sinks, same_form((self._embed(outputs.predicted_ids), following, steps), carried)

        _, sinks, (_, state, steps) = while_loop(
            lambda time, sinks, carried: ~tf.reduce_all(carried[1].finished),
            body,
            (tf.constant(0), sinks, (self._start_inputs, start, blank)),
            maximum_iterations=maximum_iterations,
        )
        outputs, state = self._traced_back(BeamSearchDecoderOutput(*(sink.stack() for sink in sinks)), state)
        return outputs if time_major else tf.nest.map_structure(swap_batch_and_time, outputs), state, steps

    def _traced_back(self, outputs: BeamSearchDecoderOutput, state: BeamSearchDecoderState) -> tuple[Nest, Nest]:
        """Whole sequences in place of each step's choices. A sequence is padded with the end token."""
        lengths, times = tf.cast(state.lengths, tf.int32), tf.range(tf.shape(outputs.scores)[0])[:, None, None]
        longest = tf.reduce_max(lengths, 1)
        beams = _ancestors(outputs.parent_ids, longest - 1)
        ids = tf.gather(outputs.predicted_ids, beams, batch_dims=2)
        is_over = (tf.cumsum(tf.cast(tf.equal(ids, self._end_token), tf.int32)) > 0) | (times >= longest[:, None])
        ids = tf.ensure_shape(tf.where(is_over, self._end_token, ids), outputs.predicted_ids.shape)

        def reordered(part: Nest) -> Nest:
            if not isinstance(part, tf.TensorArray) or not self._reorders:
                return part
            history, order = part.stack(), tf.where(times < lengths, beams, tf.range(self._width))
            by_beam = tf.reshape(history, tf.concat([tf.shape(order), [-1]], 0))
            ordered = tf.reshape(tf.gather(by_beam, order, batch_dims=2), tf.shape(history))
            return tf.ensure_shape(ordered, history.shape)

        cell_state = tf.nest.map_structure(reordered, _map_rows(self._by_beam, state.cell_state))
        return FinalBeamSearchDecoderOutput(ids, outputs), state._replace(cell_state=cell_state)
