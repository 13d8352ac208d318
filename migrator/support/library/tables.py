"""Lookup tables. Each is made once, and is filled when it is made."""

from __future__ import annotations

import os
from typing import TypeAlias

import tensorflow as tf

from migrator.support.hints import DTypeLike, TensorLike
from migrator.support.replay import once

TableInitializer: TypeAlias = tf.lookup.KeyValueTensorInitializer | tf.lookup.TextFileInitializer
Table: TypeAlias = tf.lookup.StaticHashTable | tf.lookup.StaticVocabularyTable
TextFileIndex = tf.lookup.TextFileIndex


def _constant(value: TensorLike, dtype: DTypeLike | None = None) -> tf.Tensor:
    """A table outlives the trace in which its contents were written down."""
    known = tf.get_static_value(value) if tf.is_symbolic_tensor(value) else value
    if known is None:
        raise ValueError("the contents of a table are computed in a step; compute them before it")
    return tf.convert_to_tensor(known, dtype)


def key_value_initializer(
    keys: TensorLike,
    values: TensorLike,
    key_dtype: DTypeLike | None = None,
    value_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> TableInitializer:
    return once(lambda: tf.lookup.KeyValueTensorInitializer(_constant(keys, key_dtype), _constant(values, value_dtype)))


def text_file_initializer(
    filename: str,
    key_dtype: DTypeLike,
    key_index: int,
    value_dtype: DTypeLike,
    value_index: int,
    vocab_size: int | None = None,
    delimiter: str = "\t",
    name: str | None = None,
) -> TableInitializer:
    columns = (key_dtype, key_index, value_dtype, value_index)
    return once(lambda: tf.lookup.TextFileInitializer(os.fspath(filename), *columns, vocab_size, delimiter))


def hash_table(initializer: TableInitializer, default_value: TensorLike, name: str | None = None) -> Table:
    return once(lambda: tf.lookup.StaticHashTable(initializer, _constant(default_value, initializer.value_dtype)))


def vocabulary_table(
    initializer: TableInitializer,
    num_oov_buckets: int,
    lookup_key_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Table:
    return once(lambda: tf.lookup.StaticVocabularyTable(initializer, num_oov_buckets, lookup_key_dtype))


def _index_table(initializer: TableInitializer, buckets: int, default_value: int, key_dtype: DTypeLike) -> Table:
    return vocabulary_table(initializer, buckets, key_dtype) if buckets else hash_table(initializer, default_value)


def index_table_from_file(
    vocabulary_file: str,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    *,
    key_dtype: tf.DType = tf.string,
    name: str | None = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> Table:
    """Maps each line to its number. Other keys are hashed into the buckets after those, or get `default_value`."""
    columns = (tf.int64 if key_dtype.is_integer else key_dtype, key_column_index, tf.int64, value_column_index)
    initializer = text_file_initializer(vocabulary_file, *columns, vocab_size, delimiter)
    return _index_table(initializer, num_oov_buckets, default_value, key_dtype)


def index_table_from_tensor(
    vocabulary_list: TensorLike,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    *,
    dtype: tf.DType = tf.string,
    name: str | None = None,
) -> Table:
    def numbered() -> TableInitializer:
        keys = _constant(vocabulary_list)
        keys = tf.cast(keys, tf.int64) if keys.dtype.is_integer else keys
        return tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(keys), dtype=tf.int64))

    return _index_table(once(numbered), num_oov_buckets, default_value, dtype)


def index_to_string_table_from_file(
    vocabulary_file: str,
    vocab_size: int | None = None,
    default_value: str = "UNK",
    name: str | None = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> Table:
    columns = (tf.int64, key_column_index, tf.string, value_column_index)
    return hash_table(text_file_initializer(vocabulary_file, *columns, vocab_size, delimiter), default_value)


def index_to_string_table_from_tensor(
    vocabulary_list: TensorLike, default_value: str = "UNK", name: str | None = None
) -> Table:
    def numbered() -> TableInitializer:
        words = _constant(vocabulary_list, tf.string)
        return tf.lookup.KeyValueTensorInitializer(tf.range(len(words), dtype=tf.int64), words)

    return hash_table(once(numbered), default_value)
