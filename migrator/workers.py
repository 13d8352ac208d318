"""Spreads independent jobs over the cores. Results do not depend on the number of workers."""

from __future__ import annotations

import contextlib
import gc
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

Job = TypeVar("Job")
Answer = TypeVar("Answer")

FILES_TOGETHER = 8

_TURNS = 4
_CHARACTERS_WORTH_A_POOL = 300_000
_STACK_DEPTH = 6000
_FORKS = sys.platform == "linux"

_work: Callable[[Any], Any]  # in a worker


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """Syntax trees and traces are many small objects, and Python would scan them while all are in use."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def collect_garbage(at_least: int) -> None:
    """Where little is in use, and once there are so many new objects. The older ones get their turn now and then."""
    young, middle, old = gc.get_count()
    if young >= at_least:
        gc.collect(2 if old >= _TURNS else 1 if middle >= _TURNS else 0)


def on_deep_stack(work: Callable[[], Answer]) -> Answer:
    """Runs `work` with room for deep recursion."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _STACK_DEPTH))
    try:
        return work()
    finally:
        sys.setrecursionlimit(limit)


# CPython keeps frames in blocks of 16 KiB, and maps and unmaps one whenever a call crosses into it, which takes a tenth
# of the analysis's time. A frame that claims 1 MiB gets a block of 2 MiB, and the frames below it fill the rest.
on_deep_stack.__code__ = on_deep_stack.__code__.replace(co_stacksize=1 << 17)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def shares(sizes: Sequence[int], workers: int) -> list[int]:
    """How many workers each job may use in turn. Only a fork hands on parsed files cheaply, so elsewhere it is one."""
    total = sum(sizes)
    return [math.ceil(workers * size / total) if size and _FORKS else 1 for size in sizes]


def spread(
    work: Callable[[Job], Answer], jobs: Sequence[Job], workers: int, died: Callable[[Job], Answer], together: int = 1
) -> Iterator[Answer]:
    """`work` on each job, in order and as soon as it is known. `died` answers for one that killed its process.

    Short jobs are handed out `together`, since handing one out takes as long as parsing a small file.
    """
    is_local = "<" in getattr(work, "__qualname__", "")  # Only a fork can hand on a lambda or an inner function.
    if workers < 2 or len(jobs) < 2 or (is_local and not _FORKS):
        yield from map(work, jobs)
        return
    done = 0
    while done < len(jobs):
        for answer in _in_pool(work, jobs[done:], workers, together):
            done += 1
            yield answer
        if done < len(jobs):  # A death breaks the whole pool. Running the next job alone shows whether it is to blame.
            yield from list(_in_pool(work, [jobs[done]], 1)) or [died(jobs[done])]
            done += 1


def for_each_file(
    work: Callable[[str], Answer], paths: Sequence[str], texts: Mapping[str, str], workers: int
) -> dict[str, Answer]:
    """For work of the size of parsing a file, which pays for a pool only in a large tree."""

    def died(path: str) -> Answer:
        raise ChildProcessError(f"the process for {path} died")

    is_worth_a_pool = sum(len(texts[path]) for path in paths) >= _CHARACTERS_WORTH_A_POOL
    return dict(zip(paths, spread(work, paths, workers if is_worth_a_pool else 1, died, FILES_TOGETHER), strict=True))


def _in_pool(work: Callable[[Job], Answer], jobs: Sequence[Job], workers: int, together: int = 1) -> Iterator[Answer]:
    """It ends early if a process dies."""
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    context = multiprocessing.get_context("fork" if _FORKS else None)
    pool = ProcessPoolExecutor(min(workers, len(jobs)), context, initializer=_start, initargs=(work, os.getpid()))
    try:
        with contextlib.suppress(BrokenProcessPool):
            yield from pool.map(_do, jobs, chunksize=together)
    finally:
        pool.shutdown(cancel_futures=True)


def _do(job: object) -> Any:
    return _work(job)


def _start(work: Callable[[Any], Any], parent: int) -> None:
    """A forked worker inherits `work` as it is. It ends silently on Ctrl-C, and when its parent is killed."""
    global _work
    _work = work

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
