"""Reading and writing TensorBoard's event files record by record."""

from __future__ import annotations

import os
import platform
import time
from collections.abc import Iterator

import tensorflow as tf

from migrator.support.host import tf_record_iterator
from migrator.support.library.summaries import Event


def summary_iterator(path: str) -> Iterator[Event]:
    return map(Event.FromString, tf_record_iterator(path))


class EventsWriter:
    def __init__(self, file_prefix: bytes | str) -> None:
        now = time.time_ns() // 10**9
        self._file = tf.io.TFRecordWriter(f"{os.fsdecode(file_prefix)}.out.tfevents.{now}.{platform.node()}")
        self.WriteEvent(Event(wall_time=now, file_version="brain.Event:2"))
        self.Flush, self.Close = self._file.flush, self._file.close

    def WriteEvent(self, event: Event) -> None:
        self._file.write(event.SerializeToString())
