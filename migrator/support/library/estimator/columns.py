"""Turns features into a network's input, or into a weighted sum, as `tf.feature_column`'s columns describe them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

import tensorflow as tf

from migrator.support.hints import DTypeLike, InitializerLike, Nest, ShapeLike
from migrator.support.initializers import zeros_initializer
from migrator.support.replay import once
from migrator.support.scopes import get_variable, variable_scope


class _ColumnState:
    """Keeps the variables and tables of columns, which TensorFlow 2 leaves to whoever uses a column."""

    def __init__(self, features: Mapping[str, Nest], trainable: bool) -> None:
        self.cache, self.trainable = tf.__internal__.feature_column.FeatureTransformationCache(features), trainable
        self.held: dict[tuple[str, str], Nest] = {}

    def create_variable(
        self, column: Nest, name: str, shape: ShapeLike, dtype: DTypeLike, initializer: InitializerLike, **options: bool
    ) -> None:
        trainable = self.trainable and options.get("trainable", True)
        self.held[column.name, name] = get_variable(name, shape, dtype, initializer, trainable=trainable)

    def add_resource(self, column: Nest, name: str, resource: Nest) -> None:
        self.held[column.name, name] = resource
        once(lambda: resource)  # The model owns it, so that it can be exported.

    def has_resource(self, column: Nest, name: str) -> bool:
        return (column.name, name) in self.held

    def get_variable(self, column: Nest, name: str) -> Nest:
        return self.held[column.name, name]

    get_resource = get_variable

    def dense(self, column: Nest) -> tf.Tensor:
        column.create_state(self)
        values = column.get_dense_tensor(self.cache, self)
        return tf.reshape(values, [tf.shape(values)[0], column.variable_shape.num_elements()])


def _by_column_name(columns: Nest) -> list[Nest]:
    listed = columns if isinstance(columns, Iterable) and not hasattr(columns, "name") else [columns]
    return sorted(listed, key=lambda column: column.name)


def _column_scope(column: Nest) -> Nest:
    return variable_scope(None, re.sub(r"[^\w.\-]", "_", column.name))


def input_layer(features: Mapping[str, Nest], feature_columns: Nest, *, trainable: bool = True) -> tf.Tensor:
    """The dense columns side by side, in the order of their names."""
    state, parts = _ColumnState(features, trainable), []
    with variable_scope(None, "input_layer"):
        for column in _by_column_name(feature_columns):
            with _column_scope(column):
                parts.append(state.dense(column))
    return tf.concat(parts, 1)


def linear_model(
    features: Mapping[str, Nest],
    feature_columns: Nest,
    units: int = 1,
    sparse_combiner: str = "sum",
    *,
    trainable: bool = True,
) -> tf.Tensor:
    state, sums = _ColumnState(features, trainable), []

    def weights(name: str, *shape: int) -> tf.Variable:
        return get_variable(name, [*shape, units], initializer=zeros_initializer(), trainable=trainable)

    def in_rows(sparse: tf.SparseTensor | None) -> tf.SparseTensor | None:
        return None if sparse is None else tf.sparse.reshape(sparse, [tf.shape(sparse)[0], -1])

    with variable_scope(None, "linear_model"):
        for column in _by_column_name(feature_columns):
            with _column_scope(column):
                if hasattr(column, "get_sparse_tensors"):
                    ids, scales = map(in_rows, column.get_sparse_tensors(state.cache, state))
                    table = weights("weights", column.num_buckets)
                    sums.append(tf.nn.safe_embedding_lookup_sparse(table, ids, scales, sparse_combiner))
                else:
                    matrix = weights("weights", column.variable_shape.num_elements())
                    sums.append(tf.matmul(state.dense(column), matrix))
        return tf.nn.bias_add(tf.add_n(sums), weights("bias_weights"))
