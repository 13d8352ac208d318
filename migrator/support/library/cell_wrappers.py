"""Cells that change what goes into or comes out of another cell."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from migrator.support.draws import seeded_random_uniform
from migrator.support.hints import DTypeLike, InitializerLike, IntLike, Nest, TensorFunction, TensorLike
from migrator.support.initializers import random_uniform_initializer
from migrator.support.library.cells import LSTMStateTuple, RNNCell, linear_map
from migrator.support.library.dense import dropout_layer
from migrator.support.library.layer import activation_function, refuse_arguments
from migrator.support.scopes import get_variable, get_variable_scope
from migrator.support.store import VariableScope


class CellWrapper(RNNCell):
    """Has no variables of its own, and adds nothing to the names of the wrapped cell's."""

    def __init__(self, cell: RNNCell) -> None:
        super().__init__()
        self.cell = self.wrapped_cell = cell
        self.state_size, self.output_size = cell.state_size, cell.output_size

    def zero_state(self, batch_size: IntLike, dtype: DTypeLike) -> Nest:
        return self.cell.zero_state(batch_size, dtype)

    @property
    def weights(self) -> list[tf.Variable]:
        return self.cell.weights


class ResidualWrapper(CellWrapper):
    def __init__(self, cell: RNNCell, residual_fn: Callable | None = None) -> None:
        super().__init__(cell)
        self._combine = residual_fn or (lambda inputs, outputs: tf.nest.map_structure(tf.add, inputs, outputs))

    def __call__(self, inputs: Nest, state: Nest, scope: VariableScope | str | None = None) -> tuple[Nest, Nest]:  # type: ignore[override]
        outputs, state = self.cell(inputs, state, scope)
        return self._combine(inputs, outputs), state


class DropoutWrapper(CellWrapper):
    """Drops from the inputs, the outputs and the state, but never from an LSTM's memory.

    With `variational_recurrent`, one mask serves all time steps and all rows of the batch.
    """

    def __init__(
        self,
        cell: RNNCell,
        input_keep_prob: TensorLike = 1.0,
        output_keep_prob: TensorLike = 1.0,
        state_keep_prob: TensorLike = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: DTypeLike | None = None,
        seed: int | None = None,
        dropout_state_filter_visitor: object = None,
    ) -> None:
        super().__init__(cell)
        refuse_arguments(dropout_state_filter_visitor=dropout_state_filter_visitor)
        given = {"input": input_keep_prob, "state": state_keep_prob, "output": output_keep_prob}
        self._keep = {part: keep for part, keep in given.items() if tf.is_tensor(keep) or keep != 1}
        self._seed = seed
        self._noise: dict[str, list[tf.Tensor]] = {}
        sizes = {"input": input_size, "state": cell.state_size, "output": cell.output_size}
        for part in self._keep if variational_recurrent else ():
            if dtype is None or sizes[part] is None:
                raise ValueError("variational_recurrent needs dtype, and input_size if inputs are dropped")
            self._noise[part] = [self._draw(part, *each, dtype) for each in enumerate(tf.nest.flatten(sizes[part]))]

    def __call__(self, inputs: Nest, state: Nest, scope: VariableScope | str | None = None) -> tuple[Nest, Nest]:  # type: ignore[override]
        output, state = self.cell(self._drop("input", inputs), state, scope)
        state = self._drop("state", state)
        return self._drop("output", output), state

    def _seed_for(self, part: str, index: int) -> int | None:
        if self._seed is None:
            return None
        digest = hashlib.md5(f"{self._seed}{part}_{index}".encode(), usedforsecurity=False).digest()
        return int.from_bytes(digest[:4], "big") % 2**31

    def _draw(self, part: str, index: int, size: Any, dtype: DTypeLike) -> tf.Tensor:
        draw = tf.random.uniform if self._seed is None else seeded_random_uniform
        return draw([1, *tf.TensorShape(size)], dtype=dtype, seed=self._seed_for(part, index))

    def _drop(self, part: str, values: Nest) -> Nest:
        if part not in self._keep:
            return values
        keep, flat = self._keep[part], tf.nest.flatten(values)
        spared = _memory_flags(values) if part == "state" else [False] * len(flat)
        for index, value in enumerate(flat):
            if spared[index]:
                continue
            if self._noise:
                flat[index] = value / keep * tf.floor(keep + self._noise[part][index])
            else:
                flat[index] = dropout_layer(value, 1.0 - keep, seed=self._seed_for(part, index), training=True)
        return tf.nest.pack_sequence_as(values, flat)


def _memory_flags(state: Nest) -> list[bool]:
    """For each tensor in the state, whether it is kept whole, as the memory of an LSTM is."""
    if isinstance(state, LSTMStateTuple):
        return [True, False]
    if isinstance(state, tf.TensorArray):
        return [True]
    return [flag for part in state for flag in _memory_flags(part)] if tf.nest.is_nested(state) else [False]


class _WrapperWithVariables(RNNCell):
    def __init__(self, cell: RNNCell, reuse: bool | str | None) -> None:
        super().__init__(_reuse=reuse)
        self._cell = cell
        self.state_size, self.output_size = cell.state_size, cell.output_size

    def zero_state(self, batch_size: IntLike, dtype: DTypeLike) -> Nest:
        return self._cell.zero_state(batch_size, dtype)


class OutputProjectionWrapper(_WrapperWithVariables):
    """Adds a dense layer to the outputs of a cell."""

    def __init__(
        self,
        cell: RNNCell,
        output_size: int,
        activation: TensorFunction | str | None = None,
        reuse: bool | str | None = None,
    ) -> None:
        super().__init__(cell, reuse)
        self.output_size, self._activation = output_size, activation_function(activation)

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        outputs, state = self._cell(inputs, state)
        return self._activation(linear_map(outputs, self.output_size, True)), state


class InputProjectionWrapper(_WrapperWithVariables):
    """Puts a dense layer before a cell. `input_size` never had an effect."""

    def __init__(
        self,
        cell: RNNCell,
        num_proj: int,
        activation: TensorFunction | str | None = None,
        input_size: object = None,
        reuse: bool | str | None = None,
    ) -> None:
        super().__init__(cell, reuse)
        self._num_proj, self._activation = num_proj, activation_function(activation)

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        return self._cell(self._activation(linear_map(inputs, self._num_proj, True)), state)


class EmbeddingWrapper(_WrapperWithVariables):
    """Feeds a cell the embeddings of ids. By default they start with unit variance."""

    def __init__(
        self,
        cell: RNNCell,
        embedding_classes: int,
        embedding_size: int,
        initializer: InitializerLike | None = None,
        reuse: bool | str | None = None,
    ) -> None:
        super().__init__(cell, reuse)
        self._table_shape, self._initializer = [embedding_classes, embedding_size], initializer

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        usual = get_variable_scope().initializer or random_uniform_initializer(-(3**0.5), 3**0.5)
        table = get_variable(
            "embedding", self._table_shape, tf.nest.flatten(state)[0].dtype, self._initializer or usual
        )
        return self._cell(tf.gather(table, tf.reshape(inputs, [-1])), state)
