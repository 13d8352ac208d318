"""Queues that the program fills itself."""

from __future__ import annotations

import functools
import threading

import tensorflow as tf

from migrator.support.replay import once


def _close_at_exit(queue: tf.queue.QueueBase) -> None:
    """A thread that waits for the queue would keep the process alive. Closing the session used to free it."""
    threading.main_thread().join()
    if any(thread.is_alive() and not thread.daemon for thread in threading.enumerate()):
        queue.close(cancel_pending_enqueues=True)


def _lasting_queue(kind: type[tf.queue.QueueBase], *args: object, **kwargs: object) -> tf.queue.QueueBase:
    def make() -> tf.queue.QueueBase:
        queue = kind(*args, **kwargs)
        threading.Thread(target=_close_at_exit, args=[queue], daemon=True).start()
        return queue

    return once(make)


fifo_queue = functools.partial(_lasting_queue, tf.queue.FIFOQueue)
padding_fifo_queue = functools.partial(_lasting_queue, tf.queue.PaddingFIFOQueue)
random_shuffle_queue = functools.partial(_lasting_queue, tf.queue.RandomShuffleQueue)
