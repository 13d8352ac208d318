"""Step code that creates variables or does host work must also run once where it stood. That is a build."""

from __future__ import annotations

import ast
from collections import defaultdict
from dataclasses import dataclass

from migrator.analyse.trace import Definition, Execution
from migrator.analyse.values import Holder, Instance, Node, nodes_in
from migrator.plan.edits import use
from migrator.plan.flow.demands import Demand, closure
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.models.homes import Home
from migrator.plan.models.sites import Sites
from migrator.plan.models.steps import Item, Step, merge, share_inputs

_BLIND = ("optimizer", "initializer", "regularizer", "session", "config")  # Making one looks at no variable.


@dataclass
class Build:
    home: Home
    last: Unit  # it follows this one
    steps: list[Step]


class Builds:
    def __init__(self, sites: Sites, units: list[Unit]) -> None:
        self.sites, self.builder, self.facts = sites, sites.builder, sites.facts
        self.all: list[Build] = []
        self.variants: list[list[Step]] = []  # of each new method, one for each subclass that needs its own
        self.exports: dict[Step, list[Slot]] = {}
        self._exported: dict[Unit, dict[Slot, None]] = defaultdict(dict)
        for slot in self.facts.slots.all:
            if slot.exported:
                for definition in slot.definitions:
                    for unit in self._exporters(definition):
                        self._exported[unit][slot] = None
        self._units = {unit.node: unit for unit in units}
        self._wanted = {unit for unit in units if unit in self.builder.captures.replay.built or unit in self._exported}
        blocks = (
            unit.file.block_of(unit.node) for unit in units if unit in self._wanted and isinstance(unit.node, ast.stmt)
        )
        for block in {id(block): block for block in blocks}.values():
            self._walk(block)
        self._check_keys()

    @property
    def own_steps(self) -> list[Step]:
        return [step for variants in self.variants for step in variants]

    def _check_keys(self) -> None:
        """Each build describes a tensor by a new object, so two descriptions of one are different keys."""
        describers: dict[Node, set[Step]] = defaultdict(set)
        for step, *_ in self.variants:
            for slot in self.exports[step]:
                for node in nodes_in(*(definition.value for definition in slot.definitions)):
                    describers[node].add(step)
        fed = {node for run in self.facts.trace.runs for node in run.fed}
        for found in self.facts.trace.inspections:
            if found.how not in ("key", "equality") or self.facts.units.in_step(found.execution):
                continue
            if any(node.kind == "tensor" and len(describers[node]) > 1 for node in set(nodes_in(found.value)) - fed):
                refuse(found, "this tells tensors apart by identity, which they lose between steps; use names as keys")

    def _exporters(self, definition: Definition) -> list[Unit]:
        """The unit that makes the value, and those of the same function that fill it."""
        maker = self.facts.units.of(definition.execution)
        if maker is None or maker.role != "compute":
            return []
        units = [maker]
        holders = (held for held in self.facts.contents(definition.value) if isinstance(held, Holder))
        for holder in holders:
            for mutation in holder.mutations:
                filler = self.facts.units.of(mutation.execution)
                if filler and filler.role == "compute" and filler.frame.node is maker.frame.node:
                    units.append(filler)
        return units

    def _walk(self, block: list[ast.stmt]) -> None:
        """Puts each build off for as long as no statement can tell, so that few are needed."""
        pending: list[Unit] = []
        last = None
        for statement in block:
            unit = self._units.get(statement)
            if pending and last and (self._unit_observes(unit, pending) if unit else self._host_observes(statement)):
                self._add(pending, last)
                pending = []
            if unit:
                last = unit
                if unit in self._wanted:
                    pending.append(unit)
        if pending and last:
            self._add(pending, last)

    def _unit_observes(self, unit: Unit, pending: list[Unit]) -> bool:
        """Whether the unit could tell that the pending ones have not run yet."""
        homes = self.builder.homes
        if homes.of_unit(unit.executions[0]) is not homes.of_unit(pending[0].executions[0]):
            return True
        if unit in self.builder.captures.capturing and self._reads_state(unit, pending):
            return True
        exported = {slot for earlier in pending for slot in self._exported[earlier]}
        names = {slot.name for slot in exported}
        return any(slot.name in names and slot not in exported for slot in self._exported[unit])

    def _reads_state(self, unit: Unit, makers: list[Unit]) -> bool:
        facts = self.facts
        reads = (read for execution in unit.executions for read in facts.outer_reads(execution))
        state = (read for read in reads if facts.slots.of(read).kind in ("kept", "owned"))
        return any(facts.units.of(read.definitions[-1].execution) in makers for read in state)

    def _host_observes(self, statement: ast.stmt) -> bool:
        if not isinstance(statement, ast.Assign | ast.FunctionDef | ast.Expr | ast.Import | ast.ImportFrom):
            return True
        return any(map(self._looks_or_acts, self.facts.executions[statement]))

    def _looks_or_acts(self, execution: Execution) -> bool:
        facts, trace = self.facts, self.facts.trace
        if any(special.kind not in _BLIND for special in facts.between(trace.specials, execution)):
            return True
        if any(node.kind != "input" for node in facts.between(trace.nodes, execution)):
            return True
        effects, mutations = facts.between(trace.host_effects, execution), facts.between(trace.mutations, execution)
        if effects or mutations:
            return True
        for read in facts.between(trace.reads, execution):
            if facts.slots.of(read).kind != "host" and facts.units.in_step(read.definitions[-1].execution):
                return True
            if any(map(self.builder.captures.replay.is_changed_by_steps, facts.contents(read.value, read.time))):
                return True
        if any(map(self._hides_a_value, facts.between(trace.definitions, execution))):
            return True
        return any(inspection.how == "change" for inspection in facts.between(trace.inspections, execution))

    def _hides_a_value(self, definition: Definition) -> bool:
        owner, name = definition.owner, definition.name
        is_inherited = isinstance(owner, Instance) and owner.cls.defines(name)
        return is_inherited or self.facts.rebindings[owner, name][0] is not definition

    def _add(self, pending: list[Unit], last: Unit) -> None:
        home = self.builder.homes.of_unit(pending[0].executions[0])
        exports = list({slot: None for unit in pending for slot in self._exported[unit]})
        steps = None if exports else self._existing(pending, last, home)
        if steps is None:
            variants = self._new_steps(pending)
            steps = variants[:1]
            self.variants.append(variants)
            self.exports |= dict.fromkeys(variants, exports)
        self.all.append(Build(home, last, steps))

    def _existing(self, pending: list[Unit], last: Unit, home: Home) -> list[Step] | None:
        """Steps that the program has anyway, and that reach the pending units in their order."""
        usable = [
            step
            for step in self.sites.steps
            if step.home is home and self._can_build(step, last) and self._covers_all(step, last)
        ]
        chosen, rest = [], pending
        while rest:
            reached = {
                step: [unit for route, unit in step.items if route == "self" and unit in rest] for step in usable
            }
            fitting = [step for step, units in reached.items() if units and units == rest[: len(units)]]
            if not fitting:
                return None
            chosen.append(max(fitting, key=lambda step: (len(reached[step]), -len(step.items))))
            rest = rest[len(reached[chosen[-1]]) :]
        return chosen

    def _covers_all(self, step: Step, last: Unit) -> bool:
        """Whether it was planned for each class whose instances come by here."""
        planned = [execution for demand in step.demands for execution in demand.executions]
        return self._classes(last.executions) <= self._classes(planned)

    def _classes(self, executions: list[Execution]) -> set[ast.AST | None]:
        places = map(self.builder.needs.place, executions)
        return {place.cls.node if isinstance(place, Instance) else None for place in places}

    def _can_build(self, step: Step, last: Unit) -> bool:
        if step.host_parameters or step.passed_inputs:
            return False
        if any(demand.cut or self.builder.effects.skipped[demand] for demand in step.demands):
            return False
        wanted = {node.site for demand in step.demands for node in demand.nodes}
        for item, execution in step.executions.items():
            if any("gradient" in node.traits and node.site not in wanted for node in self.facts.nodes[execution]):
                return False  # A build traces postponed effects too, and this step opens no tape for that one.
            if not self._is_ready(item, execution, last):
                return False
        return True

    def _is_ready(self, item: Item, execution: Execution, last: Unit) -> bool:
        """Whether the item can run right after `last`: it only names tensors, or the program has passed it."""
        needs = self.builder.needs
        if self.builder.owners.goes_with_run(execution):
            makes_something = self.facts.nodes[execution] or self.facts.specials[execution]
            return not makes_something and all(need.kind == "value" for need in needs.of[execution])
        place = needs.place(execution)
        if any(execution.start <= later.start and needs.place(later) == place for later in last.executions):
            return True
        return item.route != "self" and execution.start <= last.executions[0].start

    def _new_steps(self, pending: list[Unit]) -> list[Step]:
        rounds: dict[tuple[object, object], list[Execution]] = defaultdict(list)
        for unit in pending:
            for execution in unit.executions:
                rounds[execution.parent, execution.frame].append(execution)
        steps: dict[Home, Step] = {}
        for executions in rounds.values():
            latest = list({one.node: one for one in executions}.values())
            demand = Demand(None, closure(self.builder.needs, latest, set(), set()))
            if any(map(self.builder.owners.goes_with_run, demand.executions)):
                refuse(latest[0], "this creates variables from a tensor that is rebuilt for each run; build both once")
            other = self.builder.build(demand, self.builder.needs.place(latest[0]))
            if steps.setdefault(other.home, other) is not other:
                merge(steps[other.home], other)
        for step in steps.values():
            self.builder.conditions.check_merged(step)
            share_inputs(step)
        return list(steps.values())

    def lines(self, build: Build, shortcuts: dict[Step, str]) -> list[str]:
        lines = []
        for step in build.steps:
            call = f"{use('build')}({build.home.this}.{shortcuts.get(step, step.name)})"
            targets = [f"self.{slot.name}" if slot.is_attribute else slot.name for slot in self.exports.get(step, ())]
            lines.append(f"{', '.join(targets)} = {call}" if targets else call)
        return lines
