"""The closing lines of a command: what happened to each program, and what to fix first."""

from __future__ import annotations

from typing import TYPE_CHECKING

from click import style

if TYPE_CHECKING:
    from migrator.driver.result import Result

_LISTED = 10  # Programs that need nothing are named up to this number; the others always.
_COLOURS = {"migrated": "green", "compat": "yellow", "partial": "yellow", "refused": "red"}
_FALLBACK_NOTES = {
    True: "--fallback compat would move it to tf.compat.v1",
    False: "--fallback compat would not take it either, and says why",
}
COMPAT_NOTE = "not native: it runs on tf.compat.v1"


def summary(result: Result, done: bool = True) -> str:
    """`done` is False when nothing is written."""
    return "\n".join([*([""] if result.findings else []), *program_lines(result, _LISTED), totals(result, done)])


def program_lines(result: Result, limit: int | None = None) -> list[str]:
    """Each program under its status. Without a `limit`, those that need no change are named too."""
    lines = []
    for status in (*_COLOURS, *(() if limit else ("unchanged",))):
        programs = [program for program in result.programs if program.status == status]
        listed = programs[:limit] if status == "migrated" else programs
        for program in listed:
            note = f" ({COMPAT_NOTE})" if status == "compat" else ""
            lines.append(f"  {style(f'{status:9}', fg=_COLOURS.get(status))} {printable(program.entry)}{note}")
            errors = (one for one in result.findings if one.severity == "error" and one.path in program.files)
            if status not in ("migrated", "unchanged") and (first := program.blocker or next(errors, None)):
                lines.append(f"            fix first: {printable(str(first))}")
            if status == "refused" and program.can_fall_back is not None:
                lines.append(f"            {_FALLBACK_NOTES[program.can_fall_back]}")
        if len(listed) < len(programs):
            lines.append(f"            and {len(programs) - len(listed)} more")
    return lines


def totals(result: Result, done: bool) -> str:
    statuses: list[str] = [program.status for program in result.programs if program.status != "unchanged"]
    errors = [finding for finding in result.findings if finding.severity == "error"]
    parts = ["No TensorFlow 1 program to migrate"]
    if statuses:
        parts = [f"{count(statuses.count('migrated'), 'program')} {'migrated' if done else 'would be migrated'}"]
        for status, words in (("partial", "in part"), ("compat", "on tf.compat.v1 (not native)")):
            parts += [f"{statuses.count(status)} {words}"] if status in statuses else []
        parts.append(f"{statuses.count('refused')} refused")
    used = {path for program in result.programs for path in program.files}
    if skipped := {error.path for error in errors if error.code.startswith("TM1") or error.path not in used}:
        parts.append(f"{count(len(skipped), 'file')} skipped")
    if result.excluded:
        parts.append(f"{count(len(result.excluded), 'file')} excluded or ignored by git")
    if warnings := len(result.findings) - len(errors):
        parts.append(count(warnings, "warning"))
    return ", ".join(parts) + "."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """`text` without the characters that would steer a terminal, and of the same length."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)
