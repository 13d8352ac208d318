"""The closing lines of a command: what happened to each program, and what to fix first."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from migrator.result import Result

_LISTED = 10  # Programs that need nothing are named up to this number; the others always.


def summary(result: Result, done: bool = True) -> str:
    """`done` is False when nothing is written."""
    by_status = {
        status: [program for program in result.programs if program.status == status]
        for status in ("migrated", "partial", "refused")
    }
    errors = [finding for finding in result.findings if finding.severity == "error"]
    lines = [f"  migrated  {program.entry}" for program in by_status["migrated"][:_LISTED]]
    if (unlisted := len(by_status["migrated"]) - _LISTED) > 0:
        lines.append(f"            and {unlisted} more")
    for program in by_status["partial"] + by_status["refused"]:
        lines.append(f"  {program.status:8}  {program.entry}")
        if first := program.blocker or next((error for error in errors if error.path in program.files), None):
            lines.append(f"            fix first: {first}")

    totals = []
    if any(by_status.values()):
        totals.append(f"{count(len(by_status['migrated']), 'program')} {'migrated' if done else 'would be migrated'}")
        if by_status["partial"]:
            totals.append(f"{len(by_status['partial'])} in part")
        totals.append(f"{len(by_status['refused'])} refused")
    else:
        totals.append("No TensorFlow 1 program to migrate")
    if skipped := {error.path for error in errors if error.code.startswith("TM1")}:
        totals.append(f"{count(len(skipped), 'file')} skipped")
    if warnings := len(result.findings) - len(errors):
        totals.append(count(warnings, "warning"))
    return "\n".join([*([""] if result.findings else []), *lines, ", ".join(totals) + "."])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
