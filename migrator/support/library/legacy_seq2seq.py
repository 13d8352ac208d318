"""Sequence-to-sequence models and losses over lists with one entry for each time step."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from migrator.support.control import cond
from migrator.support.hints import BoolLike, DTypeLike, Nest, TensorLike
from migrator.support.library.cell_wrappers import EmbeddingWrapper, OutputProjectionWrapper
from migrator.support.library.cells import RNNCell, linear_map
from migrator.support.library.layer import known_size
from migrator.support.library.rnn import static_rnn
from migrator.support.scopes import get_variable, get_variable_scope, variable_scope
from migrator.support.store import VariableScope


def sequence_loss_by_example(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    softmax_loss_function: Callable[..., tf.Tensor] | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """The weighted cross-entropy of each row, from lists with one entry for each time step."""

    def loss(logit: TensorLike, target: TensorLike) -> tf.Tensor:
        if softmax_loss_function is None:
            return tf.nn.sparse_softmax_cross_entropy_with_logits(tf.reshape(target, [-1]), logit)
        return softmax_loss_function(labels=target, logits=logit)

    total = tf.add_n(
        [loss(logit, target) * weight for logit, target, weight in zip(logits, targets, weights, strict=True)]
    )
    return total / (tf.add_n(list(weights)) + 1e-12) if average_across_timesteps else total


def legacy_sequence_loss(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Callable[..., tf.Tensor] | None = None,
    name: str | None = None,
) -> tf.Tensor:
    losses = sequence_loss_by_example(logits, targets, weights, average_across_timesteps, softmax_loss_function)
    total = tf.reduce_sum(losses)
    return total / tf.cast(tf.shape(targets[0])[0], total.dtype) if average_across_batch else total


def rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Nest,
    cell: RNNCell,
    loop_function: Callable[[Any, int], Any] | None = None,
    scope: VariableScope | str | None = None,
) -> tuple[list[Nest], Nest]:
    """Unroll the cell. After the first step, `loop_function(last output, step)` replaces the given inputs."""
    outputs: list[Any] = []
    state = initial_state
    with variable_scope(scope or "rnn_decoder") as inner:
        for time, inputs in enumerate(decoder_inputs):
            if time > 0:
                if loop_function is not None:
                    with variable_scope("loop_function", reuse=True):
                        inputs = loop_function(outputs[-1], time)
                inner.reuse_variables()
            output, state = cell(inputs, state)
            outputs.append(output)
    return outputs, state


def tied_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: RNNCell,
    loop_function: Callable[[Any, int], Any] | None = None,
    dtype: DTypeLike = tf.float32,
    scope: VariableScope | str | None = None,
) -> tuple[list[Nest], Nest]:
    """Encode and decode with the same variables."""
    with variable_scope("combined_tied_rnn_seq2seq") as inner:
        _, state = static_rnn(cell, encoder_inputs, dtype=dtype, scope=scope or "tied_rnn_seq2seq")
        inner.reuse_variables()
        return rnn_decoder(decoder_inputs, state, cell, loop_function, scope or "tied_rnn_seq2seq")


def basic_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: RNNCell,
    dtype: DTypeLike = tf.float32,
    scope: VariableScope | str | None = None,
) -> tuple[list[Nest], Nest]:
    """Encode with a copy of the cell, and decode with the cell."""
    with variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return rnn_decoder(decoder_inputs, state, cell)


def attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Nest,
    attention_states: TensorLike,
    cell: RNNCell,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: Callable[[Any, int], Any] | None = None,
    dtype: DTypeLike | None = None,
    scope: VariableScope | str | None = None,
    initial_state_attention: bool = False,
) -> tuple[list[Nest], Nest]:
    """Like `rnn_decoder`, but each step also sees what the heads read from `[batch, time, depth]` states."""
    memory = tf.convert_to_tensor(attention_states)
    depth, state = known_size(memory.shape, 2), initial_state
    outputs: list[Any] = []
    with variable_scope(scope or "attention_decoder", dtype=dtype) as inner:
        heads = []
        for head in range(num_heads):
            keys = memory @ get_variable(f"AttnW_{head}", [1, 1, depth, depth])[0, 0]
            heads.append((keys, get_variable(f"AttnV_{head}", [depth])))

        def read(head: int, state: Nest) -> tf.Tensor:
            keys, direction = heads[head]
            with variable_scope(f"Attention_{head}"):
                scores = tf.reduce_sum(direction * tf.tanh(keys + linear_map(state, depth, True)[:, None]), 2)
            shares = tf.cast(tf.nn.softmax(tf.cast(scores, tf.float32)), memory.dtype)
            return tf.reduce_sum(shares[:, :, None] * memory, 1)

        blank = tf.zeros([tf.shape(decoder_inputs[0])[0], depth], inner.dtype)
        contexts = [read(head, state) if initial_state_attention else blank for head in range(num_heads)]
        for time, inputs in enumerate(decoder_inputs):
            if time > 0:
                inner.reuse_variables()
                if loop_function is not None:
                    with variable_scope("loop_function"):
                        inputs = loop_function(outputs[-1], time)
            output, state = cell(linear_map([inputs, *contexts], known_size(inputs.shape, 1), True), state)
            with variable_scope(get_variable_scope(), reuse=initial_state_attention):
                contexts = [read(head, state) for head in range(num_heads)]
            with variable_scope("AttnOutputProjection"):
                outputs.append(linear_map([output, *contexts], output_size or cell.output_size, True))
    return outputs, state


def _embedded_inputs(
    ids: Sequence[Any], shape: list[int], projection: Any, feed_previous: bool, trains_fed_back: bool
) -> tuple[list[tf.Tensor], Nest]:
    """A decoder's inputs, and the loop function that feeds it its likeliest output if it is to have one."""
    table = get_variable("embedding", shape)

    def feed_back(output: tf.Tensor, time: int) -> tf.Tensor:
        logits = output if projection is None else tf.matmul(output, projection[0]) + projection[1]
        embedded = tf.gather(table, tf.argmax(logits, 1))
        return embedded if trains_fed_back else tf.stop_gradient(embedded)

    if tf.is_tensor(feed_previous):
        raise TypeError("a decoder needs a Python bool for `feed_previous`")
    return [tf.gather(table, each) for each in ids], feed_back if feed_previous else None


def embedding_rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Nest,
    cell: RNNCell,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: VariableScope | str | None = None,
) -> tuple[list[Nest], Nest]:
    feeding = (output_projection, feed_previous, update_embedding_for_previous)
    with variable_scope(scope or "embedding_rnn_decoder"):
        inputs, loop = _embedded_inputs(decoder_inputs, [num_symbols, embedding_size], *feeding)
        return rnn_decoder(inputs, initial_state, cell, loop)


def embedding_attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Nest,
    attention_states: TensorLike,
    cell: RNNCell,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: DTypeLike | None = None,
    scope: VariableScope | str | None = None,
    initial_state_attention: bool = False,
) -> tuple[list[Nest], Nest]:
    feeding = (output_projection, feed_previous, update_embedding_for_previous)
    with variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        inputs, loop = _embedded_inputs(decoder_inputs, [num_symbols, embedding_size], *feeding)
        options = (output_size, num_heads, loop, None, None, initial_state_attention)
        return attention_decoder(inputs, initial_state, attention_states, cell, *options)


def _decode_either_way(decode: Callable[[bool, bool], tuple[list[Any], Any]], feed_previous: BoolLike) -> Nest:
    """`decode(feed_previous, update_embedding_for_previous)`. If a tensor decides, both ways share the variables."""
    if not tf.is_tensor(feed_previous):
        return decode(feed_previous, True)

    def with_dense_gradient(getter: Callable, name: str, **options: Any) -> Nest:
        """In TF1 the branch that was not taken gave every row a gradient, and some optimizers tell the difference."""
        found = getter(name, **options)
        return found * 1 if name.endswith("_decoder/embedding") else found

    def branch(feeds: bool) -> tuple[list[Nest], Nest]:
        with variable_scope(get_variable_scope(), reuse=not feeds, custom_getter=with_dense_gradient):
            return decode(feeds, False)

    return cond(feed_previous, lambda: branch(True), lambda: branch(False))


def embedding_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: RNNCell,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: BoolLike = False,
    dtype: DTypeLike | None = None,
    scope: VariableScope | str | None = None,
) -> tuple[list[Nest], Nest]:
    """Encode and decode ids. Without `output_projection`, the outputs are logits."""
    with variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype) as inner:
        encoder = EmbeddingWrapper(copy.deepcopy(cell), num_encoder_symbols, embedding_size)
        _, state = static_rnn(encoder, encoder_inputs, dtype=inner.dtype)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)
        given = (decoder_inputs, state, cell, num_decoder_symbols, embedding_size, output_projection)
        return _decode_either_way(lambda *feeding: embedding_rnn_decoder(*given, *feeding), feed_previous)


def embedding_attention_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: RNNCell,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: BoolLike = False,
    dtype: DTypeLike | None = None,
    scope: VariableScope | str | None = None,
    initial_state_attention: bool = False,
) -> tuple[list[Nest], Nest]:
    """Like `embedding_rnn_seq2seq`, with attention to the encoder's outputs."""
    with variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype) as inner:
        encoder = EmbeddingWrapper(copy.deepcopy(cell), num_encoder_symbols, embedding_size)
        encoded, state = static_rnn(encoder, encoder_inputs, dtype=inner.dtype)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)
        given = (decoder_inputs, state, tf.stack(encoded, 1), cell, num_decoder_symbols, embedding_size, num_heads)

        def decode(feeds: bool, trains_fed_back: bool) -> tuple[list[Nest], Nest]:
            options = (None, output_projection, feeds, trains_fed_back, None, None, initial_state_attention)
            return embedding_attention_decoder(*given, *options)

        return _decode_either_way(decode, feed_previous)
