"""Imports TensorFlow once, then forks for each job that arrives as a JSON line on standard input.

For each job it answers with two lines: the child's process id, then its wait status.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import sys
from typing import IO


def serve(imports: list[str]) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What an import prints must not be taken for an answer.
    from . import program

    for name in imports:
        with contextlib.suppress(ImportError):
            dir(importlib.import_module(name))  # TensorFlow 1 loads a package only when it is looked into.
    program.warm_up()
    gc.freeze()  # Or each child's collector would walk all of TensorFlow, and so copy its pages.
    gc.set_threshold(50_000)  # Building a graph makes many objects, and little garbage.
    answers.write(program.VERSION + "\n")
    for line in sys.stdin:
        ended, alive = os.pipe()
        child = os.fork()
        if child == 0:
            os.setsid()
            answers.close()
            program.run(json.loads(line))
        os.close(alive)
        try:
            answers.write(f"{child}\n")
            status = _wait(child, ended, sys.stdin)
        finally:
            os.close(ended)
            _end_group(child)
        if status is None:
            break
        answers.write(f"{status}\n")
    os._exit(0)


def _wait(child: int, ended: int, requests: IO[str]) -> int | None:
    """The child's wait status, or None if our own parent went away first."""
    watched: list[int] = [ended, requests.fileno()]
    while True:
        ready = select.select(watched, [], [], 0.05)[0]
        if requests.fileno() in ready:
            return None
        if ready:
            return os.waitpid(child, 0)[1]
        done, status = os.waitpid(child, os.WNOHANG)  # Its own children may hold the pipe open.
        if done:
            return status


def _end_group(child: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(child, signal.SIGKILL)
