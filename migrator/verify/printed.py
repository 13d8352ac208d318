"""Compares what two runs printed: numbers within a tolerance, and the words between them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import zip_longest
from typing import NamedTuple

_TOKEN = re.compile(r"(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3}(?!\d))?)|[^\W\d]+|\S")
# Descriptions of graph nodes and objects, and notices of TensorFlow 1's own, have no counterpart.
_WITHOUT_COUNTERPART = re.compile(
    r"""Tensor\(["']|<tf\.|<tensorflow\.| at 0x[0-9a-f]+>|^Extracting .*\.gz$|^Successfully downloaded """
    r"|^WARNING:tensorflow|^The TensorFlow contrib module|^For more information, please see:|^  \* https://github"
    r"|^If you depend on functionality not listed"
)
_RESPELLED = {"?": "None"}  # an unknown size in a shape


class _Token(NamedTuple):
    text: str
    is_number: bool
    line_number: int
    line: str


@dataclass
class PrintedComparison:
    numbers: list[tuple[float, float]] = field(default_factory=list)
    difference: str | None = None


def compare_printed(old: str, new: str, rtol: float, atol: float, stopped: tuple[bool, bool]) -> PrintedComparison:
    """`stopped` tells which side was cut short, and so may lack the other's last lines."""
    result = PrintedComparison()
    for before, after in zip_longest(_tokens(old), _tokens(new)):
        if (before is None and stopped[0]) or (after is None and stopped[1]):
            break
        if before and after and before.is_number and after.is_number:
            result.numbers.append((float(before.text), float(after.text)))
            same = _close(before.text, after.text, rtol, atol)
        else:
            same = bool(before and after and after.text in (before.text, _RESPELLED.get(before.text)))
        if not same and not result.difference:
            line = (before or after).line_number
            result.difference = f"printed line {line} differs\n  before: {_shown(before)}\n  after:  {_shown(after)}"
        if not same and not (before and after and before.is_number and after.is_number):
            break
    return result


def _tokens(text: str) -> Iterator[_Token]:
    for line_number, line in enumerate(text.splitlines(), 1):
        if not _WITHOUT_COUNTERPART.search(line):
            for match in _TOKEN.finditer(line):
                yield _Token(match[0], bool(match["number"]), line_number, line)


def _close(old: str, new: str, rtol: float, atol: float) -> bool:
    if old.lstrip("+-").isdigit() and new.lstrip("+-").isdigit():
        return Decimal(old) == Decimal(new)
    # Two close values can round to neighbouring last digits. With one decimal, it is more likely that zeros were cut.
    place = min(int(Decimal(text).as_tuple().exponent) for text in (old, new))
    rounding = 1.001 * 10.0**place if place < -1 else 0.0
    first, second = float(old), float(new)
    return first == second or (math.isfinite(first) and abs(first - second) <= atol + rtol * abs(first) + rounding)


def _shown(token: _Token | None) -> str:
    if token is None:
        return "(nothing more)"
    line = token.line.strip()
    return line if len(line) <= 160 else f"{line[:120]} ... {token.text}"
