"""Names for the values within one method. Each keeps its own unless another value with that name is still needed."""

from __future__ import annotations

import keyword
from collections.abc import Hashable
from dataclasses import dataclass, field


@dataclass
class Locals:
    reserved: set[str] = field(default_factory=lambda: {"self", "feed", "tape"})
    _wishes: dict[Hashable, list[str]] = field(default_factory=dict)
    _spans: dict[Hashable, list[int]] = field(default_factory=dict)
    _names: dict[Hashable, str] = field(default_factory=dict)
    _now: int = 0

    def tick(self) -> None:
        self._now += 1

    def touch(self, key: Hashable, *wishes: str) -> None:
        """Notes that the value is written or read now."""
        self._wishes.setdefault(key, list(wishes))
        self._spans.setdefault(key, [self._now, self._now])[1] = self._now

    def __contains__(self, key: Hashable) -> bool:
        return key in self._spans

    def __getitem__(self, key: Hashable) -> str:
        if not self._names:
            self._assign()
        return self._names[key]

    def _assign(self) -> None:
        busy_until: dict[str, int] = {}
        wished = {wishes[0] for wishes in self._wishes.values()}
        for key, (first, last) in self._spans.items():
            wishes = self._wishes[key]
            spare = (f"{wishes[0]}_{number}" for number in range(2, len(self._spans) + len(self.reserved) + 3))
            candidates = (wishes[0], *(name for name in (*wishes[1:], *spare) if name not in wished))
            name = next(n for n in candidates if n not in self.reserved and not keyword.iskeyword(n) and busy_until.get(n, -1) < first)
            self._names[key], busy_until[name] = name, last
