"""Makes the step for one demand: lists its units in order, and binds each of their mentions."""

from __future__ import annotations

import ast

from migrator.analyse.trace import Execution
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.needs import Need, Place
from migrator.plan.flow.units import Unit, encloses
from migrator.plan.models.captures import Captures
from migrator.plan.models.conditions import Conditions
from migrator.plan.models.host_parameters import HostValues, pass_expression
from migrator.plan.models.inputs import Inputs
from migrator.plan.models.owners import Draft, Owners
from migrator.plan.models.routes import Routes
from migrator.plan.models.steps import Item, Key, Step, mention
from migrator.plan.replay.effects import Effects


class StepBuilder:
    def __init__(self, captures: Captures, effects: Effects, with_run: set[Unit]) -> None:
        self.captures, self.effects = captures, effects
        self.facts, self.needs, self.homes, self.edits = captures.facts, captures.needs, captures.homes, captures.edits
        self.conditions = Conditions(captures, with_run)
        self.owners = Owners(self.needs, self.homes, with_run)
        self.routes = Routes(self.owners, captures)
        self._inputs = Inputs(self.owners, captures)
        self._host_values = HostValues(captures)

    def target(self, need: Need) -> Place | None:
        return self.owners.target(need)

    def build(self, demand: Demand, root: Place) -> Step:
        parts = self.owners.parts(demand)
        step = Step(self.owners.home(root, parts.held), [demand])
        draft = Draft(step, demand, root)
        if demand.run:
            step.receiver = self.routes.receiver(draft, parts)
        self.routes.find(draft, parts)
        items = {execution: self._item(draft, execution) for execution in demand.all_executions}
        ordered = self.effects.in_step_order(demand.executions) if demand.run else demand.executions
        held = set(parts.held)
        for execution in ordered + demand.fetching:
            self._add_item(step, execution, items)
            self._bind(draft, execution, items[execution].route)
            if execution in held:
                self.conditions.check(step, demand, execution, root)
        return step

    def _item(self, draft: Draft, execution: Execution) -> Item:
        route = "self" if self.owners.goes_with_run(execution) else draft.routes[self.needs.place(execution)]
        return Item(route, self.facts.units.by_node[execution.node])

    def _add_item(self, step: Step, execution: Execution, items: dict[Execution, Item]) -> None:
        item = items[execution]
        if item not in step.executions:
            step.items.append(item)
        elif self._same_place(step.executions[item], execution):
            self.conditions.leave_choice_to_host(item.unit)
            advice = "build it in one comprehension or helper"
            refuse(execution, f"a run needs what several executions of this statement built; {advice}")
        step.executions[item] = execution
        for earlier, _ in self.needs.after[execution]:
            if earlier in items and items[earlier] != item:
                step.after.add((items[earlier], item))

    def _same_place(self, first: Execution, second: Execution) -> bool:
        return self.needs.place(first) == self.needs.place(second) and not first.excludes(second)

    def _bind(self, draft: Draft, execution: Execution, route: str) -> None:
        is_local = self.owners.goes_with_run(execution)
        needs = self.owners.needs_of(execution, draft.demand)
        for need in needs:
            if need.kind != "host":
                self._bind_tensor(draft, need, execution, route)
            elif is_local:
                self._bind_host(draft, need, needs)
            elif given := self.needs.as_input(need):
                self._bind_tensor(draft, given, execution, route)
        if is_local and self.facts.host_effects[execution]:
            draft.step.is_eager = True  # Its draws and prints happened at every run.

    def _bind_host(self, draft: Draft, need: Need, needs: list[Need]) -> None:
        draft.step.carried.setdefault(("self", need.node), set())  # Another call may bring tensors here.
        if not need.lexical:
            if not self._host_values.never_changes(need.read):
                draft.step.is_eager = True  # A helper of the run's own fetches reads it anew each time.
        elif not any(other.kind != "host" and other.lexical and encloses(other.node, need.node) for other in needs):
            self._host_values.bind(draft, need)

    def _bind_tensor(self, draft: Draft, need: Need, execution: Execution, route: str) -> None:
        step, is_local = draft.step, self.owners.goes_with_run(execution)
        if need.handover == "name":
            if not is_local:
                refuse(need.read, "this builds on a tensor that differs from call to call; write one function for each")
            step.host_names[need.node] = pass_expression(step, need.node, need.read.name, self.edits)
        if need.carried and not need.handover:
            step.carried.setdefault((route, need.node), set()).add((need.part, need.slot))
        place = self.target(need)
        part = ast.dump(need.node) if need.kind == "input" and need.node is not need.read.node else ""
        key = Key(draft.routes.get(place, route) if place else route, need.slot, part)
        step.keys[mention(route, need)] = key
        is_cut = not draft.demand.cut.isdisjoint(need.makers)
        need.slot.exported |= is_cut
        if (need.kind == "input" or need.seeds or is_cut) and key not in step.inputs:
            step.inputs[key] = self._inputs.describe(draft, need, execution, None if is_local else route)
