"""Makes the step for some subgraphs: lists its units in order, and binds each of their mentions."""

from __future__ import annotations

import ast

from migrator.analyse.trace import Execution
from migrator.dataflow.dependencies import ModelObject, Operand
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.units import encloses
from migrator.plan.data.values import SELF, Ref
from migrator.plan.models.attributes import Attributes, Captures
from migrator.plan.models.classes import ModelClass, ModelClasses
from migrator.plan.models.receivers import maker_of, operands_in
from migrator.plan.replay.recording import Replay
from migrator.plan.steps.conditions import Conditions
from migrator.plan.steps.graph import Item, Key, Mention, StepGraph
from migrator.plan.steps.host_values import HostValues
from migrator.plan.steps.inputs import describe_input
from migrator.plan.steps.references import References


class StepBuilder:
    """The attributes that its steps need go into its own copy."""

    def __init__(self, flow: Dataflow, replay: Replay, classes: ModelClasses, attributes: Attributes) -> None:
        self.flow, self.attributes = flow, attributes.copy()
        self._captures = Captures(flow, classes, replay.stability, self.attributes)
        self._conditions = Conditions(flow, classes, replay, self.attributes)
        self._host_values = HostValues(flow.facts, self.attributes, replay.reinitializes)
        self._building = {execution.frame for unit in replay.built for execution in unit.executions}
        # A method that returns its inputs sets signatures before its caller has named those.
        frames = (one.frame for unit in flow.held for one in unit.executions if one.frame.instance)
        self._building |= {frame for frame in set(frames) if any(map(flow.facts.holds_input, frame.results))}

    def build(self, subgraph: Subgraph, root: ModelObject, cls: ModelClass) -> StepGraph:
        flow, step = self.flow, StepGraph(cls, [subgraph])
        refs = References(step, root, self._captures)
        if subgraph.run:
            step.receiver = refs.receiver()
        refs.find()
        items = {
            one: Item(
                SELF if flow.goes_with_run(one) else refs.to[flow.deps.model[one]], flow.facts.units.by_node[one.node]
            )
            for one in subgraph.all_executions
        }
        ordered = flow.schedule.in_step_order(subgraph.executions, flow.facts) if subgraph.run else subgraph.executions
        for execution in ordered + subgraph.fetching:
            self._add_item(step, execution, items)
            self._bind(refs, execution, items[execution].model)
            if not flow.goes_with_run(execution):
                self._conditions.check(step, root, execution)
        return step

    def merged(self, steps: list[StepGraph]) -> StepGraph:
        """One step that serves the subgraphs of them all."""
        first, *others = steps
        for other in others:
            first.merge(other)
        self._conditions.check_merged(first)
        first.share_inputs()
        return first

    def _add_item(self, step: StepGraph, execution: Execution, items: dict[Execution, Item]) -> None:
        item, deps = items[execution], self.flow.deps
        if (twin := step.executions.get(item)) is None:
            step.items.append(item)
        elif deps.model[twin] == deps.model[execution] and not twin.excludes(execution):
            advice = "build it in one comprehension or helper"
            refuse(execution, f"a run needs what several executions of this statement built; {advice}")
        step.executions[item] = execution
        step.after.update((items[one], item) for one, _ in deps.after[execution] if items.get(one, item) != item)

    def _bind(self, refs: References, execution: Execution, model: Ref) -> None:
        step, is_local = refs.step, self.flow.goes_with_run(execution)
        operands = operands_in(execution, refs.subgraph, self.flow)
        tensors = [operand.node for operand in operands if operand.kind != "host" and operand.in_own_text]
        for operand in operands:
            if operand.kind != "host":
                self._bind_tensor(refs, operand, execution, model)
            elif is_local:
                step.given.setdefault((SELF, operand.node), set())  # Another call may bring tensors here.
                if not operand.in_own_text:  # A helper of the run's own fetches reads it anew each time.
                    tests = self._host_values.changes_before, self._host_values.is_rebound_before
                    if step.subgraphs[0].run and any(test(operand.read, step.run) for test in tests):
                        cause = f"`{operand.read.name}` changes between this helper's call and the run of its result"
                        refuse(operand.read, f"{cause}; pass it as an argument")
                    step.is_eager |= not self._host_values.never_changes(operand.read)
                elif not any(encloses(tensor, operand.node) for tensor in tensors):
                    self._host_values.bind(step, refs.root, operand, execution)
            elif given := self.flow.deps.as_input(operand):
                self._bind_tensor(refs, given, execution, model)
        if is_local and self.flow.facts.host_effects[execution]:
            step.is_eager = True  # Its draws and prints happened at every run.

    def _bind_tensor(self, refs: References, operand: Operand, execution: Execution, model: Ref) -> None:
        step, is_local, node = refs.step, self.flow.goes_with_run(execution), operand.node
        if operand.escape:
            step.given.setdefault((model, node), set()).add((operand.part, operand.symbol))
        maker = maker_of(operand, self.flow)
        part = ast.dump(node) if operand.kind == "input" and node is not operand.read.node else ""
        key = step.keys[Mention.of(model, operand)] = Key(
            refs.to.get(maker, model) if maker else model, operand.symbol, part
        )
        is_fed = operand.kind == "input" or operand.placeholders or not refs.subgraph.cut.isdisjoint(operand.makers)
        if is_fed and key not in step.inputs:
            step.inputs[key] = describe_input(operand, execution, None if is_local else model, refs, self._building)
