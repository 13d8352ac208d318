"""The whole plan for a group of programs."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

from migrator.analyse.sources import File
from migrator.findings import Finding
from migrator.plan.data.builders import Builders
from migrator.plan.data.changes import Change, Expand, Insert
from migrator.plan.data.models import Line, Model, Step, all_lines


class Concern(Enum):
    """Each has a pass of that name, and they run in this order."""

    MODELS = "models-and-steps"
    RUNS = "sessions-and-runs"
    VARIABLES = "variables-and-scopes"
    EFFECTS = "order-of-effects"
    CHECKPOINTS = "checkpoints"
    API = "api-names"


@dataclass(frozen=True)
class Plan:
    files: tuple[File, ...]
    models: tuple[Model, ...]
    changes: Mapping[Concern, tuple[Change, ...]]
    warnings: tuple[Finding, ...] = ()
    hidden_builtins: frozenset[str] = frozenset()  # that the program binds to something else
    builders: Builders | None = None  # in the general form, which has no `models`

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for model in self.models for step in model.steps)

    def all_changes(self) -> Iterator[Change]:
        return (change for changes in self.changes.values() for change in changes)

    def all_lines(self) -> Iterator[Line]:
        bodies = [change.lines for change in self.all_changes() if isinstance(change, Insert | Expand)]
        bodies += [body for model in self.models for body in (model.setup, *(one.body for one in model.methods))]
        return (line for body in bodies for line in all_lines(body))

    def file_of(self, node: ast.AST) -> File | None:
        for file in self.files:
            if node in file.parents:
                return file
        return None
