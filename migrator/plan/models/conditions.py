"""A step executes each of its units once, every time. This handles those that the program reached otherwise."""

from __future__ import annotations

import ast

from migrator.analyse.sources import statements_in
from migrator.analyse.trace import Execution
from migrator.analyse.values import Instance
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.needs import Place
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.models.captures import Captures
from migrator.plan.models.steps import Step
from migrator.plan.retries import Split


class Conditions:
    def __init__(self, captures: Captures, with_run: set[Unit]) -> None:
        self.captures, self.with_run = captures, with_run
        self.facts, self.place = captures.facts, captures.needs.place
        self.flags: dict[Unit, str] = {}  # the attribute that says whether the program has reached the unit

    def check(self, step: Step, demand: Demand, execution: Execution, root: Place) -> None:
        unit, place = self.facts.units.by_node[execution.node], self.place(execution)
        last = demand.run.execution if demand.run else demand.executions[-1]
        shared = {*last.chain(), *_birth(root)}
        around = [one for one in execution.chain() if one is not execution and not isinstance(one.node, ast.Try)]
        doubts = [one for one in around if one.undecided and one not in shared]
        has_twin = any(self.place(one) != place and one.node is execution.node for one in demand.executions)
        if not has_twin and any(one in _birth(place) for one in doubts):
            refuse(execution, "this model is made only under a condition, and run outside it; make it in every case")
        if self._is_repeated(execution):
            self._check_repeated(step, demand, execution, is_sure=not doubts)
        may_return_first = execution.skippable and execution.frame not in {one.frame for one in last.chain()}
        if may_return_first and self._rivals(unit) or any(one not in _birth(place) for one in doubts):
            self._flag(unit)

    def check_merged(self, step: Step) -> None:
        """A unit that some of the step's runs come before, or that their model lacks, must not run for them."""
        for item, execution in step.executions.items():
            if item.unit.role == "fetch" or item.unit in self.with_run:
                continue
            for demand in step.demands:
                places = set(map(self.place, demand.all_executions))
                own = [one for one in item.unit.executions if self.place(one) in places]
                if own and (demand.run is None or own[0].start < demand.run.time):
                    continue
                if (
                    not own
                    and item.route != "self"
                    and not any(item.route == other.route for other in step.items if other is not item)
                ):
                    refuse(
                        execution, "only some of the models that one run serves have this part; write one run for each"
                    )
                if own:
                    self.leave_choice_to_host(item.unit)
                    step.is_eager = True  # A trace would keep the flag's first value.
                self._flag(item.unit)

    def _slots(self, unit: Unit) -> set[Slot]:
        made = (
            one
            for execution in unit.executions
            for one in self.facts.definitions[execution]
            if self.facts.is_lexical(one)
        )
        return {slot for slot in map(self.facts.slots.of, made) if slot.kind == "local"}

    def _rivals(self, unit: Unit) -> set[Unit]:
        """The other units that set the same names."""
        makers = (self.facts.units.of(one.execution) for slot in self._slots(unit) for one in slot.definitions)
        return {maker for maker in makers if maker and maker is not unit}

    def leave_choice_to_host(self, unit: Unit) -> None:
        """`op = slow` builds nothing. If no rival does either, they all stay, and pass on the name of an op."""
        choosers = [unit, *self._rivals(unit)]
        if len(choosers) > 1 and not any(self.facts.nodes[one] for each in choosers for one in each.executions):
            raise Split(*statements_in(each.node for each in choosers if isinstance(each.node, ast.stmt)))

    def _rounds(self, execution: Execution) -> list[Execution]:
        unit = self.facts.units.by_node[execution.node]
        alike = (one for one in unit.executions if self.place(one) == self.place(execution))
        return [one for one in alike if not one.frame.speculative and not one.excludes(execution)]

    def _is_repeated(self, execution: Execution) -> bool:
        return len(self._rounds(execution)) > 1 and not self._is_rebuilt(execution)

    def _is_rebuilt(self, execution: Execution) -> bool:
        """Whether a loop holds the whole model and its runs, so that each round has a new one."""
        place = self.place(execution)
        loops = [
            one
            for one in execution.chain()
            if one is not execution and one.frame is execution.frame and isinstance(one.node, ast.For | ast.While)
        ]
        if isinstance(place, Instance) or not loops:
            return False
        events = [node.execution for node in place[1].nodes] + [
            run.execution for run in self.facts.trace.runs if run.nodes and run.nodes[0].graph is place[1]
        ]
        return all(any(one.node is loops[0].node for one in event.chain()) for event in events)

    def _check_repeated(self, step: Step, demand: Demand, execution: Execution, is_sure: bool) -> None:
        unit = self.facts.units.by_node[execution.node]
        self.leave_choice_to_host(unit)
        advice = "build it once, outside the loop or method that reaches it again"
        if unit in self.captures.replay.recorded:
            refuse(execution, f"this creates state each time that it is reached, for one model; {advice}")
        if self._rivals(unit) or not is_sure:
            refuse(execution, f"this changes which tensors a run gets, each time that it is reached; {advice}")
        if demand.run and unit in self.captures.capturing:
            if any(execution.start < one.start < demand.run.time for one in self._rounds(execution)):
                refuse(execution, f"a run uses what an earlier execution of this statement built; {advice}")
            step.is_eager = True

    def _flag(self, unit: Unit) -> None:
        if unit in self.flags:
            return
        execution = unit.executions[0]
        frame = execution.frame
        calls = [
            one.caller
            for one in self.facts.trace.frames
            if one.node is frame.node and one.instance is frame.instance and not one.speculative
        ]
        if frame.instance and frame.caller and sum(not one.excludes(frame.caller) for one in filter(None, calls)) > 1:
            self.leave_choice_to_host(unit)
            refuse(
                execution, "this is built under a condition, in a method that is called again; build it in every case"
            )
        home = self.captures.homes.of_unit(execution)
        first = next((one.name for one in self.facts.definitions[execution] if self.facts.is_lexical(one)), "part")
        flag = self.flags[unit] = home.names.fresh(f"has_{first.strip('_')}")
        home.flags.append(flag)
        self.captures.before[unit.node].append(f"{home.this}.{flag} = True")


def _birth(place: Place) -> list[Execution]:
    """The statements that were executing when the model came to be."""
    maker = place.creator if isinstance(place, Instance) else place[0].frame.caller if place[0].frame else None
    return list(maker.chain()) if maker else []
