"""The engine: analyse, plan, rewrite and check, over sources held in memory."""

from __future__ import annotations

from collections.abc import Collection, Mapping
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
    status: Literal["migrated", "partial", "refused", "unchanged"]
    blocker: Finding | None = None
    steps: list[StepInfo] = field(default_factory=list)


@dataclass
class Conversion:
    changed: dict[str, str] = field(default_factory=dict)
    support: dict[str, set[str]] = field(default_factory=dict)  # folder -> names that its support module defines
    findings: list[Finding] = field(default_factory=list)
    programs: list[Program] = field(default_factory=list)


def independent_parts(sources: Mapping[str, str]) -> list[list[str]]:
    return [sorted(sources)]


def convert(sources: Mapping[str, str], support_module: str = "tf_support", unreadable: Collection[str] = ()) -> Conversion:
    return Conversion()
