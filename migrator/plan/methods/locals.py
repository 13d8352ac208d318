"""Names for the values within one method. Each keeps its own unless another value with that name is still needed."""

from __future__ import annotations

import itertools
import keyword
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_PARAMETERS = 1  # the number of the statement that stands for them


class Wish(NamedTuple):
    key: Hashable  # which value
    names: list[str]  # those that suit it, best first
    kin: object  # values of one kin had this name side by side in the source, so within a statement they cannot clash


@dataclass
class _Life:
    """Time has two ticks for each statement: one at which it reads, and one at which it writes."""

    wishes: list[str]
    kin: object
    first: int
    last: int
    written: set[int] = field(default_factory=set)  # in which statements

    @property
    def first_statement(self) -> int:
        return self.first // 2

    @property
    def last_statement(self) -> int:
        return self.last // 2

    def may_follow(self, holder: _Life) -> bool:
        """Whether it can take the name that `holder` has."""
        if holder.last < self.first:
            return True
        if holder.kin != self.kin:
            return False
        if self.first_statement == self.last_statement and self.first_statement in holder.written:
            return True  # It lives and dies within a statement that then sets the other.
        return self.first_statement > _PARAMETERS and holder.last_statement <= self.first_statement


class Locals:
    """Hears of each statement in turn, the parameters being the first, and then gives out the names."""

    def __init__(self) -> None:
        self.reserved = {"self", "feed", "tape"}
        self._lives: dict[Hashable, _Life] = {}
        self._names: dict[Hashable, str] = {}
        self._statements = 0

    def statement(self, reads: Iterable[Wish], writes: Iterable[Wish] = (), compound: bool = False) -> None:
        """A simple statement reads before it writes. A compound one may do either at any time."""
        self._statements += 1
        start, end = 2 * self._statements, 2 * self._statements + 1
        for wish in reads:
            self._extend(wish, start, end if compound else start)
        for wish in writes:
            self._extend(wish, start if compound else end, end).written.add(self._statements)

    def _extend(self, wish: Wish, first: int, last: int) -> _Life:
        if wish.key not in self._lives:
            self._lives[wish.key] = _Life(_public_first(wish.names), wish.kin, first, last)
        life = self._lives[wish.key]
        life.last = last
        return life

    def __contains__(self, key: Hashable) -> bool:
        return key in self._lives

    def __getitem__(self, key: Hashable) -> str:
        if not self._names:
            self._assign()
        return self._names[key]

    def _assign(self) -> None:
        holders: dict[str, _Life] = {}  # of each name, the value that needs it longest
        first_wishes = {life.wishes[0] for life in self._lives.values()}
        for key, life in sorted(self._lives.items(), key=lambda pair: (pair[1].first_statement, pair[1].last)):
            allowed = (name for name in _candidates(life.wishes, first_wishes) if name not in self.reserved)
            name = next(name for name in allowed if name not in holders or life.may_follow(holders[name]))
            self._names[key] = name
            if name not in holders or holders[name].last <= life.last:
                holders[name] = life


def _candidates(wishes: list[str], first_wishes: set[str]) -> Iterator[str]:
    """The names to try. A value that cannot have its first wish leaves those of the others alone."""
    if not keyword.iskeyword(wishes[0]):
        yield wishes[0]
    numbered = (f"{wishes[0]}_{number}" for number in itertools.count(2))
    for name in itertools.chain(wishes[1:], numbered):
        if name not in first_wishes and not keyword.iskeyword(name):
            yield name


def _public_first(wishes: list[str]) -> list[str]:
    """`self._cost` is just `cost` as a local."""
    public = wishes[0].lstrip("_")
    return [public, *wishes] if public != wishes[0] and public.isidentifier() else wishes
