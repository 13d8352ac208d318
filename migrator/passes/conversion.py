"""What the passes make of a project: new texts, findings, and each program's status."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from migrator.findings import Finding


@dataclass(frozen=True)
class StepInfo:
    """A generated step, and the run calls that it replaces."""

    name: str
    path: str
    runs: list[tuple[str, int]]


@dataclass
class Program:
    """An entry point and what it imports."""

    entry: str
    files: list[str]
    status: Literal["migrated", "partial", "compat", "refused", "unchanged"]
    blocker: Finding | None = None
    steps: list[StepInfo] = field(default_factory=list)
    plan: str = field(default="", repr=False)  # as printed, if that was asked for
    can_fall_back: bool | None = None  # for one that the engine refused, where `--fallback compat` was not given


@dataclass
class Conversion:
    changed: dict[str, str] = field(default_factory=dict)
    support: dict[str, set[str]] = field(default_factory=dict)  # folder -> names that its support module defines
    findings: list[Finding] = field(default_factory=list)
    programs: list[Program] = field(default_factory=list)

    def add(self, other: Conversion) -> None:
        self.changed |= other.changed
        self.findings = list(dict.fromkeys(self.findings + other.findings))
        self.programs += other.programs
        for folder, names in other.support.items():
            self.support.setdefault(folder, set()).update(names)
