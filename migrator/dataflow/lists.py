"""Lists by key."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


class Lists(dict[Key, list[Item]]):
    """A key that is not there has an empty list. Unlike a defaultdict, it does not change when it is read."""

    def __missing__(self, key: Key) -> list[Item]:
        return []


def paired(pairs: Iterable[tuple[Key, Item]]) -> Lists[Key, Item]:
    found = defaultdict(list)
    for key, item in pairs:
        found[key].append(item)
    return Lists(found)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> Lists[Key, Item]:
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return Lists(found)
