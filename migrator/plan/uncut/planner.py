"""What the plans of uncut programs share. All code stays where it is, so there are only changes in place."""

from __future__ import annotations

import ast
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from types import MappingProxyType

from migrator.analyse.sources import File
from migrator.analyse.trace import Problem, Refusal, Trace
from migrator.analyse.values import Special, is_none, options
from migrator.api.row import Row
from migrator.dataflow.facts import Facts
from migrator.dataflow.units import Units
from migrator.findings import OF_STRUCTURE, Code
from migrator.plan.changes.api_names import EngineCall, name_problems, rename_api
from migrator.plan.changes.collected import Collected
from migrator.plan.changes.dead_code import remove_dead_code
from migrator.plan.changes.members import object_member
from migrator.plan.changes.sizes import change_sizes, filled_constants
from migrator.plan.changes.support_members import missing_members
from migrator.plan.changes.variables import assignment, variable_use
from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change
from migrator.plan.data.plan import Concern, Plan
from migrator.plan.stubs import left_out

_WITHOUT_EFFECT = ("disable_v2_behavior", "disable_eager_execution", "reset_default_graph")
OTHER_DRAWS = (
    "draws without a seed of their own stay repeatable and keep their distribution, "
    "but are other numbers than TensorFlow 1's"
)


class Uncut:
    """Collects the changes that both kinds of program need. `row_for` may put other rows in place of the table's."""

    def __init__(
        self, trace: Trace, files: list[File], row_for: Callable[[str, Row | None], Row | None], problems: list[Problem]
    ) -> None:
        apis = {api.name: api for _, api in trace.references.values()}
        rows = {name: row_for(name, api.row) for name, api in apis.items()}
        references = {node: (file, replace(api, row=rows[api.name])) for node, (file, api) in trace.references.items()}
        self.trace, self.files = replace(trace, references=references), files
        self.skipped = left_out(trace, {})
        problems = [
            *name_problems(self.trace, self.skipped),
            *(one for one in problems if one.code not in OF_STRUCTURE),  # Code that stays whole has no steps.
        ]
        if problems:
            raise Refusal(*problems)
        self.facts = Facts(self.trace, set(), Units(self.trace, set(), set()))
        self.found, self.dead = Collected([]), dict(_settings(self.trace))
        self.found.add(Concern.API, [change.KeepBranch(shim, tuple(kept)) for shim, (_, kept) in trace.shims.items()])
        self.found.add(Concern.API, [*rename_api(self.trace, self.skipped), *_members(self.facts)])
        self.found.supersede(Concern.API, list(filled_constants(self.facts)))
        self.found.add(Concern.API, [*change_sizes(self.facts), *missing_members(self.trace)])

    def engine_calls(self, own: Callable[[EngineCall], Iterable[Change | Problem] | None]) -> None:
        """`own` gives None for the calls that it leaves to the common rules."""
        for call in self.found.engine_calls:
            found = own(call)
            self.found.add(Concern.VARIABLES, self._engine_call(call) if found is None else found)

    def _engine_call(self, call: EngineCall) -> Iterator[Change | Problem]:
        name, node = call.row.name.removeprefix("tf."), call.node
        if name.startswith(("assign", "scatter")):
            yield assignment(call, name)
        elif name == "name_scope":
            yield change.Rename(node.func, "support.name_scope")
        elif name == "set_random_seed":
            yield change.Rename(node.func, "support.set_random_seed")
            yield Problem(call.file, node, Code.SEED, OTHER_DRAWS)
        elif name in _WITHOUT_EFFECT:
            self.dead[node] = call.file
        elif node not in self.dead:
            message = f"`{call.row.name}` belongs to a session, and this program has none; remove it"
            yield Problem(call.file, node, Code.GRAPH_API, message)

    def plan(self) -> Plan:
        found = self.found
        found.add(Concern.RUNS, remove_dead_code(self.dead, found.changes(), self.files, self.facts))
        if found.errors:
            raise Refusal(*found.errors)
        warnings = tuple(sorted({warning.finding() for warning in found.warnings}))
        return Plan(tuple(self.files), (), MappingProxyType(found.by_concern()), warnings)


def _settings(trace: Trace) -> Iterator[tuple[ast.AST, File]]:
    """The expressions that give a session's options."""
    for use in trace.uses:
        values = [one for one in options(use.value) if not is_none(one)]
        if values and all(isinstance(one, Special) and one.kind == "config" for one in values):
            yield use.node, use.file


def _members(facts: Facts) -> Iterator[Change | Problem]:
    for use in facts.trace.inspections:
        if isinstance(use.value, Special) and use.how not in ("initializer", "make_initializer"):
            yield from object_member(use, use.value, facts)
        yield from variable_use(use)


def references_to(trace: Trace, names: Container[str]) -> Iterator[tuple[ast.AST, File]]:
    return ((node, file) for node, (file, api) in trace.references.items() if api.name in names)
