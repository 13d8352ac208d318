"""The inputs of a step: a name for each, and an expression by which the step finds its description."""

from __future__ import annotations

import ast
import re

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Definition, Execution
from migrator.analyse.values import Instance, Value, stands_for_many
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.needs import Need, Place
from migrator.plan.models.captures import Captures
from migrator.plan.models.homes import Home
from migrator.plan.models.owners import Draft, Owners
from migrator.plan.models.routes import first_in_reach
from migrator.plan.models.steps import PASSED, StepInput


class Inputs:
    def __init__(self, owners: Owners, captures: Captures) -> None:
        self.owners, self.captures, self.facts = owners, captures, captures.facts
        self._building = {execution.frame for unit in captures.replay.built for execution in unit.executions}

    def describe(self, draft: Draft, need: Need, execution: Execution, base: str | None) -> StepInput:
        """`base` is the route to the unit's own model, or None for a unit that goes with its run."""
        read = need.read
        value = need.seeds[-1].value if need.seeds else need.value or read.value
        entry = self._entry(draft, need, value, execution, base)
        can_be_passed = need.lexical and base is None and need.kind == "input"
        if entry is None and not can_be_passed:
            advice = "pass it to this function as an argument"
            refuse(read, f"the step that needs `{read.name}` has no way to name it; {advice}")
        nodes = self.facts.held_nodes(value, "input") + self.facts.held_nodes(value, "tensor")
        time = min((node.time for node in nodes), default=0)
        argument = self.captures.edits.bare(need.node) if can_be_passed else ""
        return StepInput(entry or PASSED, _input_name(need), [value], time, read, argument)

    def _entry(self, draft: Draft, need: Need, value: Value, execution: Execution, base: str | None) -> str | None:
        """Prefers an expression that does not start from a host parameter."""
        step = draft.step
        entry = self._as_mentioned(draft, need, value, execution, base)
        parameters = {parameter.name for parameter in step.host_parameters.values()}
        if entry is None or entry.partition(".")[0] in parameters:
            routes = {place: text for place, text in draft.routes.items() if text.partition(".")[0] not in parameters}
            entry = self._by_value(step.home, value, routes, execution) or self._by_owner(
                step.home, need, routes, execution
            )
        if entry is not None or not need.lexical:
            return entry
        return _as_attribute(draft, need) if isinstance(need.node, ast.Attribute) else None

    def _as_mentioned(
        self, draft: Draft, need: Need, value: Value, execution: Execution, base: str | None
    ) -> str | None:
        read, home = need.read, draft.step.home
        attribute = _as_attribute(draft, need)
        if attribute and need.node is read.node and self.captures.is_stable(read):
            return attribute
        is_alias = home.cls is not None and read.owner is execution.frame.scope and need.kind == "input"
        is_alike = need.node not in self.owners.needs.mixed
        entry = self._by_value(home, value, {draft.root: "self"}, execution) if is_alias and is_alike else None
        if entry and (entry.startswith("self.") or self._is_one_input(need)):
            return entry
        if not base and execution.frame.instance is draft.root and dotted_parts(need.node)[:1] == ["self"]:
            base = "self"
        return self.captures.reach(need.node, execution, base if need.lexical or is_alias else None, home)

    def _is_one_input(self, need: Need) -> bool:
        """Whether all the models that have this mention were given the same."""
        reads = self.facts.slots.of(need.read).reads
        return all(read.value is need.read.value or read.frame.speculative for read in reads if read.node is need.node)

    def _by_value(self, home: Home, value: Value, routes: dict[Place, str], execution: Execution) -> str | None:
        if stands_for_many(value) and len({one.name for one in self.owners.definitions_of(value)}) > 1:
            return None
        definitions = filter(self._lasts, self.owners.definitions_of(value))
        if execution.frame in self._building:  # A build there may need the input before a later name has it.
            definitions = filter(lambda definition: definition.time < execution.start, definitions)
        return first_in_reach(definitions, home, routes)

    def _by_owner(self, home: Home, need: Need, routes: dict[Place, str], execution: Execution) -> str | None:
        """An attribute of an object that the step has a name for."""
        read = need.read
        if need.lexical or not isinstance(read.owner, Instance) or need.node is not read.node:
            return None
        owner = self._by_value(home, read.owner, routes, execution) if self.captures.is_stable(read) else None
        return owner and f"{owner}.{read.name}"

    def _lasts(self, definition: Definition) -> bool:
        """Whether host code makes the binding, and nothing replaces it."""
        if self.facts.units.in_step(definition.execution):
            return False
        return self.facts.rebindings[definition.owner, definition.name][-1] is definition


def _as_attribute(draft: Draft, need: Need) -> str | None:
    owner = need.read.owner
    if isinstance(owner, Instance) and owner in draft.routes:
        return f"{draft.routes[owner]}.{need.read.name}"
    return None


def _input_name(need: Need) -> str:
    match need.node:
        case ast.Subscript(slice=ast.Constant(value=str(key))):
            return re.sub(r"\W|^(?=\d)", "_", key)
        case ast.Attribute(attr=name):
            return name
    return need.read.name
