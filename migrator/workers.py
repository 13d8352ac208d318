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
) -> Iterator[Answer]:
    """`work` on each job, in order and as soon as it is known. `died` answers for one that killed its process."""
    if workers < 2 or len(jobs) < 2:
        yield from map(work, jobs)
        return
    done = 0
    while done < len(jobs):
        for answer in _in_pool(work, jobs[done:], workers):
            done += 1
            yield answer
        if done < len(jobs):  # A death breaks the whole pool. Running the next job alone shows whether it is to blame.
            yield from list(_in_pool(work, [jobs[done]], 1)) or [died(jobs[done])]
            done += 1


def _in_pool(work: Callable[[Job], Answer], jobs: Sequence[Job], workers: int) -> Iterator[Answer]:
    """It ends early if a process dies."""
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    pool = ProcessPoolExecutor(min(workers, len(jobs)), context, initializer=_follow_parent, initargs=(os.getpid(),))
    try:
        with contextlib.suppress(BrokenProcessPool):
            yield from pool.map(work, jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent(parent: int) -> None:
    """Make a worker end silently on Ctrl-C, and when its parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
