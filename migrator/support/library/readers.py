"""Readers, which go through the records of the files that a producer names."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from migrator.support.hints import IntLike
from migrator.support.library.iterators import OneShotIterator
from migrator.support.library.pipelines import Producer, repeated_results


class KeyAndValue(NamedTuple):
    key: tf.Tensor
    value: tf.Tensor


class RecordReader:  # bundle: members in use
    def __init__(self, records: Callable[[tf.Tensor], tf.data.Dataset]) -> None:
        """`records` gives the keys and values in one file."""
        self._records = tf.autograph.experimental.do_not_convert(records)
        self._position = OneShotIterator(tf.data.Dataset.from_tensors(("", "")))
        self._has_eager_dataset = False

    def records_in(self, paths: tf.data.Dataset) -> tf.data.Dataset:
        return paths.flat_map(self._records)

    def read(self, queue: Producer, name: str | None = None) -> KeyAndValue:
        if not (self._has_eager_dataset and tf.executing_eagerly()):
            self._position.dataset = self.records_in(repeated_results(queue.dequeue))
            self._has_eager_dataset = tf.executing_eagerly()
        return KeyAndValue(*self._position.get_next())


def _keyed(path: tf.Tensor, number: IntLike, record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return path + ":" + tf.as_string(number), record


def whole_file_reader(name: str | None = None) -> RecordReader:
    return RecordReader(lambda path: tf.data.Dataset.from_tensors((path, tf.io.read_file(path))))


def identity_reader(name: str | None = None) -> RecordReader:
    return RecordReader(lambda path: tf.data.Dataset.from_tensors((path, path)))


def text_line_reader(skip_header_lines: int | None = None, name: str | None = None) -> RecordReader:
    def lines(path: tf.Tensor) -> tf.data.Dataset:
        numbered = tf.data.TextLineDataset(path).enumerate(1).skip(skip_header_lines or 0)
        return numbered.map(lambda number, line: _keyed(path, number, line))

    return RecordReader(lines)


def fixed_length_record_reader(
    record_bytes: int,
    header_bytes: int | None = None,
    footer_bytes: int | None = None,
    *,
    name: str | None = None,
    encoding: str | None = None,
) -> RecordReader:
    def records(path: tf.Tensor) -> tf.data.Dataset:
        dataset = tf.data.FixedLengthRecordDataset(path, record_bytes, header_bytes, footer_bytes, None, encoding)
        return dataset.enumerate().map(lambda number, record: _keyed(path, number, record))

    return RecordReader(records)


def tf_record_reader(name: str | None = None, options: tf.io.TFRecordOptions | None = None) -> RecordReader:
    def records(path: tf.Tensor) -> tf.data.Dataset:
        def with_offset(offset: tf.Tensor, record: tf.Tensor) -> tuple[tf.Tensor, tuple[tf.Tensor, tf.Tensor]]:
            return offset + tf.cast(tf.strings.length(record), tf.int64) + 16, _keyed(path, offset, record)

        compression = tf.io.TFRecordOptions.get_compression_type_string(options)
        return tf.data.TFRecordDataset(path, compression).scan(tf.constant(0, tf.int64), with_offset)

    return RecordReader(records)
