"""Queues that the program fills itself."""

from __future__ import annotations

import functools
import inspect
import threading
import uuid
from collections.abc import Callable, Mapping

import tensorflow as tf

from migrator.support.replay import once
from migrator.support.resources import Transient


def _close_at_exit(queue: tf.queue.QueueBase) -> None:
    """A thread that waits for the queue would keep the process alive. Closing the session used to free it."""
    threading.main_thread().join()
    if any(thread.is_alive() and not thread.daemon for thread in threading.enumerate()):
        queue.close(cancel_pending_enqueues=True)


def _maker_of_twin(queue: tf.queue.QueueBase, settings: Mapping[str, object]) -> Callable[[], tf.Tensor]:
    """For an export. The queue's own class would make the twin outside the function that is exported."""
    return functools.partial(
        getattr(tf.raw_ops, f"{type(queue).__name__}V2"),
        component_types=queue.dtypes,
        shapes=[] if settings.get("shapes") is None else queue.shapes,
        shared_name=uuid.uuid4().hex,
        **{name: settings[name] for name in ("capacity", "min_after_dequeue") if name in settings},
    )


def _lasting_queue(kind: type[tf.queue.QueueBase], *args: object, **kwargs: object) -> tf.queue.QueueBase:
    def make() -> tf.queue.QueueBase:
        queue = kind(*args, **kwargs)
        settings = inspect.signature(kind).bind(*args, **kwargs).arguments
        queue.contents = Transient("queue", _maker_of_twin(queue, settings), queue.queue_ref)
        threading.Thread(target=_close_at_exit, args=[queue], daemon=True).start()
        return queue

    return once(make)


fifo_queue = functools.partial(_lasting_queue, tf.queue.FIFOQueue)
padding_fifo_queue = functools.partial(_lasting_queue, tf.queue.PaddingFIFOQueue)
random_shuffle_queue = functools.partial(_lasting_queue, tf.queue.RandomShuffleQueue)
