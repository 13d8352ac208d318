"""Summaries that go straight to the default writer, in the steps that are chosen for recording."""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator

import tensorflow as tf

from migrator.support.hints import BoolLike, IntLike, TensorLike
from migrator.support.scopes import get_or_create_global_step

_is_recording: contextvars.ContextVar[Callable[[], BoolLike]] = contextvars.ContextVar("recording", default=bool)


@contextlib.contextmanager
def _recording(condition: Callable[[], BoolLike]) -> Iterator[None]:
    token = _is_recording.set(condition)
    try:
        yield
    finally:
        _is_recording.reset(token)


def always_record_summaries() -> contextlib.AbstractContextManager[None]:
    return _recording(lambda: True)


def never_record_summaries() -> contextlib.AbstractContextManager[None]:
    return _recording(lambda: False)


def record_summaries_every_n_global_steps(
    n: int, global_step: tf.Variable | None = None
) -> contextlib.AbstractContextManager[None]:
    step = get_or_create_global_step() if global_step is None else global_step
    return _recording(lambda: tf.equal(step % n, 0))


def _write_summary(make: Callable[[str], tf.Tensor], name: str, family: str | None, step: IntLike | None) -> None:
    with tf.summary.record_if(True):
        count = tf.cast(get_or_create_global_step() if step is None else step, tf.int64)
        tag = f"{family}/{family}/{name}" if family else name
        write = tf.summary.experimental.write_raw_pb
        tf.cond(
            tf.convert_to_tensor(_is_recording.get()()), lambda: write(make(tag), count), lambda: tf.constant(False)
        )


def write_scalar(name: str, tensor: TensorLike, family: str | None = None, step: IntLike | None = None) -> None:
    _write_summary(lambda tag: tf.raw_ops.ScalarSummary(tags=tag, values=tf.reshape(tensor, [])), name, family, step)


def write_histogram(name: str, tensor: TensorLike, family: str | None = None, step: IntLike | None = None) -> None:
    _write_summary(lambda tag: tf.raw_ops.HistogramSummary(tag=tag, values=tensor), name, family, step)


def write_image(
    name: str,
    tensor: TensorLike,
    bad_color: object = None,
    max_images: int = 3,
    family: str | None = None,
    step: IntLike | None = None,
) -> None:
    def encode(tag: str) -> tf.Tensor:
        # This op has an attribute that eager execution cannot pass.
        image = functools.partial(tf.raw_ops.ImageSummary, tag=tag, tensor=tensor, max_images=max_images)
        return tf.function(lambda: image(), autograph=False).get_concrete_function()()

    _write_summary(encode, name, family, step)
