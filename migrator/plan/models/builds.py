"""Step code that creates variables or does host work must also run once where it stood. That is a build."""

from __future__ import annotations

import ast
from collections import defaultdict
from dataclasses import dataclass

from migrator.analyse.trace import Execution
from migrator.plan.edits import use
from migrator.plan.flow.demands import Demand, closure
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.models.homes import Home
from migrator.plan.models.sites import Sites
from migrator.plan.models.steps import Step, merge, share_inputs

_BLIND = ("optimizer", "initializer", "regularizer", "session", "config")  # Making one looks at no variable.


@dataclass
class Build:
    home: Home
    pending: list[Unit]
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
            for definition in slot.definitions if slot.exported else ():
                if (unit := self.facts.units.of(definition.execution)) and unit.role == "compute":
                    self._exported[unit][slot] = None
                    filling = (
                        one for held in self.facts.contents(definition.value) for one in getattr(held, "mutations", ())
                    )
                    for filler in filter(None, (self.facts.units.of(one.execution) for one in filling)):
                        if filler.role == "compute" and filler.frame.node is unit.frame.node:
                            self._exported[filler][slot] = None
        self._units = {unit.node: unit for unit in units}
        self._wanted = {unit for unit in units if unit in self.builder.captures.replay.built or unit in self._exported}
        blocks = {
            id(block): (block, unit)
            for unit in units
            if unit in self._wanted and isinstance(unit.node, ast.stmt) and (block := unit.file.block_of(unit.node))
        }
        for block, _ in blocks.values():
            self._walk(block)

    @property
    def own_steps(self) -> list[Step]:
        return [step for variants in self.variants for step in variants]

    def _walk(self, block: list[ast.stmt]) -> None:
        pending: list[Unit] = []
        last = None
        for statement in [*block, None]:
            unit = self._units.get(statement) if statement else None
            if pending and last and (statement is None or self._observes(statement, unit, pending)):
                self._add(pending, last)
                pending = []
            if unit:
                last = unit
                pending += [unit] * (unit in self._wanted)

    def _observes(self, statement: ast.stmt, unit: Unit | None, pending: list[Unit]) -> bool:
        """Whether the statement could tell that the pending units have not run yet."""
        facts, homes = self.facts, self.builder.homes
        if unit:
            if homes.of_unit(unit.executions[0]) is not homes.of_unit(pending[0].executions[0]):
                return True
            names = {slot.name for one in pending for slot in self._exported[one]}
            reads = [read for execution in unit.executions for read in facts.outer_reads(execution)]
            captures_state = unit in self.builder.captures.capturing and any(
                facts.slots.of(read).kind in ("kept", "owned")
                and facts.units.of(read.definitions[-1].execution) in pending
                for read in reads
            )
            return captures_state or any(
                slot.name in names and not any(slot in self._exported[one] for one in pending)
                for slot in self._exported[unit]
            )
        for execution in facts.executions[statement]:
            if any(one.kind not in _BLIND for one in facts.between(facts.trace.specials, execution)):
                return True
            if any(node.kind != "input" for node in facts.between(facts.trace.nodes, execution)):
                return True
            if any(facts.between(events, execution) for events in (facts.trace.host_effects, facts.trace.mutations)):
                return True
            if any(
                facts.slots.of(read).kind != "host" and facts.units.in_step(read.definitions[-1].execution)
                for read in facts.between(facts.trace.reads, execution)
            ):
                return True
            if any(
                facts.rebindings[one.owner, one.name][0] is not one
                for one in facts.between(facts.trace.definitions, execution)
            ):
                return True
            if any(one.how == "change" for one in facts.between(facts.trace.inspections, execution)):
                return True
        return not isinstance(statement, ast.Assign | ast.FunctionDef | ast.Expr | ast.Import | ast.ImportFrom)

    def _add(self, pending: list[Unit], last: Unit) -> None:
        home = self.builder.homes.of_unit(pending[0].executions[0])
        exports = list({slot: None for unit in pending for slot in self._exported[unit]})
        steps = None if exports else self._existing(pending, last, home)
        if steps is None:
            variants = self._new_steps(pending)
            steps = variants[:1]
            self.variants.append(variants)
            self.exports |= dict.fromkeys(variants, exports)
        self.all.append(Build(home, pending, last, steps))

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
        place = self.builder.needs.place

        def kinds(executions: list[Execution]) -> set[object]:
            return {getattr(getattr(place(one), "cls", None), "node", None) for one in executions}

        return kinds(last.executions) <= kinds([one for demand in step.demands for one in demand.executions])

    def _can_build(self, step: Step, last: Unit) -> bool:
        if step.host_parameters or any(demand.cut or self.builder.effects.skipped[demand] for demand in step.demands):
            return False
        wanted = {node.site for demand in step.demands for node in demand.nodes}
        for item, execution in step.executions.items():
            if any("gradient" in node.traits and node.site not in wanted for node in self.facts.nodes[execution]):
                return False  # A build traces postponed effects too, and this step opens no tape for that one.
            if self.builder.owners.goes_with_run(execution):
                if (
                    self.facts.nodes[execution]
                    or self.facts.specials[execution]
                    or any(need.kind != "value" for need in self.builder.needs.of[execution])
                ):
                    return False
            elif not any(
                execution.start <= one.start and self.builder.needs.place(one) == self.builder.needs.place(execution)
                for one in last.executions
            ):
                if item.route == "self" or execution.start > last.executions[0].start:
                    return False
        return True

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
            targets = ", ".join(
                f"self.{slot.name}" if slot.is_attribute else slot.name for slot in self.exports.get(step, ())
            )
            lines.append(
                f"{targets + ' = ' if targets else ''}{use('build')}({build.home.this}.{shortcuts.get(step, step.name)})"
            )
        return lines
