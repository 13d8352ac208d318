"""Summaries as serialized strings, and a writer of the event files that TensorBoard reads."""

from __future__ import annotations

import os
import platform
import re
import time
from collections.abc import Callable, Sequence

import tensorflow as tf
from tensorflow.core.framework import summary_pb2
from tensorflow.core.util import event_pb2

from migrator.support.collections import add_to_collection, get_collection
from migrator.support.hints import IntLike, Nest, TensorLike
from migrator.support.replay import once
from migrator.support.scopes import name_scope

Summary = summary_pb2.Summary
HistogramProto = summary_pb2.HistogramProto
Event = event_pb2.Event


def _summarize(
    name: str, family: str | None, collections: Sequence[str] | None, make: Callable[[str], tf.Tensor]
) -> tf.Tensor:
    def unique_names() -> tuple[str, str]:
        parts = [re.sub(r"[^-/\w.]", "_", part).lstrip("/") for part in (family, name) if part is not None]
        with name_scope("/".join(parts)) as scope:
            return "/".join([*parts[:-1], scope.rstrip("/")]), f"{scope.rstrip('/')}:0"

    tag, full_name = once(unique_names)
    summary = make(tag)
    for key in ["summaries"] if collections is None else collections:
        add_to_collection(key, summary, full_name)
    return summary


def scalar_summary(
    name: str, tensor: TensorLike, collections: Sequence[str] | None = None, family: str | None = None
) -> tf.Tensor:
    return _summarize(name, family, collections, lambda tag: tf.raw_ops.ScalarSummary(tags=tag, values=tensor))


def histogram_summary(
    name: str, values: Nest, collections: Sequence[str] | None = None, family: str | None = None
) -> tf.Tensor:
    values = tf.convert_to_tensor(values)
    return _summarize(name, family, collections, lambda tag: tf.raw_ops.HistogramSummary(tag=tag, values=values))


def image_summary(
    name: str,
    tensor: TensorLike,
    max_outputs: int = 3,
    collections: Sequence[str] | None = None,
    family: str | None = None,
) -> tf.Tensor:
    def make(tag: str) -> tf.Tensor:
        def encode() -> tf.Tensor:
            return tf.raw_ops.ImageSummary(tag=tag, tensor=tensor, max_images=max_outputs)

        # This op has an attribute that eager execution cannot pass.
        return tf.function(encode, autograph=False).get_concrete_function()() if tf.executing_eagerly() else encode()

    return _summarize(name, family, collections, make)


def audio_summary(
    name: str,
    tensor: TensorLike,
    sample_rate: TensorLike,
    max_outputs: int = 3,
    collections: Sequence[str] | None = None,
    family: str | None = None,
) -> tf.Tensor:
    options = {"tensor": tensor, "sample_rate": tf.cast(sample_rate, tf.float32), "max_outputs": max_outputs}
    return _summarize(name, family, collections, lambda tag: tf.raw_ops.AudioSummaryV2(tag=tag, **options))


def text_summary(name: str, tensor: TensorLike, collections: Sequence[str] | None = None) -> tf.Tensor:
    metadata = summary_pb2.SummaryMetadata(plugin_data={"plugin_name": "text"}).SerializeToString()
    options = {"tensor": tf.convert_to_tensor(tensor, tf.string), "serialized_summary_metadata": metadata}
    return _summarize(name, None, collections, lambda tag: tf.raw_ops.TensorSummaryV2(tag=tag, **options))


def merge_summaries(inputs: TensorLike, collections: Sequence[str] | None = None, name: str | None = None) -> tf.Tensor:
    # A list of summaries may hold further lists, as from `get_collection`.
    merged = tf.raw_ops.MergeSummary(inputs=tf.nest.flatten(inputs))
    for key in collections or ():
        add_to_collection(key, merged)
    return merged


def merge_all_summaries(key: str = "summaries", scope: str | None = None, name: str | None = None) -> tf.Tensor | None:
    summaries = get_collection(key, scope)
    return merge_summaries(summaries) if summaries else None


class FileWriter:  # bundle: members in use
    """Writes summaries to a new event file in `logdir`, each as soon as it is added. No graph is written."""

    def __init__(
        self,
        logdir: str | os.PathLike,
        graph: object = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: object = None,
        filename_suffix: str | None = None,
        session: object = None,
    ) -> None:
        self._logdir, self._suffix = str(logdir), filename_suffix or ""
        self._file: tf.io.TFRecordWriter | None = None
        self.reopen()

    def __enter__(self) -> FileWriter:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def get_logdir(self) -> str:
        return self._logdir

    def add_summary(self, summary: tf.Tensor | bytes | summary_pb2.Summary, global_step: IntLike | None = None) -> None:
        if not isinstance(summary, Summary):
            summary = Summary.FromString(summary if isinstance(summary, bytes) else summary.numpy())
        self.add_event(Event(wall_time=time.time_ns() / 1e9, step=int(global_step or 0), summary=summary))

    def add_event(self, event: event_pb2.Event) -> None:
        if self._file is None:
            tf.get_logger().warning("An event for %s was dropped, because its writer is closed.", self._logdir)
            return
        self._file.write(event.SerializeToString())
        self._file.flush()

    def add_graph(self, graph: object = None, global_step: IntLike | None = None, graph_def: object = None) -> None:
        """Does nothing: the program no longer has one graph to show."""

    def add_run_metadata(self, run_metadata: object, tag: str, global_step: IntLike | None = None) -> None:
        """Does nothing: `tf.profiler` records such traces now."""

    def flush(self) -> None:
        """Does nothing: no event is held back."""

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        self._file = None

    def reopen(self) -> None:
        if self._file is None:
            tf.io.gfile.makedirs(self._logdir)
            seconds, rest = divmod(time.time_ns(), 10**9)
            name = f"events.out.tfevents.{seconds}.{platform.node()}.{rest:09}{self._suffix}"
            self._file = tf.io.TFRecordWriter(os.path.join(self._logdir, name))
            self.add_event(Event(wall_time=seconds, file_version="brain.Event:2"))
