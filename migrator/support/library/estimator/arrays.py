"""Input functions over arrays and tables that are in memory."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from migrator.support.hints import Nest


def numpy_input_fn(
    x: Nest,
    y: Nest = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
) -> Callable[[], Nest]:
    """A batch may span two epochs. Each of `num_threads` went through all epochs, so they multiply."""
    if not isinstance(shuffle, bool):
        raise ValueError("shuffle must be given as True or False")

    def input_fn() -> Nest:
        with tf.init_scope():
            columns = tf.nest.map_structure(tf.convert_to_tensor, x if y is None else (x, y))
            sizes = {len(column) for column in tf.nest.flatten(columns)}
            if len(sizes) != 1:
                raise ValueError("the arrays in x and y must have one length")
            (size,) = sizes
            start = tf.random.uniform([], 0, size, tf.int64) if shuffle else 0
            rows = tf.data.Dataset.from_tensor_slices(tf.roll(tf.range(size), -start, 0))
            rows = rows.repeat(num_epochs and num_epochs * num_threads)
            rows = rows.shuffle(queue_capacity) if shuffle else rows
            batches = iter(rows.batch(batch_size, drop_remainder=num_epochs is None))
        chosen = batches.get_next()
        return tf.nest.map_structure(lambda column: tf.gather(column, chosen), columns)

    return input_fn


def pandas_input_fn(
    x: Nest,
    y: Nest = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int | None = 1000,
    num_threads: int = 1,
    target_column: str = "target",
) -> Callable[[], Nest]:
    def arrays(table: Nest) -> Nest:
        return {name: np.array(table[name]) for name in table.columns} if hasattr(table, "columns") else np.array(table)

    if y is not None and not np.array_equal(x.index, y.index):
        raise ValueError("x and y must have the same index")
    options = batch_size, num_epochs, shuffle, queue_capacity or 4 * len(x), num_threads
    return numpy_input_fn(arrays(x), None if y is None else arrays(y), *options)
