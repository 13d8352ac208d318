"""Follows one variable through both runs, change by change.

The sides need not group their writes into the same updates, so each variable is followed by itself.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from migrator.verify.recording import Value, Variable
from migrator.verify.tolerance import Tolerance

_PASSING_VALUES = 4  # How many provisional values in a row may have no counterpart.


@dataclass
class Alignment:
    matched: list[tuple[Value, Value]] = field(default_factory=list)
    parted: tuple[Value, Value] | None = None  # The first values that differ.
    # What one side went on to, after the other's last change.
    old_rest: list[Value] = field(default_factory=list)
    new_rest: list[Value] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        return not (self.parted or self.old_rest or self.new_rest)


def align(old: Variable, new: Variable, tolerance: Tolerance) -> Alignment:
    result, before, after = Alignment(), old.history, new.history

    def close(i: int, j: int) -> bool:
        in_range = 0 <= i < len(before) and 0 <= j < len(after)
        return in_range and tolerance.close(before[i].numbers, after[j].numbers, before[i].step)

    def after_passing_values(i: int, j: int) -> int | None:
        for ahead in range(j, min(j + _PASSING_VALUES, len(after))):
            if not after[ahead].provisional:
                break
            if close(i, ahead + 1) or close(i - 1, ahead + 1):  # The second is a fed value that was put back.
                return ahead + 1
        return None

    i = j = 0
    while i < len(before) or j < len(after):
        if close(i, j):
            result.matched.append((before[i], after[j]))
            i, j = i + 1, j + 1
        elif close(i, j - 1):  # A change too small to show on the other side.
            result.matched.append((before[i], after[j - 1]))
            i += 1
        elif close(i - 1, j):
            j += 1
        elif (ahead := after_passing_values(i, j)) is not None:
            j = ahead
        else:
            if i < len(before) and j < len(after):
                result.parted = before[i], after[j]
            result.old_rest, result.new_rest = before[i:], after[j:]
            break
    return result
