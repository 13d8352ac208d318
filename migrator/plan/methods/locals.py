"""Names for the values within one method. Each keeps its own unless another value with that name is still needed."""

from __future__ import annotations

import keyword
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class Mention(NamedTuple):
    key: Hashable  # which value
    wishes: list[str]  # the names that suit it, best first
    kin: object  # values of one kin had this name side by side in the source, so within a statement they cannot clash


@dataclass
class _Life:
    wishes: list[str]
    kin: object  # values of one kin had this name side by side in the source, so within a statement they cannot clash
    first: int
    last: int
    written: set[int] = field(default_factory=set)  # in which statements


@dataclass
class Locals:
    reserved: set[str] = field(default_factory=lambda: {"self", "feed", "tape"})
    _lives: dict[Hashable, _Life] = field(default_factory=dict)
    _names: dict[Hashable, str] = field(default_factory=dict)
    _now: int = 0

    def statement(self, reads: Iterable[Mention], writes: Iterable[Mention] = (), compound: bool = False) -> None:
        """A simple statement reads before it writes. A compound one may do either at any time."""
        self._now += 2
        for offsets, mentions in (((0, compound), reads), ((not compound, 1), writes)):
            for key, wishes, kin in mentions:
                life = self._lives.setdefault(key, _Life(_public_first(wishes), kin, self._now + offsets[0], 0))
                life.last = self._now + offsets[1]
                life.written.update([self._now // 2] * (mentions is writes))

    def __contains__(self, key: Hashable) -> bool:
        return key in self._lives

    def __getitem__(self, key: Hashable) -> str:
        if not self._names:
            self._assign()
        return self._names[key]

    def _assign(self) -> None:
        holders: dict[str, _Life] = {}
        wished = {life.wishes[0] for life in self._lives.values()}

        def is_free(name: str, life: _Life) -> bool:
            held = holders.get(name)
            if name in self.reserved or keyword.iskeyword(name):
                return False
            if held and held.kin == life.kin and life.first // 2 == life.last // 2 and life.first // 2 in held.written:
                return True  # It lives and dies within a statement that then sets the other.
            return (
                held is None or held.last < life.first or held.kin == life.kin and held.last // 2 <= life.first // 2 > 1
            )

        for key, life in sorted(self._lives.items(), key=lambda pair: (pair[1].first // 2, pair[1].last)):
            spare = (f"{life.wishes[0]}_{number}" for number in range(2, len(self._lives) + len(self.reserved) + 3))
            candidates = (life.wishes[0], *(name for name in (*life.wishes[1:], *spare) if name not in wished))
            name = self._names[key] = next(name for name in candidates if is_free(name, life))
            holders[name] = max(life, holders.get(name, life), key=lambda one: one.last)


def _public_first(wishes: list[str]) -> list[str]:
    """`self._cost` is just `cost` as a local."""
    public = wishes[0].lstrip("_")
    return [public, *wishes] if public != wishes[0] and public.isidentifier() else wishes
