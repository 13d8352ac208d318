"""Random numbers that two versions of a program agree on.

The n-th draw of one distribution and shape gets the same numbers on both sides, and other numbers than every other
draw. A graph runs its ops in any order, so within one call they are numbered in the order in which they were made.
"""

from __future__ import annotations

import contextlib
import threading
import zlib
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np


class Site(NamedTuple):
    """A random op in a graph. `rank` counts the sites made before it in that graph."""

    kind: str
    shape: Any  # A TensorShape, perhaps with unknown parts.
    rank: int


class Draws:
    def __init__(self, by_shape: bool) -> None:
        self.sites: list[Site] = []
        self.made: Counter[str] = Counter()
        self._by_shape = by_shape
        self._next: Counter[str] = Counter()
        self._first_drawn: dict[tuple[str, bytes], int] = {}
        self._seeds: list[Any] = []
        self._stream = 0
        self._lock = threading.Lock()
        # Of the call that is running: its sites in order, how often each has drawn, and the counters at its start.
        self._planned: Sequence[int] = ()
        self._uncounted: Container[int | None] = ()
        self._drawn: Counter[int] = Counter()
        self._start: Counter[str] = Counter()

    @contextlib.contextmanager
    def call(self, sites: Sequence[int], uncounted: Container[int] = ()) -> Iterator[None]:
        """The extent of one run of a graph, in which `sites` may draw. The `uncounted` shift no later draw."""
        if self._planned or not sites:
            yield
            return
        with self._lock:
            self._planned, self._drawn, self._start = sites, Counter(), self._next.copy()
            self._uncounted = uncounted
        try:
            yield
        finally:
            self._planned = ()

    def is_planned(self, site: int) -> bool:
        return site in self._planned

    def seeded(self, seed: Any) -> None:
        """Start the streams again. The first seed changes nothing, so that a port may do without it."""
        with self._lock:
            if self._seeds:
                self._next.clear()
                self._first_drawn.clear()
            if seed not in self._seeds:
                self._seeds.append(seed)
            self._stream = self._seeds.index(seed)

    def skip(self, site: int) -> None:
        """Count a draw that only the other side makes."""
        kind, shape, _ = self.sites[site]
        if shape.is_fully_defined():
            self.draw(kind, shape.as_list(), None, b"")

    def draw(self, kind: str, shape: Sequence[int], site: int | None, witness: bytes) -> np.ndarray:
        """`witness` is a sample of the stream that TensorFlow would have used: if that repeats, so does the draw."""
        shape = [int(size) for size in shape]
        key = f"{kind}{shape}"
        with self._lock:
            is_counted = not (self._planned and site in self._uncounted)
            self.made[key] += is_counted
            if site in self._planned:
                assert site is not None
                index = self._start[key] + self._place(site, kind, shape)
            else:
                if site is not None:  # An input pipeline runs ahead of the steps, so it counts by itself.
                    key += f" pipeline {self.sites[site].rank}"
                index = self._next[key]
            if is_counted:
                self._next[key] = max(self._next[key], index + 1)
            if witness:
                index = self._first_drawn.setdefault((key, witness), index)
        # RandomState's streams are frozen across NumPy versions.
        generator = np.random.RandomState([zlib.crc32(key.encode(), self._stream), 0 if self._by_shape else index])
        return np.asarray(_DISTRIBUTIONS[kind](generator, shape), np.float64)

    def _place(self, site: int, kind: str, shape: list[int]) -> int:
        rivals = [
            n for n in self._planned if self.sites[n].kind == kind and self.sites[n].shape.is_compatible_with(shape)
        ]
        places = [place for place, rival in enumerate(rivals) if rival == site]
        lap, turn = divmod(self._drawn[site], len(places))  # A loop in the graph draws again.
        self._drawn[site] += 1
        return lap * len(rivals) + places[turn]


def _uniform(generator: np.random.RandomState, shape: list[int]) -> Any:
    return np.floor(generator.random_sample(shape) * 2**23) / 2**23  # Exact in float32, so it never rounds up to 1.


def _truncated(generator: np.random.RandomState, shape: list[int]) -> Any:
    values = np.array(generator.standard_normal(shape))
    while True:
        far = np.abs(values) >= 2
        if not far.any():
            return values
        values[far] = generator.standard_normal(int(far.sum()))


_DISTRIBUTIONS: dict[str, Any] = {
    "uniform": _uniform,
    "normal": lambda generator, shape: generator.standard_normal(shape),
    "truncated": _truncated,
    **dict.fromkeys(("integers", "shuffle", "categorical"), lambda generator, shape: generator.random_sample(shape)),
}
