"""A unit that the program may not have reached gets a flag. One that it reached again must not tell the difference."""

from __future__ import annotations

from functools import cache

from migrator.analyse.trace import Execution
from migrator.dataflow.control import birth, doubts_about, is_called_again, rivals
from migrator.dataflow.dependencies import ModelObject
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.units import Unit
from migrator.plan.data.models import Assign
from migrator.plan.data.values import SELF, Constant
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.classes import ModelClasses
from migrator.plan.replay.recording import Replay
from migrator.plan.steps.graph import StepGraph


class Conditions:
    """Adds the flags to `attributes`."""

    def __init__(self, flow: Dataflow, classes: ModelClasses, replay: Replay, attributes: Attributes) -> None:
        self.flow, self.facts, self.model = flow, flow.facts, flow.deps.model
        self.classes, self.replay, self.attributes = classes, replay, attributes
        self._birth = cache(birth)
        self._passed = cache(lambda last, root: {*last.chain(), *birth(root)})

    def check(self, step: StepGraph, root: ModelObject, execution: Execution) -> None:
        subgraph, unit, model = step.subgraphs[0], self.facts.units.by_node[execution.node], self.model[execution]
        last, born_in = subgraph.run.execution if subgraph.run else subgraph.executions[-1], self._birth(model)
        doubts = doubts_about(execution, self._passed(last, root), self.facts, self.flow.deps)
        has_twin = doubts and any(one.node is unit.node and self.model[one] != model for one in subgraph.executions)
        if any(doubt in born_in for doubt in doubts) and not has_twin:
            refuse(execution, "this model is made only under a condition, and run outside it; make it in every case")
        if execution in self.flow.repeats:
            self._check_repeated(step, unit, execution, is_sure=not doubts)
        may_return_first = execution.skippable and execution.frame not in {one.frame for one in last.chain()}
        if (may_return_first and rivals(unit, self.facts)) or any(doubt not in born_in for doubt in doubts):
            self._flag(unit)

    def check_merged(self, step: StepGraph) -> None:
        """A unit that some of the step's runs come before, or that their model lacks, must not run for them."""
        models = {subgraph: {self.model[one] for one in subgraph.all_executions} for subgraph in step.subgraphs}
        for item in (item for item in step.executions if item.unit not in self.flow.with_run):
            for subgraph in step.subgraphs:
                first = next((one for one in item.unit.executions if self.model[one] in models[subgraph]), None)
                if first and (subgraph.run is None or first.start < subgraph.run.time):
                    continue
                if first:
                    step.is_eager = True  # A trace would keep the flag's first value.
                elif item.model != SELF and sum(item.model == other.model for other in step.items) == 1:
                    cause = "only some of the models that one run serves have this part"
                    refuse(step.executions[item], f"{cause}; write one run for each")
                self._flag(item.unit)

    def _check_repeated(self, step: StepGraph, unit: Unit, execution: Execution, is_sure: bool) -> None:
        run, advice = step.subgraphs[0].run, "build it once, outside the loop or method that reaches it again"
        if unit in self.replay.recorded and not self._only_collects(execution):
            refuse(execution, f"this creates state each time that it is reached, for one model; {advice}")
        is_with_run = run is not None and any(one is execution.parent for one in run.execution.chain())
        others = (rival.executions for rival in rivals(unit, self.facts))
        if not is_sure or not all(is_with_run and any(one.parent is execution.parent for one in at) for at in others):
            refuse(execution, f"this changes which tensors a run gets, each time that it is reached; {advice}")
        if run and unit in self.attributes.capturing:
            if any(execution.start < one.start < run.time for one in self.flow.repeats[execution]):
                refuse(execution, f"a run uses what an earlier execution of this statement built; {advice}")
            step.is_eager = True

    def _only_collects(self, execution: Execution) -> bool:
        """Whether it does no more than read a collection, as `merge_all` does."""
        facts, calls = self.facts, self.facts.api_calls[execution]
        reads = all(any(trait.startswith("reads:") for trait in call.row.traits) for call in calls)
        return bool(calls) and reads and not facts.host_effects[execution] and not facts.specials[execution]

    def _flag(self, unit: Unit) -> None:
        if unit in self.attributes.flags:
            return
        execution = unit.executions[0]
        if is_called_again(execution.frame, self.facts):
            cause = "this is built under a condition, in a method that is called again"
            refuse(execution, f"{cause}; build it in every case")
        cls = self.classes.of_unit[execution]
        first = next((one.name for one in self.facts.definitions[execution] if self.facts.is_lexical(one)), "part")
        flag = self.attributes.fresh(cls.family, f"has_{first.strip('_')}")
        self.attributes.flags[unit] = cls, flag
        self.attributes.set_at(unit.node, Assign(cls.this.then(flag), Constant(True)))
