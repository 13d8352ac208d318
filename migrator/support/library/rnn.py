"""Running a cell over sequences. Past a row's length, its outputs are zero and its state is held."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from migrator.support.control import while_loop
from migrator.support.hints import DTypeLike, IntLike, Nest, TensorLike
from migrator.support.library.cells import RNNCell, batch_size_of
from migrator.support.scopes import variable_scope
from migrator.support.store import VariableScope


def select_rows(condition: tf.Tensor, chosen: Any, others: Any) -> Nest:
    """Rows of `chosen` where the condition holds and of `others` (or zeros, if None) elsewhere, through nests.

    What has no rows, such as a step counter, comes from `chosen`.
    """
    flat = tf.nest.flatten(chosen)
    rest = map(tf.zeros_like, flat) if others is None else tf.nest.flatten(others)
    rows = [
        x if isinstance(x, tf.TensorArray) or x.shape.rank == 0 else tf.raw_ops.Select(condition=condition, x=x, y=y)
        for x, y in zip(flat, rest, strict=True)
    ]
    return tf.nest.pack_sequence_as(chosen, rows)


def swap_batch_and_time(tensor: TensorLike) -> tf.Tensor:
    tensor = tf.convert_to_tensor(tensor)
    return tf.transpose(tensor, [1, 0, *range(2, len(tensor.shape))])


def same_form(values: Nest, model: Any) -> Nest:
    """`values` in the structure and with the static shapes of `model`, as a loop's variables must keep them."""
    flat = tf.nest.flatten(values)
    for value, old in zip(flat, tf.nest.flatten(model), strict=True):
        if isinstance(value, tf.Tensor):
            value.set_shape(old.shape)
    return tf.nest.pack_sequence_as(model, flat)


def state_tensors(state: Nest) -> Nest:
    return tf.nest.map_structure(
        lambda one: one if isinstance(one, tf.TensorArray) else tf.convert_to_tensor(one), state
    )


def _starting_state(cell: RNNCell, initial_state: Nest, batch_size: IntLike, dtype: DTypeLike) -> Nest:
    if initial_state is not None:
        return state_tensors(initial_state)
    if dtype is None:
        raise ValueError("give either initial_state or dtype")
    return cell.zero_state(batch_size, dtype)


def _advance(cell: RNNCell, inputs: Nest, state: Nest, time: IntLike, lengths: tf.Tensor | None) -> tuple[Nest, Nest]:
    output, next_state = cell(inputs, state)
    if lengths is None:
        return output, next_state
    running = time < lengths
    return select_rows(running, output, None), select_rows(running, next_state, state)


def static_rnn(
    cell: RNNCell,
    inputs: Sequence[Any],
    initial_state: Nest = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike | None = None,
    scope: VariableScope | str | None = None,
) -> tuple[list[Nest], Nest]:
    """Unroll the cell over a list with one entry for each time step."""
    if not isinstance(inputs, list | tuple) or not inputs:
        raise TypeError("inputs must be a list with one entry for each time step")
    lengths = None if sequence_length is None else tf.cast(sequence_length, tf.int32)
    outputs = []
    with variable_scope(scope or "rnn") as inner:
        state = _starting_state(cell, initial_state, batch_size_of(tf.nest.flatten(inputs)[0], 0), dtype)
        for time, step in enumerate(inputs):
            if time == 1:
                inner.reuse_variables()
            output, state = _advance(cell, step, state, time, lengths)
            outputs.append(output)
    return outputs, state


def dynamic_rnn(
    cell: RNNCell,
    inputs: Nest,
    sequence_length: TensorLike | None = None,
    initial_state: Nest = None,
    dtype: DTypeLike | None = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: VariableScope | str | None = None,
) -> tuple[Nest, Nest]:
    """Loop the cell over `[batch, time, ...]` inputs. Gives all outputs and the last state."""
    arrange = tf.convert_to_tensor if time_major else swap_batch_and_time
    sequences = [arrange(each) for each in tf.nest.flatten(inputs)]
    steps = all_steps = tf.shape(sequences[0])[0]
    lengths = None if sequence_length is None else tf.cast(sequence_length, tf.int32)
    if lengths is not None:
        steps = tf.clip_by_value(tf.reduce_max(lengths), 1, all_steps)
    sources = [tf.TensorArray(each.dtype, all_steps, element_shape=each.shape[1:]).unstack(each) for each in sequences]

    def body(time: tf.Tensor, sinks: list[tf.TensorArray], state: Nest) -> tuple[Nest, ...]:
        step = tf.nest.pack_sequence_as(inputs, [source.read(time) for source in sources])
        output, next_state = _advance(cell, step, state, time, lengths)
        sinks = [sink.write(time, part) for sink, part in zip(sinks, tf.nest.flatten(output), strict=True)]
        return time + 1, sinks, same_form(next_state, state)

    with variable_scope(scope or "rnn"):
        state = _starting_state(cell, initial_state, batch_size_of(sequences[0], 1), dtype)
        first = tf.nest.flatten(state)[0]
        batch = sequences[0].shape[1] or (first.shape[0] if first.shape.rank else None)
        shapes = [[batch, *tf.TensorShape(size)] for size in tf.nest.flatten(cell.output_size)]
        sinks = [tf.TensorArray(dtype or first.dtype, steps, element_shape=shape) for shape in shapes]
        start = (tf.constant(0), sinks, state)
        _, sinks, state = while_loop(lambda time, *_: time < steps, body, start, None, parallel_iterations or 32)

    outputs = []
    for sink, shape in zip(sinks, shapes, strict=True):
        output = sink.stack()
        if lengths is not None:
            output = tf.pad(output, [[0, all_steps - steps], *[[0, 0]] * len(shape)])
        output.set_shape([sequences[0].shape[0], *shape])
        outputs.append(arrange(output))
    return tf.nest.pack_sequence_as(cell.output_size, outputs), state


def _reverse_time(sequences: Nest, lengths: TensorLike, time_axis: int) -> Nest:
    """Reverse each row up to its length."""
    if lengths is None:
        return tf.nest.map_structure(lambda each: tf.reverse(each, [time_axis]), sequences)
    return tf.nest.map_structure(lambda each: tf.reverse_sequence(each, lengths, time_axis, 1 - time_axis), sequences)


def bidirectional_dynamic_rnn(
    cell_fw: RNNCell,
    cell_bw: RNNCell,
    inputs: Nest,
    sequence_length: TensorLike | None = None,
    initial_state_fw: Nest = None,
    initial_state_bw: Nest = None,
    dtype: DTypeLike | None = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: VariableScope | str | None = None,
) -> tuple[tuple[Nest, Nest], tuple[Nest, Nest]]:
    """Gives `(forward outputs, backward outputs), (forward state, backward state)`."""
    options = (dtype, parallel_iterations, swap_memory, time_major)
    time_axis = 0 if time_major else 1
    with variable_scope(scope or "bidirectional_rnn"):
        forward, state_fw = dynamic_rnn(cell_fw, inputs, sequence_length, initial_state_fw, *options, "fw")
        inputs = _reverse_time(inputs, sequence_length, time_axis)
        backward, state_bw = dynamic_rnn(cell_bw, inputs, sequence_length, initial_state_bw, *options, "bw")
    return (forward, _reverse_time(backward, sequence_length, time_axis)), (state_fw, state_bw)


def static_bidirectional_rnn(
    cell_fw: RNNCell,
    cell_bw: RNNCell,
    inputs: Sequence[Any],
    initial_state_fw: Nest = None,
    initial_state_bw: Nest = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike | None = None,
    scope: VariableScope | str | None = None,
) -> tuple[list[Nest], Nest, Nest]:
    """Gives the outputs of both directions side by side, the forward state and the backward state."""

    def reverse(steps: Sequence[Any]) -> list[Nest]:
        if sequence_length is None:
            return list(reversed(steps))
        stacked = _reverse_time(tf.nest.map_structure(lambda *each: tf.stack(each), *steps), sequence_length, 0)
        columns = [tf.unstack(each) for each in tf.nest.flatten(stacked)]
        return [tf.nest.pack_sequence_as(stacked, step) for step in zip(*columns, strict=True)]

    with variable_scope(scope or "bidirectional_rnn"):
        forward, state_fw = static_rnn(cell_fw, inputs, initial_state_fw, dtype, sequence_length, "fw")
        backward, state_bw = static_rnn(cell_bw, reverse(inputs), initial_state_bw, dtype, sequence_length, "bw")
    return tf.nest.map_structure(lambda *pair: tf.concat(pair, 1), forward, reverse(backward)), state_fw, state_bw


def _directed_layers(*lists: Sequence[Any] | None) -> list[tuple[Nest, ...]]:
    """The forward cell, backward cell and their initial states, for each layer."""
    return list(zip(*(each or [None] * len(lists[0] or ()) for each in lists), strict=True))


def stack_bidirectional_rnn(
    cells_fw: Sequence[RNNCell],
    cells_bw: Sequence[RNNCell],
    inputs: Sequence[Any],
    initial_states_fw: Sequence[Any] | None = None,
    initial_states_bw: Sequence[Any] | None = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike | None = None,
    scope: VariableScope | str | None = None,
) -> tuple[Nest, ...]:
    """Bidirectional layers, each fed by both directions of the one before."""
    layers, states = _directed_layers(cells_fw, cells_bw, initial_states_fw, initial_states_bw), []
    with variable_scope(scope or "stack_bidirectional_rnn"):
        for index, (fw, bw, start_fw, start_bw) in enumerate(layers):
            with variable_scope(f"cell_{index}") as inner:
                inputs, *pair = static_bidirectional_rnn(
                    fw, bw, inputs, start_fw, start_bw, dtype, sequence_length, inner
                )
            states.append(pair)
    return inputs, *zip(*states, strict=True)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[RNNCell],
    cells_bw: Sequence[RNNCell],
    inputs: Nest,
    initial_states_fw: Sequence[Any] | None = None,
    initial_states_bw: Sequence[Any] | None = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike | None = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: VariableScope | str | None = None,
    swap_memory: bool = False,
) -> tuple[Nest, ...]:
    """Bidirectional layers, each fed by both directions of the one before."""
    layers, states = _directed_layers(cells_fw, cells_bw, initial_states_fw, initial_states_bw), []
    options = (dtype, parallel_iterations, swap_memory, time_major)
    with variable_scope(scope or "stack_bidirectional_rnn"):
        for index, (fw, bw, start_fw, start_bw) in enumerate(layers):
            with variable_scope(f"cell_{index}"):
                outputs, pair = bidirectional_dynamic_rnn(fw, bw, inputs, sequence_length, start_fw, start_bw, *options)
            inputs = tf.concat(outputs, 2)
            states.append(pair)
    return inputs, *zip(*states, strict=True)
