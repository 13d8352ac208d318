"""Keeps changed lines readable: continuation lines stay under their bracket, and long new lines are broken."""

from __future__ import annotations

import re

from migrator.plan.edits import END_MARK, IMPORT_MARK, MODEL_MARK
from migrator.rewrite.text import STRING_BREAK, STRING_OR_COMMENT

WIDTH = 120
_MARKS = re.compile(f"[{IMPORT_MARK}{MODEL_MARK}{END_MARK}]|:(?={END_MARK})")


def _width(line: str) -> int:
    return len(_MARKS.sub("", line).expandtabs(4))


def _masked(text: str) -> str:
    """The text with nothing in its strings and comments that looks like code."""
    return STRING_OR_COMMENT.sub(lambda found: "x" * len(found[0]), text)


def _open_columns(text: str, first_indent: int) -> list[list[int]]:
    """For each line after the first, the columns just inside the brackets that are open at its start."""
    stack: list[int] = []
    found = []
    for number, line in enumerate(_masked(text).split("\n")):
        if number:
            found.append(list(stack))
        for at, character in enumerate(line):
            if character in "([{":
                stack.append(_width(line[: at + 1]) + (first_indent if number == 0 else 0))
            elif character in ")]}" and stack:
                stack.pop()
    return found


def breaks_outside_brackets(text: str) -> bool:
    """Whether an expression relied on parentheses that are not part of it."""
    lines = _masked(text).split("\n")
    return any(
        not columns and not line.endswith("\\") for line, columns in zip(lines, _open_columns(text, 0), strict=False)
    )


def hanging(text: str, indent: str, step: str) -> str:
    """Indents the continuation lines of an expression that starts in a new place."""
    lines = text.split("\n")
    for number in range(1, len(lines) if STRING_BREAK not in text else 0):
        above = "\n".join([indent.expandtabs(4) + lines[0], *lines[1:number], ""])
        columns = _open_columns(above, 0)[-1]
        ends = {
            _width(line.rstrip()): line for line in _masked(above).split("\n") if line.rstrip().endswith(tuple("([{"))
        }
        opener = ends.get(columns[-1]) if columns else None
        if opener is not None or not columns or "\t" in indent:
            base = (
                indent
                if opener is None or opener == _masked(above).partition("\n")[0]
                else opener[: len(opener) - len(opener.lstrip())]
            )
            lines[number] = base + step * (not lines[number].lstrip().startswith(tuple(")]}"))) + lines[number].lstrip()
        else:
            lines[number] = " " * columns[-1] + lines[number].lstrip()
    return "\n".join(lines)


def realigned(old: str, new: str, indent: str) -> str:
    old_lines, lines = old.split("\n"), new.split("\n")
    if old == new or len(lines) != len(old_lines) or len(lines) == 1 or "\t" in old + indent or STRING_BREAK in old:
        return new
    before = _open_columns(old, len(indent))
    for number in range(1, len(lines)):
        column = len(old_lines[number]) - len(old_lines[number].lstrip())
        now = _open_columns("\n".join(lines), len(indent))[number - 1]
        if now and before[number - 1][-1:] == [column]:
            lines[number] = " " * now[-1] + lines[number].lstrip()
    return "\n".join(lines)


def wrapped(line: str, indent: str, step: str, original: str = "") -> str:
    """Breaks one long line inside its last outermost bracket, unless the author's own was as long."""
    if (
        "\n" in line
        or _width(line) <= WIDTH
        or _width(indent + original) > WIDTH
        or STRING_BREAK in line
        or "#" in line
    ):
        return line
    masked, depth = _masked(line), 0
    opening = closing = 0
    commas: list[int] = []
    for at, character in enumerate(masked):
        if character in "([{":
            depth += 1
            if depth == 1:
                start, inner = at, []
        elif character in ")]}":
            depth -= 1
            if depth == 0 and at - start > closing - opening:
                opening, closing, commas = start, at, inner
        elif character == "," and depth == 1:
            inner.append(at)
    if closing - opening < 20:
        return line
    parts = [line[first + 1 : last].strip() for first, last in zip([opening, *commas], [*commas, closing], strict=True)]
    rows = [parts[0]]
    for part in parts[1:]:
        if _width(f"{indent}{step}{rows[-1]}, {part},") <= WIDTH:
            rows[-1] += f", {part}"
        else:
            rows[-1] += ","
            rows.append(part)
    return "\n".join([line[: opening + 1], *(indent + step + row.rstrip() for row in rows), indent + line[closing:]])
