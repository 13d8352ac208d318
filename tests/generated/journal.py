"""A line for each program of a long run, so that the run can go on later, or in several processes."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tests.generated.trial import Outcome


class Entry(NamedTuple):
    number: int
    kind: str
    symptom: str
    parts: list[str]
    seconds: float


class Journal:
    """It only appends, so processes may share it. Of two lines for one program, the later counts."""

    def __init__(self, path: Path, resumes: bool) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = path.read_text().splitlines() if resumes and path.exists() else []
        self.entries = {entry.number: entry for entry in (Entry(**json.loads(line)) for line in lines)}
        self._path, self._clock = path, time.monotonic()

    def add(self, number: int, outcome: Outcome, parts: Iterable[str]) -> None:
        before, self._clock = self._clock, time.monotonic()
        entry = Entry(number, outcome.kind, outcome.symptom, sorted(parts), round(self._clock - before, 2))
        self.entries[number] = entry
        with self._path.open("a") as file:
            file.write(json.dumps(entry._asdict()) + "\n")

    def __str__(self) -> str:
        entries = self.entries.values()
        kinds, seconds = Counter(entry.kind for entry in entries), sum(entry.seconds for entry in entries)
        return f"{len(entries)} programs in {seconds:.0f} s: {dict(kinds.most_common())}"
