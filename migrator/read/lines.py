"""Traces a line of a changed text back to the text that it came from."""

from __future__ import annotations

import difflib


def earlier_line(earlier: str, text: str, line: int) -> int:
    if text == earlier:
        return line
    old, new = earlier.split("\n"), text.split("\n")
    for _, old_start, old_end, start, end in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if start < line <= end:
            return max(min(old_start + line - start, old_end), 1)
    return line
