"""Step code that creates variables or does host work must also be traced once where it stood. That is a build."""

from __future__ import annotations

import ast
from collections.abc import Set
from dataclasses import dataclass

from migrator.analyse.trace import Definition, Execution
from migrator.analyse.values import Holder, Instance, nodes_in
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import grouped, paired
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.symbols import LASTING, Symbol
from migrator.dataflow.units import Unit
from migrator.plan.data.values import SELF
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.classes import ModelClass, ModelClasses, most_derived
from migrator.plan.replay.recording import Replay
from migrator.plan.steps.builder import StepBuilder
from migrator.plan.steps.graph import Item, StepGraph

_BLIND = ("optimizer", "initializer", "regularizer", "session", "config")  # Making one looks at no variable.


@dataclass(frozen=True, eq=False, repr=False)
class BuildPoint:
    cls: ModelClass
    last: Unit  # it follows this one
    existing: list[StepGraph]  # steps that the program has anyway, and that do all that is needed
    own: list[StepGraph]  # or else a new method, with one version for each subclass that needs its own
    exports: list[Symbol]  # the tensors that it describes for host code


def plan_builds(
    steps: list[StepGraph],
    exported: Set[Symbol],
    flow: Dataflow,
    replay: Replay,
    classes: ModelClasses,
    attributes: Attributes,
) -> tuple[list[BuildPoint], Attributes]:
    """Puts each build off for as long as no statement can tell, so that few are needed."""
    finder = _Finder(steps, exported, flow, replay, classes, attributes)
    units = {unit.node: unit for unit in flow.held}
    wanted = [unit for unit in flow.held if unit in replay.built or unit in finder.exports]
    blocks = (unit.file.block_of(unit.node) for unit in wanted if isinstance(unit.node, ast.stmt))
    builds = []
    for block in {id(block): block for block in blocks}.values():
        pending: list[Unit] = []
        last = None
        for statement in block:
            unit = units.get(statement)
            if pending and last and (finder.unit_observes(unit, pending) if unit else finder.host_observes(statement)):
                builds.append(finder.build(pending, last))
                pending = []
            last = unit or last
            if unit and (unit in replay.built or unit in finder.exports):
                pending.append(unit)
        if pending and last:
            builds.append(finder.build(pending, last))
    _check_keys(builds, flow.facts)
    return builds, finder.builder.attributes


class _Finder:
    def __init__(
        self,
        steps: list[StepGraph],
        exported: Set[Symbol],
        flow: Dataflow,
        replay: Replay,
        classes: ModelClasses,
        attributes: Attributes,
    ) -> None:
        self.steps, self.flow, self.facts, self.classes = steps, flow, flow.facts, classes
        self.stability, self.builder = replay.stability, StepBuilder(flow, replay, classes, attributes)
        self.attributes = self.builder.attributes
        made = ((symbol, one) for symbol in flow.facts.symbols.all if symbol in exported for one in symbol.definitions)
        self.exports = paired((unit, symbol) for symbol, definition in made for unit in self._exporters(definition))

    def _exporters(self, definition: Definition) -> list[Unit]:
        """The unit that makes the value, and those of the same function that fill it."""
        maker = self.facts.units.of(definition.execution)
        if maker is None or maker.role != "compute":
            return []
        holders = (held for held in self.facts.contents(definition.value) if isinstance(held, Holder))
        fillers = (self.facts.units.of(change.execution) for holder in holders for change in holder.mutations)
        return [
            maker,
            *(one for one in fillers if one and one.role == "compute" and one.frame.node is maker.frame.node),
        ]

    def unit_observes(self, unit: Unit, pending: list[Unit]) -> bool:
        """Whether the unit could tell that the pending ones have not run yet."""
        facts, class_of = self.facts, self.classes.of_unit
        if class_of[unit.executions[0]] is not class_of[pending[0].executions[0]]:
            return True
        executions = unit.executions if unit in self.attributes.capturing else []
        reads = (read for execution in executions for read in facts.outer_reads(execution))
        state = (read for read in reads if self.attributes.kind(facts.symbols.of(read)) in LASTING)
        if any(facts.units.of(read.definitions[-1].execution) in pending for read in state):
            return True
        exported = {symbol for earlier in pending for symbol in self.exports[earlier]}
        names = {symbol.name for symbol in exported}
        return any(symbol.name in names and symbol not in exported for symbol in self.exports[unit])

    def host_observes(self, statement: ast.stmt) -> bool:
        is_plain = isinstance(statement, ast.Assign | ast.FunctionDef | ast.Expr | ast.Import | ast.ImportFrom)
        return not is_plain or any(map(self._looks_or_acts, self.facts.executions[statement]))

    def _looks_or_acts(self, execution: Execution) -> bool:
        facts, trace, between = self.facts, self.facts.trace, self.facts.between
        reads = between(trace.reads, execution)
        kept = (read for read in reads if self.attributes.kind(facts.symbols.of(read)) != "host")
        return (
            any(special.kind not in _BLIND for special in between(trace.specials, execution))
            or any(node.kind != "input" for node in between(trace.nodes, execution))
            or bool(between(trace.host_effects, execution) or between(trace.mutations, execution))
            or any(facts.units.in_step(read.definitions[-1].execution) for read in kept)
            or any(self.stability.steps_change(held) for one in reads for held in facts.contents(one.value, one.time))
            or any(map(self._hides_a_value, between(trace.definitions, execution)))
            or any(found.how == "change" for found in between(trace.inspections, execution))
        )

    def _hides_a_value(self, made: Definition) -> bool:
        is_inherited = isinstance(made.owner, Instance) and made.owner.cls.defines(made.name)
        return is_inherited or self.facts.rebindings[made.owner, made.name][0] is not made

    def build(self, pending: list[Unit], last: Unit) -> BuildPoint:
        cls = self.classes.of_unit[pending[0].executions[0]]
        exports = list({symbol: None for unit in pending for symbol in self.exports[unit]})
        existing = [] if exports else self._existing(pending, last, cls)
        return BuildPoint(cls, last, existing, [] if existing else self._new_steps(pending), exports)

    def _existing(self, pending: list[Unit], last: Unit, cls: ModelClass) -> list[StepGraph]:
        """Steps that reach the pending units in their order."""
        usable = [step for step in self.steps if step.cls is cls and self._can_build(step, last)]
        chosen, rest = [], pending
        while rest:
            reached = {step: [unit for model, unit in step.items if model == SELF and unit in rest] for step in usable}
            fitting = [step for step, units in reached.items() if units and units == rest[: len(units)]]
            if not fitting:
                return []
            chosen.append(max(fitting, key=lambda step: (len(reached[step]), -len(step.items))))
            rest = rest[len(reached[chosen[-1]]) :]
        return chosen

    def _can_build(self, step: StepGraph, last: Unit) -> bool:
        skips = any(subgraph.cut or self.flow.schedule.skipped[subgraph] for subgraph in step.subgraphs)
        if step.host_parameters or step.passed_inputs or skips:
            return False
        wanted = {node.site for subgraph in step.subgraphs for node in subgraph.nodes}
        made = (node for execution in step.executions.values() for node in self.facts.nodes[execution])
        if any("gradient" in node.traits and node.site not in wanted for node in made):
            return False  # A build traces postponed effects too, and this step opens no tape for that one.
        planned = [execution for subgraph in step.subgraphs for execution in subgraph.executions]
        is_for_all = self._classes(last.executions) <= self._classes(planned)
        return is_for_all and all(self._is_ready(item, execution, last) for item, execution in step.executions.items())

    def _classes(self, executions: list[Execution]) -> set[ast.AST | None]:
        models = (self.flow.deps.model[execution] for execution in executions)
        return {model.cls.node if isinstance(model, Instance) else None for model in models}

    def _is_ready(self, item: Item, execution: Execution, last: Unit) -> bool:
        """Whether the item can run right after `last`: it only names tensors, or the program has passed it."""
        deps = self.flow.deps
        if self.flow.goes_with_run(execution):
            makes_something = self.facts.nodes[execution] or self.facts.specials[execution]
            return not makes_something and all(operand.kind == "computed" for operand in deps.operands[execution])
        if any(execution.start <= one.start and deps.model[one] == deps.model[execution] for one in last.executions):
            return True
        return item.model != SELF and execution.start <= last.executions[0].start

    def _new_steps(self, pending: list[Unit]) -> list[StepGraph]:
        deps, steps = self.flow.deps, []
        executions = (execution for unit in pending for execution in unit.executions)
        for one_round in grouped(executions, lambda execution: (execution.parent, execution.frame)).values():
            latest = list({execution.node: execution for execution in one_round}.values())
            subgraph, model = Subgraph(None, deps.closure(latest)), deps.model[latest[0]]
            if any(map(self.flow.goes_with_run, subgraph.executions)):
                refuse(latest[0], "this creates variables from a tensor that is rebuilt for each run; build both once")
            cls = most_derived(model, subgraph, self.flow, self.classes.of_unit)
            steps.append(self.builder.build(subgraph, model, cls or self.classes.of_unit[latest[0]]))
        return [self.builder.merged(alike) for alike in grouped(steps, lambda step: step.cls).values()]


def _check_keys(builds: list[BuildPoint], facts: Facts) -> None:
    """Each build describes a tensor by a new object, so two descriptions of one are different keys."""
    made = ((build, made.value) for build in builds for symbol in build.exports for made in symbol.definitions)
    describers = paired((node, build) for build, value in made for node in nodes_in(value))
    fed = {node for run in facts.trace.runs for node in run.fed}
    for found in facts.trace.inspections:
        is_keyed = found.how in ("key", "equality") and not facts.units.in_step(found.execution)
        tensors = (node for node in nodes_in(found.value) if node.kind == "tensor" and node not in fed)
        if is_keyed and any(len(set(describers[node])) > 1 for node in tensors):
            refuse(found, "this tells tensors apart by identity, which they lose between steps; use names as keys")
