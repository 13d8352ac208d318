"""Threads that fill a queue by computing the same effects again and again."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable

import tensorflow as tf

from migrator.support.general.model import BuilderModule
from migrator.support.replay import once
from migrator.support.store import current_store


class QueueRunner:
    """One thread takes the effects in turn. It closes the queue when all their inputs have ended."""

    def __init__(self, queue: tf.queue.QueueBase, enqueue_ops: Iterable[tf.Tensor]) -> None:
        self.queue, self.enqueue_ops, self._is_started = queue, list(enqueue_ops), False

    def create_threads(
        self, sess: None, coord: tf.train.Coordinator | None = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """The thread is never a daemon: the queue is closed when the main thread ends, which ends this one too."""
        if self._is_started:
            return []
        self._is_started = True
        steps = {
            id(one): _traced(one) for one in self.enqueue_ops
        }  # Here, since a trace changes the builder's objects.
        threads = [threading.Thread(target=self._fill, args=[[steps[id(one)] for one in self.enqueue_ops], coord])]
        if coord:
            coord.register_thread(threads[0])
            threads.append(threading.Thread(target=self._close_on_stop, args=[coord], daemon=True))
        for thread in threads if start else ():
            thread.start()
        return threads

    def _fill(self, steps: list[Callable[[], object]], coord: tf.train.Coordinator | None) -> None:
        reporting = coord.stop_on_exception() if coord else contextlib.nullcontext()
        with reporting, contextlib.suppress(tf.errors.CancelledError):
            while steps and not (coord and coord.should_stop()):
                step = steps.pop(0)
                with contextlib.suppress(tf.errors.OutOfRangeError):
                    step()
                    steps.append(step)
        with contextlib.suppress(tf.errors.CancelledError):
            self.queue.close()

    def _close_on_stop(self, coord: tf.train.Coordinator) -> None:
        coord.wait_for_stop()
        with contextlib.suppress(tf.errors.CancelledError):
            self.queue.close(cancel_pending_enqueues=True)


def _traced(effect: tf.Tensor) -> Callable[[], object]:
    return tf.function(lambda: BuilderModule.latest(effect), autograph=False).get_concrete_function()


def add_queue_runner(qr: QueueRunner, collection: str = "queue_runners") -> None:
    once(lambda: current_store().collections.setdefault(collection, []).append(qr))


def start_queue_runners(
    sess: None = None,
    coord: tf.train.Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = "queue_runners",
) -> list[threading.Thread]:
    runners = current_store().collections.get(collection, ())
    return [thread for runner in runners for thread in runner.create_threads(sess, coord, daemon, start)]
