"""Step code that creates variables or does host work must also be traced once where it stood. That is a build."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Set
from dataclasses import dataclass

from migrator.analyse.trace import Definition, Execution, Refusal
from migrator.analyse.values import Holder, Instance, Node, Value, nodes_in, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import grouped, paired
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.symbols import LASTING, Symbol
from migrator.dataflow.units import Unit
from migrator.plan.data.models import Assign
from migrator.plan.data.values import SELF, Ref
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.classes import ModelClass, ModelClasses, most_derived
from migrator.plan.replay.recording import Replay
from migrator.plan.steps.builder import StepBuilder
from migrator.plan.steps.graph import Item, StepGraph
from migrator.plan.steps.timing import Timing

_BLIND = ("optimizer", "initializer", "regularizer", "session", "config")  # Making one looks at no variable.


@dataclass(frozen=True, eq=False, repr=False)
class BuildPoint:
    cls: ModelClass
    units: list[Unit]  # that it is for
    last: Unit  # it follows this one
    existing: list[StepGraph]  # steps that the program has anyway, and that do all that is needed
    own: list[StepGraph]  # or else a new method, with one version for each subclass that needs its own
    exports: list[Symbol]  # the tensors that it describes for host code
    offered_as: str = ""  # the property that its method replaces. Nothing builds that one: it is for other callers.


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
    wanted = [unit for unit in flow.held if finder.needs_build(unit)]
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
            if unit and finder.needs_build(unit):
                pending.append(unit)
        if pending and last:
            builds.append(finder.build(pending, last))
    _check_keys(builds, flow.facts)
    return [*builds, *finder.offers(exported)], finder.builder.attributes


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
        self.timing = Timing(flow, replay, self.attributes)
        self.unbuilt = {unit for unit in replay.built if not self.timing.can_wait(unit)}

    def needs_build(self, unit: Unit) -> bool:
        return unit in self.unbuilt or bool(self.exports[unit])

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
        setters = self.attributes.setters.get(unit.node, ())
        kept = {line.value.root for line in setters if isinstance(line, Assign) and isinstance(line.value, Ref)}
        reads = (read for execution in executions for read in facts.outer_reads(execution) if read.node in kept)
        if not exported.isdisjoint(map(facts.symbols.of, reads)):
            return True  # The model keeps, here, a description that the build gives.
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
        for unit in {unit for step in existing for _, unit in step.items if len(unit.executions) == 1}:
            if len(last.executions) == 1 and unit.executions[0].start > last.executions[0].start:
                self.unbuilt.discard(unit)  # A step brings it along, ahead of its place.
        return BuildPoint(cls, pending, last, existing, [] if existing else self._new_steps(pending), exports)

    def _existing(self, pending: list[Unit], last: Unit, cls: ModelClass) -> list[StepGraph]:
        """Steps that reach the pending units in their order."""
        usable = [step for step in self.steps if step.cls is cls and self._can_build(step, last)]
        chosen, rest = [], pending
        while rest:
            reached = {step: [unit for model, unit in step.items if model == SELF and unit in rest] for step in usable}
            fitting = [step for step, units in reached.items() if units and self._is_start_of(rest, units)]
            fitting = [step for step in fitting if not self._reads_from(step, rest[len(reached[step]) :])]
            if not fitting:
                return []
            chosen.append(max(fitting, key=lambda step: (len(reached[step]), -len(step.items))))
            rest = rest[len(reached[chosen[-1]]) :]
        return chosen

    def _reads_from(self, step: StepGraph, units: list[Unit]) -> bool:
        """Whether it reads what one of them leaves, as a fetch does with the value of a metric."""
        reads = (one.read for execution in step.executions.values() for one in self.flow.deps.operands[execution])
        return any(self.facts.units.of(made.execution) in units for read in reads for made in read.definitions)

    def _is_start_of(self, pending: list[Unit], reached: list[Unit]) -> bool:
        """A step makes its summaries before it trains, which changes no name."""
        start = pending[: len(reached)]
        blind = (self.timing.only_makes_slots, self.timing.only_summarizes)
        orders = ([[unit for unit in units if not ignores(unit)] for ignores in blind] for units in (start, reached))
        return set(start) == set(reached) and next(orders) == next(orders)

    def _can_build(self, step: StepGraph, last: Unit) -> bool:
        skips = any(self.flow.schedule.skipped[subgraph] for subgraph in step.subgraphs)
        fed = upstream(node for subgraph in step.subgraphs for node in subgraph.fed_tensors)
        # An optimizer makes no slots for the variables that a fed tensor hides from it.
        if step.host_parameters or step.passed_inputs or skips or any(node.kind == "variable" for node in fed):
            return False
        cuts = (made for subgraph in step.subgraphs for made in subgraph.cut)
        if any(made.time > last.executions[-1].end for made in cuts):
            return False  # Nothing describes that input yet.
        wanted = {node.site for subgraph in step.subgraphs for node in subgraph.nodes}
        made = (node for execution in step.executions.values() for node in self.facts.nodes[execution])
        if any("gradient" in node.traits and node.site not in wanted for node in made):
            return False  # A build traces postponed effects too, and this step opens no tape for that one.
        planned = [execution for subgraph in step.subgraphs for execution in subgraph.executions]
        is_for_all = self._classes(last.executions) <= self._classes(planned)
        return is_for_all and all(self._is_ready(item, step, last) for item in step.items)

    def _classes(self, executions: list[Execution]) -> set[ast.AST | None]:
        models = (self.flow.deps.model[execution] for execution in executions)
        return {model.cls.node if isinstance(model, Instance) else None for model in models}

    def _is_ready(self, item: Item, step: StepGraph, last: Unit) -> bool:
        """Whether the item can run right after `last`: the program has passed it, or cannot tell that it has not."""
        deps, execution = self.flow.deps, step.executions[item]
        earlier = [one for one in last.executions if one.start < execution.start]
        if self.flow.goes_with_run(execution):
            makes_something = self.facts.nodes[execution] or self.facts.specials[execution]
            hosts = [operand.read for operand in deps.operands[execution] if operand.kind != "computed"]
            known = (earlier and self.timing.is_known_by(read, earlier[-1].end) for read in hosts)
            return not makes_something and all(known)
        if any(execution.start <= one.start and deps.model[one] == deps.model[execution] for one in last.executions):
            return True
        if item.model != SELF:
            return execution.start <= last.executions[0].start
        own = [one for one in earlier if deps.model[one] == deps.model[execution]]
        is_alone = len(own) == len(last.executions) == len(item.unit.executions) == 1
        return is_alone and self.timing.can_be_early(execution, own[0], set(step.executions.values()))

    def offers(self, exported: Set[Symbol]) -> Iterator[BuildPoint]:
        """A public property whose tensor no run fetches becomes a method, which takes the inputs of the model."""
        facts, fetched = self.facts, {node for run in self.facts.trace.runs for node in run.nodes}
        symbols = (one for one in facts.symbols.all if one.kind == "local" and one not in exported)
        stored = {one.definitions[0].node: one for one in symbols} if facts.trace.getters else {}
        for getter, stores in facts.trace.getters.items():
            symbol, name = stored.get(next(iter(stores))) if len(stores) == 1 else None, getattr(getter, "name", "_")
            if symbol is None or name.startswith("_") or len({made.node for made in symbol.definitions}) > 1:
                continue
            unit, values = facts.units.of(symbol.definitions[0].execution), [made.value for made in symbol.definitions]
            is_unused = all(_is_tensor(one) and one not in fetched for one in values)
            if unit and unit in self.flow.held and is_unused and len(own := self._pure_steps(unit)) == 1:
                yield BuildPoint(own[0].cls, [], unit, [], own, [symbol], name)

    def _pure_steps(self, unit: Unit) -> list[StepGraph]:
        """Those that compute the unit, if that takes no effect and no gradient."""
        needed = self.flow.deps.closure(unit.executions)
        nodes = (node for execution in needed for node in self.facts.nodes[execution])
        if any(node.traits & {"gradient", "stateful"} or node.site in self.flow.schedule.labels for node in nodes):
            return []
        if not self.flow.schedule.late.isdisjoint(map(self.facts.units.of, needed)):
            return []
        try:
            return self._new_steps([unit])
        except Refusal:  # The program does without it.
            return []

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


def _is_tensor(value: Value) -> bool:
    return isinstance(value, Node) and value.kind == "tensor"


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
