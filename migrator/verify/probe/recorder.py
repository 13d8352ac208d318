"""Writes the values that variables take to a file, which `migrator.verify.recording` reads.

The file is a series of events. Each is a line of JSON, followed by `size` raw numbers if it has that key.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from .draws import Draws

SKETCH_SIZE = 4096


class Tracked:
    def __init__(self, number: int, name: str, trainable: bool, order: Sequence[int]) -> None:
        self.number, self.name, self.trainable, self.order = number, name, bool(trainable), order
        self.value: np.ndarray | None = None


class Recorder:
    def __init__(self, folder: str, steps: int | None, draws: Draws) -> None:
        self.tracked: list[Tracked] = []
        self.used_session = self.used_keras_3 = self.had_leftovers = False
        self.before_end: Callable[[], None] = lambda: None
        self._folder, self._steps, self._draws = folder, steps, draws
        # Unbuffered, or a process that the script forks would write our buffer again.
        self._file = os.open(os.path.join(folder, "events"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._progress = os.open(os.path.join(folder, "progress"), os.O_WRONLY | os.O_CREAT)
        self._updates, self._reported, self._process = 0, 0.0, os.getpid()
        self._lock = threading.RLock()

    def track(self, name: str, trainable: bool, order: Sequence[int]) -> Tracked:
        self.tracked.append(Tracked(len(self.tracked), name, trainable, order))
        return self.tracked[-1]

    def observe(self, values: Sequence[tuple[Tracked, Any]], provisional: bool = False) -> None:
        """Record those that changed. They are one update, unless each is a variable's first value."""
        with self._lock:
            arrays = [(tracked, np.array(value)) for tracked, value in values if value is not None]
            changed = [(tracked, value) for tracked, value in arrays if _is_news(tracked.value, value)]
            is_update = any(tracked.value is not None for tracked, _ in changed)
            self._updates += is_update
            for tracked, value in changed:
                if tracked.value is None:
                    about: dict[str, Any] = {
                        "name": tracked.name,
                        "trainable": tracked.trainable,
                        "order": tracked.order,
                    }
                    self._write("variable", number=tracked.number, shape=value.shape, dtype=value.dtype.name, **about)
                tracked.value = value
                self._write("value", sketch(value), number=tracked.number, step=self._updates, provisional=provisional)
            if time.monotonic() > self._reported + 0.2:
                self._reported = time.monotonic()
                os.pwrite(self._progress, b"%12d" % self._updates, 0)
            if is_update and self._updates == self._steps:
                self.end("stopped")

    def end(self, how: str, error: str | None = None) -> NoReturn:
        if how != "stopped":
            self._steps = None
            self.before_end()
        with self._lock:
            for tracked in self.tracked:
                if tracked.value is not None:
                    self._write("final", tracked.value.ravel(), number=tracked.number)
            facts: dict[str, Any] = {
                "updates": self._updates,
                "draws": dict(self._draws.made),
                "used_session": self.used_session,
                "had_leftovers": self.had_leftovers,
                "used_keras_3": self.used_keras_3,
            }
            self._write("end", how=how, error=error, **facts)
            for stream in (sys.stdout, sys.__stdout__, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()  # type: ignore[union-attr]
            os._exit(0)

    def _write(self, event: str, numbers: np.ndarray | None = None, **fields: Any) -> None:
        if os.getpid() != self._process:
            return
        if numbers is not None:
            fields.update(size=numbers.size, stored_as=numbers.dtype.str)
        data = memoryview(
            json.dumps({"event": event, **fields}).encode() + b"\n" + (b"" if numbers is None else numbers.tobytes())
        )
        while data:
            data = data[os.write(self._file, data) :]


def sketch(value: np.ndarray) -> np.ndarray:
    """All numbers of a small variable. Of a large one, evenly spaced numbers and the means of the blocks between."""
    flat = value.ravel()
    if flat.size <= SKETCH_SIZE:
        return flat
    starts = np.arange(SKETCH_SIZE // 2) * flat.size // (SKETCH_SIZE // 2)
    wide = np.result_type(flat.dtype, np.float64)
    means = np.add.reduceat(flat, starts, dtype=wide) / np.diff(np.append(starts, flat.size))
    return np.concatenate([flat[starts], means]).astype(np.result_type(flat.dtype, np.float32))


def _is_news(old: np.ndarray | None, new: np.ndarray) -> bool:
    return new.dtype.kind in "biufc" and (old is None or old.tobytes() != new.tobytes())
