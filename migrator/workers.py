"""Spreads independent jobs over the cores. Results do not depend on the number of workers."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_OBJECTS_BETWEEN_COLLECTIONS = 500_000
_BATCHES_PER_WORKER = 64


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """Syntax trees and traces are many small objects that live long. Python's usual pace scans them over and over."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, 2, 2)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(
    work: Callable[[Job], Answer], jobs: Sequence[Job], workers: int, died: Callable[[Job], Answer]
) -> list[Answer]:
    """`work` on each job, in order. `died` answers for a job that took its process down."""
    if workers < 2 or len(jobs) < 2:
        return [work(job) for job in jobs]
    answers = _in_pool(work, dict(enumerate(jobs)), min(workers, len(jobs)))
    for index, job in enumerate(jobs):
        if index not in answers:  # A death breaks the whole pool, so find the culprit by running each alone.
            answers |= _in_pool(work, {index: job}, 1) or {index: died(job)}
    return [answers[index] for index in range(len(jobs))]


def _in_pool(work: Callable[[Job], Answer], jobs: dict[int, Job], workers: int) -> dict[int, Answer]:
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    pool = ProcessPoolExecutor(workers, context, initializer=_follow_parent, initargs=(os.getpid(),))
    try:
        # Handing over a job costs more than a small one takes. Dealing them out keeps the batches of like size.
        pairs, count = list(jobs.items()), min(len(jobs), workers * _BATCHES_PER_WORKER)
        futures = [pool.submit(_each, work, pairs[first::count]) for first in range(count)]
        done = (future for future in futures if not isinstance(future.exception(), BrokenProcessPool))
        return {index: answer for future in done for index, answer in future.result()}
    except BrokenProcessPool:
        return {}
    finally:
        pool.shutdown(cancel_futures=True)


def _each(work: Callable[[Job], Answer], jobs: list[tuple[int, Job]]) -> list[tuple[int, Answer]]:
    return [(index, work(job)) for index, job in jobs]


def _follow_parent(parent: int) -> None:
    """Make a worker end silently on Ctrl-C, and when its parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
