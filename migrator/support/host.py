"""TF1's helpers for logs, files and labels."""

from __future__ import annotations

import collections
import functools
import logging
import operator
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from migrator.support.creation import T
from migrator.support.hints import DTypeLike, TensorLike


class _Logging:
    """TF1's logging functions. `info`, `error` and the like are those of TensorFlow's logger."""

    DEBUG, INFO, WARN, ERROR, FATAL = logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL

    def __init__(self) -> None:
        self._visits: collections.Counter[tuple[str, int]] = collections.Counter()

    def __getattr__(self, name: str) -> Any:
        return getattr(tf.get_logger(), {"warn": "warning", "vlog": "log"}.get(name, name))

    def set_verbosity(self, v: int | str) -> None:
        tf.get_logger().setLevel(v)

    def get_verbosity(self) -> int:
        return tf.get_logger().getEffectiveLevel()

    def log_if(self, level: int, msg: str, condition: TensorLike, *args: Any) -> None:
        if condition:
            self.log(level, msg, *args)

    def log_every_n(self, level: int, msg: str, n: int, *args: Any) -> None:
        self.log_if(level, msg, self._earlier_visits() % n == 0, *args)

    def log_first_n(self, level: int, msg: str, n: int, *args: Any) -> None:
        self.log_if(level, msg, self._earlier_visits() < n, *args)

    def _earlier_visits(self) -> int:
        caller = sys._getframe(2)
        line = (caller.f_code.co_filename, caller.f_lineno)
        self._visits[line] += 1
        return self._visits[line] - 1


tf_logging = _Logging()


class TFRecordCompressionType:
    NONE = ""
    ZLIB = "ZLIB"
    GZIP = "GZIP"


def tf_record_iterator(path: str, options: Any = None) -> Iterator[bytes]:
    """Give the records of a TFRecord file, as bytes."""
    compression = tf.io.TFRecordOptions.get_compression_type_string(options)
    with tf.init_scope():
        records = tf.data.TFRecordDataset(path, compression).as_numpy_iterator()
    while True:
        with tf.init_scope():  # the reader may be in a trace
            record = next(records, None)
        if record is None:
            return
        yield record


def checkpoint_exists(checkpoint_prefix: str) -> bool:
    try:
        return bool(tf.io.gfile.glob(f"{checkpoint_prefix}.index") or tf.io.gfile.glob(checkpoint_prefix))
    except tf.errors.NotFoundError:
        return False


@functools.cache
def get_temp_dir() -> str:
    return tempfile.mkdtemp()


def maybe_ragged(arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray] | np.ndarray:
    """Arrays of different shapes as one array of objects, which NumPy no longer makes unasked."""
    rows = [maybe_ragged(one) if isinstance(one, (list, tuple)) else one for one in arrays]
    if len({np.shape(one) for one in rows}) < 2:
        return rows if any(map(operator.is_not, rows, arrays)) else arrays
    return np.fromiter(arrays, object, len(arrays))


def number_if_single(value: np.ndarray) -> np.ndarray:
    """NumPy no longer stores an array of one element in the place of a number."""
    return np.squeeze(value) if np.size(value) == 1 else value


def widened(value: T) -> T | np.int64 | np.float64:
    """A NumPy scalar with 64 bits. NumPy 1 gave it those in arithmetic with a Python number."""
    if isinstance(value, np.integer):
        return np.int64(value)
    return np.float64(value) if isinstance(value, np.floating) else value


def each_widened(values: Iterable[T]) -> Iterator[T | np.int64 | np.float64]:
    return map(widened, values)


def to_categorical(y: TensorLike, num_classes: int | None = None, dtype: DTypeLike = "float32") -> np.ndarray:
    """One-hot rows for class numbers. Keras 3 gives float64."""
    classes = np.array(y, dtype=int)
    if classes.ndim > 1 and classes.shape[-1] == 1:
        classes = classes[..., 0]
    encoded = np.zeros((*classes.shape, num_classes or classes.max() + 1), dtype)
    np.put_along_axis(encoded, classes[..., None], 1, axis=-1)
    return encoded


def worker_device_of(
    ps_tasks: int = 0, ps_device: str = "", worker_device: str = "", merge_devices: bool = True, **placement: object
) -> str | None:
    """The device of this process that computes."""
    spec = tf.DeviceSpec.from_string(worker_device)
    return spec.replace(job=None, replica=None, task=None).to_string() if ps_tasks and spec.device_type else None


class EmptyTimeline:
    """Steps record no timeline. To see where their time goes, run them under `tf.profiler.experimental.Profile`."""

    def __init__(self, step_stats: object = None, graph: object = None) -> None:
        tf.get_logger().warning("This timeline is empty; use tf.profiler.experimental.Profile.")

    def generate_chrome_trace_format(self, show_dataflow: bool = True, show_memory: bool = False) -> str:
        return '{"traceEvents": []}'
