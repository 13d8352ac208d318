"""Sorts what the stages find into changes by concern, warnings and errors."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace

from migrator.analyse.trace import Problem
from migrator.plan.changes.api_names import EngineCall
from migrator.plan.data.changes import (
    CallInstead,
    Change,
    EnterGraph,
    InitializeIterator,
    Rename,
    Replacement,
    Substitute,
)
from migrator.plan.data.plan import Concern
from migrator.plan.data.values import Ref

# Changes that belong to one concern, whichever stage comes across them.
_CONCERN_OF_KIND: dict[type, Concern] = {InitializeIterator: Concern.MODELS, EnterGraph: Concern.VARIABLES}
_CONCERN_OF_TARGET = {
    "support.group": Concern.EFFECTS,
    "support.Checkpoints": Concern.CHECKPOINTS,
    "support.VariableStore": Concern.VARIABLES,
    "support.current_store": Concern.VARIABLES,
    "support.reset_variables": Concern.VARIABLES,
}


class Collected:
    def __init__(self, warnings: list[Problem]) -> None:
        self.warnings, self.errors, self.engine_calls = warnings, list[Problem](), list[EngineCall]()
        self._concerns: dict[Change, Concern] = {}

    def add(self, concern: Concern, found: Iterable[Change | Problem | EngineCall]) -> None:
        for one in list(found):
            if isinstance(one, Problem):
                (self.warnings if one.code.severity == "warning" else self.errors).append(one)
            elif isinstance(one, EngineCall):
                self.engine_calls.append(one)
            else:
                target = one.target if isinstance(one, Rename | CallInstead) else ""
                self._concerns.setdefault(one, _CONCERN_OF_KIND.get(type(one), _CONCERN_OF_TARGET.get(target, concern)))

    def add_unless_replaced(self, concern: Concern, changes: Iterable[Change]) -> None:
        replaced = {change.node for change in self._concerns if isinstance(change, Replacement)}
        self.add(concern, (change for change in changes if change.node not in replaced))

    def supersede(self, concern: Concern, found: Sequence[Replacement | Problem]) -> None:
        """These take the place of what replaced their nodes so far."""
        new = {change.node: change for change in found if isinstance(change, Replacement)}
        old = [change for change in self._concerns if isinstance(change, Replacement) and change.node in new]
        for change in old:
            del self._concerns[change]
        self.add(concern, [*new.values(), *(one for one in found if isinstance(one, Problem))])

    def withdraw(self, nodes: Set[ast.AST]) -> None:
        self._concerns = {change: concern for change, concern in self._concerns.items() if change.node not in nodes}

    def add_stand_ins(self, stand_ins: Mapping[ast.AST, ast.Name]) -> None:
        """An expression that finds a tensor by its name becomes the plain name, or whatever that name becomes."""
        for site, name in stand_ins.items():
            for change, concern in list(self._concerns.items()):
                self.add_unless_replaced(concern, [replace(change, node=site)] * (change.node is name))
            self.add_unless_replaced(Concern.API, [Substitute(site, Ref(name.id))])

    def changes(self, concern: Concern | None = None) -> list[Change]:
        return [change for change, own in self._concerns.items() if concern in (None, own)]

    def by_concern(self) -> dict[Concern, tuple[Change, ...]]:
        return {concern: tuple(self.changes(concern)) for concern in Concern}
