"""Lines up an old and a new text for reading side by side, and finds the words that changed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

_WORD = re.compile(r"\w+|\s+|.")
_ALIKE = 0.35  # Below this share of common words, two lines are shown as unrelated.
_MAX_PAIRS = 40_000
_MAX_WORDS = 500

Pieces = list[tuple[str, bool]]  # A line's text in pieces, each with whether it changed.


@dataclass(frozen=True)
class Row:
    """Line numbers count from 1. None leaves that side empty."""

    old: int | None
    new: int | None
    changed: bool
    related: bool = False


def align(old: list[str], new: list[str]) -> Iterator[Row]:
    # Graph code is indented when it moves into a method, and should still face its old self.
    matcher = SequenceMatcher(None, [line.strip() for line in old], [line.strip() for line in new], autojunk=False)
    anchors = [
        (a + offset, b + offset)
        for a, b, size in matcher.get_matching_blocks()
        if any(line.strip() for line in old[a : a + size])  # A lone blank line would tie unrelated places together.
        for offset in range(size)
    ]
    i = j = 0
    for a, b in [*anchors, (len(old), len(new))]:
        yield from _between(old, new, range(i, a), range(j, b))
        if a < len(old):
            yield Row(a + 1, b + 1, old[a] != new[b], related=True)
        i, j = a + 1, b + 1


def changed_words(old: str, new: str) -> tuple[Pieces, Pieces]:
    """Both lines in pieces. Indentation is not marked."""
    (left, a), (right, b) = (([(s[: len(s) - len(s.lstrip())], False)], _WORD.findall(s.lstrip())) for s in (old, new))
    if max(len(a), len(b)) > _MAX_WORDS:
        return [(old, False)], [(new, False)]
    for kind, i, i_end, j, j_end in SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        left.append(("".join(a[i:i_end]), kind != "equal"))
        right.append(("".join(b[j:j_end]), kind != "equal"))
    return left, right


def _between(old: list[str], new: list[str], left: range, right: range) -> Iterator[Row]:
    i, j = left.start, right.start
    pairs = _most_alike(old, new, left, right) if len(left) * len(right) <= _MAX_PAIRS else []
    for a, b in [*pairs, (left.stop, right.stop)]:
        for x, y in zip_longest(range(i + 1, a + 1), range(j + 1, b + 1)):
            yield Row(x, y, not (x and y and old[x - 1] == new[y - 1]))
        if a < left.stop:
            yield Row(a + 1, b + 1, old[a] != new[b], related=True)
        i, j = a + 1, b + 1


def _most_alike(old: list[str], new: list[str], left: range, right: range) -> list[tuple[int, int]]:
    """The pairs of lines, in order, with the highest total likeness."""
    words = [set(re.findall(r"\w+", new[j])) for j in right]
    best: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0.0, ())] * (len(right) + 1)
    for i in left:
        own, above, best = set(re.findall(r"\w+", old[i])), best, best[:1]
        for index, other in enumerate(words):
            options = [best[index], above[index + 1]]
            if (likeness := 2 * len(own & other) / (len(own) + len(other) or 1)) >= _ALIKE:
                options.append((above[index][0] + likeness, (*above[index][1], (i, right[index]))))
            best.append(max(options, key=lambda option: option[0]))
    return list(best[-1][1])
