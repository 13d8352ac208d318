"""The allocator of generated names."""

from __future__ import annotations

import itertools
import keyword
import re
from collections.abc import Iterable


class Names:
    """Gives out names that clash with nothing."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = {*taken, *keyword.kwlist}

    def fresh(self, *wishes: str) -> str:
        wishes = tuple(re.sub(r"^(\d+)_(.*)", r"\2_\1", wish) for wish in wishes)
        wishes = tuple(wish if wish.isidentifier() else f"value_{wish}" for wish in wishes)
        numbered = (f"{wishes[0].rstrip('_')}_{number}" for number in itertools.count(2))
        name = next(name for name in itertools.chain(wishes, numbered) if name not in self.taken)
        self.taken.add(name)
        return name
