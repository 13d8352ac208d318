"""What one run of a script printed, and the values that its variables took."""

from __future__ import annotations

import json
import mmap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np


class Value(NamedTuple):
    """A variable after update number `step`. A large variable's `numbers` are a sketch of it."""

    step: int
    numbers: np.ndarray
    provisional: bool = False  # It may be a passing value, which the other side never shows.


@dataclass(eq=False)
class Variable:
    name: str
    shape: tuple[int, ...]
    dtype: str
    trainable: bool
    history: list[Value] = field(default_factory=list)  # The first value, then each change.
    final: np.ndarray | None = None  # Flat and complete.


@dataclass
class Recording:
    version: str = ""  # TensorFlow's.
    printed: str = ""
    variables: list[Variable] = field(default_factory=list)  # In creation order.
    how: Literal["finished", "stopped", "failed", "timed out", "died"] = "finished"
    error: str | None = None
    log: str = ""  # The end of standard error.
    updates: int = 0
    draws: dict[str, int] = field(default_factory=dict)
    used_session: bool = False
    had_leftovers: bool = False  # See `probe/watch_sessions.py`.
    used_keras_3: bool = False  # in place of TensorFlow 1's layers


def read_recording(folder: Path, version: str) -> Recording:
    """Read what the probe wrote. The numbers stay on disk until they are used."""
    printed, log = (bytes(_mapped(folder / name)).decode("utf-8", "replace") for name in ("stdout", "stderr"))
    recording = Recording(version, printed, how="died", log=log[-8000:])
    data, position = _mapped(folder / "events"), 0
    variables: dict[int, Variable] = {}
    orders: dict[Variable, list[int]] = {}
    while (line_end := data.find(b"\n", position)) >= 0:
        event = json.loads(data[position:line_end])
        kind, size, stored_as = event.pop("event"), event.get("size", 0), np.dtype(event.get("stored_as", "u1"))
        position = line_end + 1 + size * stored_as.itemsize
        if position > len(data):  # The process died in mid-write.
            break
        numbers = np.frombuffer(data, stored_as, size, line_end + 1) if size else np.zeros(0)
        if kind == "variable":
            variable = Variable(event["name"], tuple(event["shape"]), event["dtype"], event["trainable"])
            variables[event["number"]], orders[variable] = variable, event["order"]
        elif kind == "value":
            variables[event["number"]].history.append(Value(event["step"], numbers, event["provisional"]))
            recording.updates = event["step"]
        elif kind == "final":
            variables[event["number"]].final = numbers
        else:
            vars(recording).update(event)
    recording.variables = sorted((variable for variable in orders if variable.history), key=orders.__getitem__)
    return recording


def _mapped(path: Path) -> Any:
    if not path.exists() or not path.stat().st_size:
        return b""
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
