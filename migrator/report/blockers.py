"""Ranks the causes of refusals by how many programs each holds back."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from migrator.driver.result import Result
from migrator.findings import Code, Finding
from migrator.passes.conversion import Program


@dataclass
class Blocker:
    """One cause, wherever it occurs."""

    code: str
    message: str
    places: list[Finding] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)


def ranked(result: Result) -> list[Blocker]:
    errors: dict[str, list[Finding]] = {}
    for finding in result.findings:
        if finding.severity == "error":
            errors.setdefault(finding.path, []).append(finding)
    held = {program.entry: program for program in result.programs if program.status not in ("migrated", "unchanged")}
    blockers: dict[tuple[str, str], Blocker] = {}
    for program in held.values():
        for cause in sorted(_causes(program, errors, held)):
            key = cause.code, re.sub(r" \(cell \d+, line \d+\)$", "", cause.message)
            blocker = blockers.setdefault(key, Blocker(*key))
            blocker.places += [] if cause in blocker.places else [cause]
            blocker.programs += [] if program.entry in blocker.programs else [program.entry]
    return sorted(blockers.values(), key=lambda blocker: (-len(blocker.programs), min(blocker.places)))


def _causes(program: Program, errors: dict[str, list[Finding]], held: dict[str, Program]) -> set[Finding]:
    """The program's errors. One that only points at another file or program gives way to the errors there."""
    own = {error for path in program.files for error in errors.get(path, ())}
    own |= {program.blocker} if program.blocker else set()
    causes = {error for error in own if error.code != Code.BLOCKED}
    for pointer in own - causes:
        mentioned = (path for path in errors.keys() | held.keys() if path in pointer.message)
        named = [path for path in mentioned if re.search(rf"(?<![\w./-]){re.escape(path)}\b", pointer.message)]
        files = {file for path in named for file in (held[path].files if path in held else [path])}
        causes |= {error for file in files for error in errors.get(file, ()) if error.code != Code.BLOCKED} or {pointer}
    return causes
