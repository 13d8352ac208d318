"""A step executes each of its units once, every time. This handles those that the program reached otherwise."""

from __future__ import annotations

import ast

from migrator.analyse.sources import statements_in
from migrator.analyse.trace import Execution, Frame
from migrator.analyse.values import Instance, Special
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.needs import Place
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.models.captures import Captures
from migrator.plan.models.steps import Item, Step
from migrator.plan.restate.towers import separate_inputs
from migrator.plan.retries import Split


class Conditions:
    def __init__(self, captures: Captures, with_run: set[Unit]) -> None:
        self.captures, self.with_run = captures, with_run
        self.facts, self.place = captures.facts, captures.needs.place
        self.flags: dict[Unit, str] = {}  # the attribute that says whether the program has reached the unit
        self._lies_in_loop: dict[tuple[Special, ast.AST], bool] = {}

    def check(self, step: Step, demand: Demand, execution: Execution, root: Place) -> None:
        unit, place = self.facts.units.by_node[execution.node], self.place(execution)
        last = demand.run.execution if demand.run else demand.executions[-1]
        shared, birth = {*last.chain(), *_birth(root)}, _birth(place)
        around = [one for one in execution.chain() if one is not execution and not isinstance(one.node, ast.Try)]
        doubts = [one for one in around if one.undecided and one not in shared]
        doubts = [doubt for doubt in doubts if doubt in birth or not self._is_in_both_branches(execution, doubt)]
        if any(doubt in birth for doubt in doubts) and not self._has_twin(execution, demand):
            refuse(execution, "this model is made only under a condition, and run outside it; make it in every case")
        if self._is_repeated(execution):
            self._check_repeated(step, demand, execution, is_sure=not doubts)
        may_return_first = execution.skippable and execution.frame not in {one.frame for one in last.chain()}
        if (may_return_first and self._rivals(unit)) or any(doubt not in birth for doubt in doubts):
            self._flag(unit)

    def _is_in_both_branches(self, execution: Execution, doubt: Execution) -> bool:
        """Whether the other branch of this `if` reaches the same statement for the same model, as surely."""
        if not isinstance(doubt.node, ast.If) or not execution.branches:
            return False
        *outer, (choice, way) = execution.branches
        if not doubt.covers(choice) or any(doubt.covers(earlier) for earlier, _ in outer):
            return False
        alike = (one for one in self.facts.units.by_node[execution.node].executions if not one.skippable)
        return any(
            one.branches == (*outer, (choice, 1 - way)) and self.place(one) == self.place(execution) for one in alike
        )

    def _has_twin(self, execution: Execution, demand: Demand) -> bool:
        """Whether the demand needs the same statement for another model too."""
        place = self.place(execution)
        return any(other.node is execution.node and self.place(other) != place for other in demand.executions)

    def check_merged(self, step: Step) -> None:
        """A unit that some of the step's runs come before, or that their model lacks, must not run for them."""
        places = {demand: set(map(self.place, demand.all_executions)) for demand in step.demands}
        for item in step.executions:
            if item.unit.role != "fetch" and item.unit not in self.with_run:
                for demand in step.demands:
                    self._check_reached(step, item, demand, places[demand])

    def _check_reached(self, step: Step, item: Item, demand: Demand, places: set[Place]) -> None:
        first = next((execution for execution in item.unit.executions if self.place(execution) in places), None)
        if first:
            if demand.run is None or first.start < demand.run.time:
                return
            self.leave_choice_to_host(item.unit)
            step.is_eager = True  # A trace would keep the flag's first value.
        elif item.route != "self" and not any(item.route == other.route for other in step.items if other is not item):
            advice = "write one run for each"
            refuse(step.executions[item], f"only some of the models that one run serves have this part; {advice}")
        self._flag(item.unit)

    def _slots(self, unit: Unit) -> set[Slot]:
        made = (definition for execution in unit.executions for definition in self.facts.definitions[execution])
        slots = map(self.facts.slots.of, filter(self.facts.is_lexical, made))
        return {slot for slot in slots if slot.kind == "local"}

    def _rivals(self, unit: Unit) -> set[Unit]:
        """The other units that set the same names."""
        makers = (self.facts.units.of(one.execution) for slot in self._slots(unit) for one in slot.definitions)
        return {maker for maker in makers if maker and maker is not unit}

    def leave_choice_to_host(self, unit: Unit) -> None:
        """`op = slow` builds nothing. If no rival does either, they all stay, and pass on the name of an op."""
        choosers = [unit, *self._rivals(unit)]
        executions = (execution for chooser in choosers for execution in chooser.executions)
        if len(choosers) > 1 and not any(self.facts.nodes[execution] for execution in executions):
            raise Split(*statements_in(chooser.node for chooser in choosers if isinstance(chooser.node, ast.stmt)))

    def _rounds(self, execution: Execution) -> list[Execution]:
        unit = self.facts.units.by_node[execution.node]
        alike = (one for one in unit.executions if self.place(one) == self.place(execution))
        return [one for one in alike if not one.frame.speculative and not one.excludes(execution)]

    def _is_repeated(self, execution: Execution) -> bool:
        return len(self._rounds(execution)) > 1 and not self._is_rebuilt(execution)

    def _is_rebuilt(self, execution: Execution) -> bool:
        """Whether a loop holds the whole model and its runs, so that each round has a new one."""
        place = self.place(execution)
        loop = _innermost_loop(execution)
        if isinstance(place, Instance) or loop is None:
            return False
        graph = place[1]
        if (graph, loop) not in self._lies_in_loop:
            events = [node.execution for node in graph.nodes]
            events += [run.execution for run in self.facts.trace.runs if run.nodes and run.nodes[0].graph is graph]
            self._lies_in_loop[graph, loop] = all(_is_within(event, loop) for event in events)
        return self._lies_in_loop[graph, loop]

    def _check_repeated(self, step: Step, demand: Demand, execution: Execution, is_sure: bool) -> None:
        unit = self.facts.units.by_node[execution.node]
        self.leave_choice_to_host(unit)
        if callee := self._sole_method_call(execution):
            raise Split(callee.node)
        separate_inputs(execution, self.facts)
        advice = "build it once, outside the loop or method that reaches it again"
        if unit in self.captures.replay.recorded and not self._only_collects(execution):
            refuse(execution, f"this creates state each time that it is reached, for one model; {advice}")
        beside = {one.node for one in self.facts.trace.executions if one.parent is execution.parent}
        is_with_run = demand.run is not None and any(one is execution.parent for one in demand.run.execution.chain())
        if any(not is_with_run or rival.node not in beside for rival in self._rivals(unit)) or not is_sure:
            refuse(execution, f"this changes which tensors a run gets, each time that it is reached; {advice}")
        if demand.run and unit in self.captures.capturing:
            if any(execution.start < one.start < demand.run.time for one in self._rounds(execution)):
                refuse(execution, f"a run uses what an earlier execution of this statement built; {advice}")
            step.is_eager = True

    def _sole_method_call(self, execution: Execution) -> Frame | None:
        """The method of its own model that a statement such as `self.add_summaries()` calls."""
        call = execution.node.value if isinstance(execution.node, ast.Expr) else None
        frames = (frame for frame in self.facts.trace.frames if frame.caller is execution and frame.call is call)
        return next((frame for frame in frames if frame.direct and frame.instance is self.place(execution)), None)

    def _only_collects(self, execution: Execution) -> bool:
        """Whether it does no more than read a collection, as `merge_all` does."""
        facts = self.facts
        calls = facts.api_calls[execution]
        reads = all(any(trait.startswith("reads:") for trait in call.row.traits) for call in calls)
        return bool(calls) and reads and not facts.host_effects[execution] and not facts.specials[execution]

    def _flag(self, unit: Unit) -> None:
        if unit in self.flags:
            return
        execution = unit.executions[0]
        if self._is_called_again(execution.frame):
            self.leave_choice_to_host(unit)
            advice = "build it in every case"
            refuse(execution, f"this is built under a condition, in a method that is called again; {advice}")
        home = self.captures.homes.of_unit(execution)
        first = next((one.name for one in self.facts.definitions[execution] if self.facts.is_lexical(one)), "part")
        flag = self.flags[unit] = home.names.fresh(f"has_{first.strip('_')}")
        home.flags.append(flag)
        self.captures.before[unit.node].append(f"{home.this}.{flag} = True")

    def _is_called_again(self, frame: Frame) -> bool:
        """Whether the program may call this method more than once for one instance."""
        if frame.instance is None or frame.caller is None:
            return False
        same = (one for one in self.facts.trace.frames if one.node is frame.node and one.instance is frame.instance)
        callers = [call.caller for call in same if call.caller and not call.speculative]
        return sum(not caller.excludes(frame.caller) for caller in callers) > 1


def _innermost_loop(execution: Execution) -> ast.AST | None:
    """Of those around the statement in its own function."""
    for around in execution.chain():
        if around is not execution and around.frame is execution.frame and isinstance(around.node, ast.For | ast.While):
            return around.node
    return None


def _is_within(execution: Execution, statement: ast.AST) -> bool:
    return any(around.node is statement for around in execution.chain())


def _birth(place: Place) -> list[Execution]:
    """The statements that were executing when the model came to be."""
    if isinstance(place, Instance):
        maker = place.creator
    else:
        frame = place[0].frame
        maker = frame.caller if frame else None
    return list(maker.chain()) if maker else []
