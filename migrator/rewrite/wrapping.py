"""Keeps changed lines readable: continuation lines stay under their bracket, and long new lines are broken."""

from __future__ import annotations

import re
from itertools import pairwise

from migrator.plan.edits import END_MARK, IMPORT_MARK, MODEL_MARK
from migrator.rewrite.text import STRING_BREAK, STRING_OR_COMMENT, comments_of, indentation_of

WIDTH = 120
_NARROW_WIDTH = 100  # for a statement that its author broke
_SHORTEST_BROKEN = 20  # Breaking a shorter pair of brackets gains nothing.
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
_PUNCTUATION = re.compile(r"[()\[\]{},]")
_TARGETS = re.compile(r"(\s*)((?:[\w*]+, )+[\w*]+)( = .*)")
_MARKS = re.compile(f"[{IMPORT_MARK}{MODEL_MARK}{END_MARK}]|:(?={END_MARK})")


def _width(line: str) -> int:
    return len((line if line.isascii() else _MARKS.sub("", line)).expandtabs(4))


def _widest(text: str) -> int:
    return max(map(_width, text.split("\n")))


def _masked(text: str) -> str:
    """The text with nothing in its strings and comments that looks like code."""
    return STRING_OR_COMMENT.sub(lambda found: "x" * len(found[0]), text)


def _open_columns(text: str, first_indent: int) -> list[list[int]]:
    """For each line after the first, the columns just inside the brackets that are open at its start."""
    stack: list[int] = []
    columns = []
    for number, line in enumerate(_masked(text).split("\n")[:-1]):
        for found in _PUNCTUATION.finditer(line):
            if found[0] in _OPENERS:
                stack.append(_width(line[: found.end()]) + (first_indent if number == 0 else 0))
            elif found[0] in _CLOSERS and stack:
                stack.pop()
        columns.append(list(stack))
    return columns


def breaks_outside_brackets(text: str) -> bool:
    """Whether an expression relied on parentheses that are not part of it."""
    if "\n" not in text:
        return False
    breaks = zip(_masked(text).split("\n"), _open_columns(text, 0), strict=False)
    return any(not columns and not line.endswith("\\") for line, columns in breaks)


def hanging(text: str, indent: str, step: str) -> str:
    """Indents the continuation lines of an expression that starts in a new place."""
    if "\n" not in text or STRING_BREAK in text:
        return text
    lines = text.split("\n")
    for number in range(1, len(lines)):
        above = "\n".join([indent.expandtabs(4) + lines[0], *lines[1:number], ""])
        code = lines[number].lstrip()
        lines[number] = _continuation(above, indent, "" if code.startswith(_CLOSERS) else step) + code
    return "\n".join(lines)


def _continuation(above: str, indent: str, step: str) -> str:
    """The indentation of the next line: under the open bracket, or one step in if that bracket ends its line."""
    columns = _open_columns(above, 0)[-1]
    if not columns:
        return indent + step
    lines = _masked(above).split("\n")
    openers = {_width(line.rstrip()): line for line in lines if line.rstrip().endswith(_OPENERS)}
    opener = openers.get(columns[-1])
    if opener is None:
        return indent + step if "\t" in indent else " " * columns[-1]
    return (indent if opener == lines[0] else indentation_of(opener)) + step


def realigned(old: str, new: str, indent: str) -> str:
    """Keeps the lines that stood under a bracket under it, now that the bracket has moved."""
    if old == new or "\n" not in old or old.count("\n") != new.count("\n"):
        return new
    if "\t" in old + indent or STRING_BREAK in old:
        return new
    old_lines, lines = old.split("\n"), new.split("\n")
    for number, before in enumerate(_open_columns(old, len(indent)), start=1):
        if before and before[-1] == len(indentation_of(old_lines[number])):
            now = _open_columns("\n".join(lines), len(indent))[number - 1]
            if now:
                lines[number] = " " * now[-1] + lines[number].lstrip()
    return "\n".join(lines)


def _widest_brackets(line: str) -> list[int]:
    """The positions of the widest outermost pair of brackets and of its own commas, in order."""
    widest = [0, 0]
    current: list[int] = []
    depth = 0
    for found in _PUNCTUATION.finditer(_masked(line)):
        at = found.start()
        if found[0] in _OPENERS:
            depth += 1
            if depth == 1:
                current = [at]
        elif found[0] in _CLOSERS:
            depth -= 1
            if depth == 0 and at - current[0] > widest[-1] - widest[0]:
                widest = [*current, at]
        elif depth == 1:
            current.append(at)
    return widest


def wrapped(text: str, indent: str, step: str, original: str = "") -> str:
    """Breaks a long statement inside its widest outermost bracket, unless the author's own lines were as long."""
    if len(text) <= _NARROW_WIDTH and "\t" not in text or STRING_BREAK in text or comments_of(text):
        return text
    own_width = _widest(indent + original)
    lost_lines = original.count("\n") > text.count("\n")
    limit = min(max(own_width, _NARROW_WIDTH), WIDTH) if lost_lines else WIDTH
    if _widest(text) <= limit or not lost_lines and ("\n" in text or own_width > WIDTH):
        return text
    cuts = _widest_brackets(text)
    head, tail = text[: cuts[0] + 1], text[cuts[-1] :]
    if _width(head) > WIDTH and (found := _TARGETS.fullmatch(text)):
        rows = packed(found[2].split(", "), indent + step, limit)
        return "\n".join([f"{indent}(", *rows, wrapped(f"{indent}){found[3]}", indent, step)])
    if cuts[-1] - cuts[0] < _SHORTEST_BROKEN or "\n" in head + tail:
        return text
    parts = [text[first + 1 : last].strip() for first, last in pairwise(cuts)]
    rows = packed(parts, indent + step, limit)
    if lost_lines and (len(rows) > 1 or "\n" in text):  # The author gave each argument a line.
        own_rows = [indent + step + hanging(part, indent + step, step) for part in parts if part]
        rows = [row + "," for row in own_rows[:-1]] + [own_rows[-1] + ("" if parts[-1] else ",")]
    return "\n".join([head, *rows, indent + tail])


def packed(parts: list[str], indent: str, limit: int) -> list[str]:
    """The entries of a list with commas, in as few lines as hold them."""
    rows = [indent + parts[0]]
    for part in parts[1:]:
        if not part or _width(f"{rows[-1]}, {part},") <= limit:
            rows[-1] += f", {part}".rstrip()
        else:
            rows[-1] += ","
            rows.append(indent + part)
    return rows
