"""A script's set-up sinks past other statements to meet in one `__init__`. This says when it can sink no further."""

from __future__ import annotations

import ast
from collections.abc import Set

from migrator.analyse.sources import names_in, statements_in
from migrator.analyse.trace import Definition, Execution, Read
from migrator.analyse.values import Api, External, Module
from migrator.dataflow.facts import Facts
from migrator.dataflow.units import Unit
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.setups import can_become_attribute, local_symbols

_HARMLESS = ("session", "config", "name_scope", "initializer")  # objects that may as well be made before the set-up


class Sinking:
    def __init__(
        self,
        scope: ast.AST,
        own: dict[ast.AST, Unit],
        uses: list[Execution],
        facts: Facts,
        built: Set[Unit],
        attributes: Attributes,
    ) -> None:
        self.scope, self.own, self.uses = scope, own, uses
        self.facts, self.built, self.attributes = facts, built, attributes
        self.units: dict[ast.AST, Unit] = {}  # those that have sunk so far
        self._makers = {unit for unit in own.values() if unit.role == "compute"}
        self._noted: set[Unit] = set()
        self._bindings: set[Definition] = set()  # of the names that they read
        self._values_read: set[int] = set()  # by identity
        self._outside_read: set[str] = set()  # such as `FLAGS`
        self._values_changed: set[int] = set()
        self._has_effects = False
        self._helper_reads: dict[Unit, list[Read]] = {}

    def add(self, unit: Unit) -> None:
        self.units[unit.node] = unit
        self._makers.add(unit)
        for running in (unit, *self._run_with(unit)):
            if (running is unit or running in self.built) and running not in self._noted:
                self._note_work(running)

    def _note_work(self, unit: Unit) -> None:
        """What the unit reads and does now happens in `__init__`."""
        self._noted.add(unit)
        for execution in unit.executions:
            self._has_effects |= bool(self.facts.host_effects[execution])
            self._values_changed.update(id(change.holder) for change in self.facts.mutations[execution])
            for read in self.facts.outer_reads(execution):
                self._bindings.update(self.facts.bindings_of(read))
                self._outside_read.update([read.value.name] if isinstance(read.value, Api | External) else [])
                self._values_read.update(map(id, self.facts.contents(read.value)))

    def follower(self, statement: ast.stmt) -> Unit | None:
        """One such as `state = cell.zero_state(...)`, which makes a constant from the set-up for the steps alone."""
        facts, unit = self.facts, self.facts.units.by_node.get(statement)
        if not unit or unit.role != "host" or unit.executions[1:] or not isinstance(statement, ast.Assign):
            return None
        execution, symbols = unit.executions[0], local_symbols(unit, facts)
        if facts.host_effects[execution] or facts.mutations[execution] or not facts.nodes[execution]:
            return None
        makers = {facts.units.of(made.execution) for read in facts.outer_reads(execution) for made in read.definitions}
        readers = {facts.units.of(read.execution) for symbol in symbols for read in symbol.reads}
        is_alone = all(facts.units.of(made.execution) is unit for one in symbols for made in one.definitions)
        is_for_steps = is_alone and bool(readers) and readers <= self._makers
        roles = {maker.role for maker in makers if maker in self._makers}
        return unit if is_for_steps and roles == {"host"} else None

    def stops_at(self, statement: ast.stmt) -> bool:
        """Whether the statement has to come after the set-up that precedes it."""
        for inner in statements_in([statement], enter_scopes=False):
            if inner in self.own or isinstance(inner, ast.Return | ast.Break | ast.Continue):
                return True
        executions = self.facts.executions[statement]
        if any(self._uses_model(execution) for execution in executions):
            return True
        return bool(self.units) and any(self._disturbs(execution) for execution in executions)

    def _uses_model(self, execution: Execution) -> bool:
        facts = self.facts
        if any(execution.covers(use.start) for use in self.uses) or facts.between(facts.trace.runs, execution):
            return True
        reads = facts.between(facts.trace.reads, execution)
        return any(facts.units.of(made.execution) in self._makers for read in reads for made in read.definitions)

    def _disturbs(self, execution: Execution) -> bool:
        """Whether it changes what the set-up reads, reads what that changes, or shows its order in another way."""
        between, trace = self.facts.between, self.facts.trace
        settings = [times for name, times in trace.settings.items() if any(map(name.startswith, self._outside_read))]
        if not self._bindings.isdisjoint(between(trace.definitions, execution)):
            return True
        if any(execution.covers(time) for times in [*trace.deletions.values(), *settings] for time in times):
            return True
        if any(id(mutation.holder) in self._values_read for mutation in between(trace.mutations, execution)):
            return True
        reads = between(trace.reads, execution) if self._values_changed else ()
        if any(id(held) in self._values_changed for read in reads for held in self.facts.contents(read.value)):
            return True
        if any(use.how == "change" for use in between(trace.inspections, execution)):
            return True
        if self._has_effects and between(trace.host_effects, execution):
            return True
        if any(special.kind not in _HARMLESS for special in between(trace.specials, execution)):
            return True
        return any(node.kind == "variable" for node in between(trace.nodes, execution))

    def needs_instance(self, unit: Unit, is_built: bool) -> bool:
        """Whether running it needs the model under its own name, which `__init__` comes before."""
        if "self" in unit.file.identifiers and "self" in names_in(unit.node):
            return True
        if unit.role == "compute" and not is_built:
            return False
        if any(self._has_moved(read, unit) for running in self._run_with(unit) for read in self._deep_reads(running)):
            return True
        if unit.role != "host":
            return False
        symbols = local_symbols(unit, self.facts)
        return self._sets_global(unit) or not all(can_become_attribute(symbol, self.facts) for symbol in symbols)

    def _run_with(self, unit: Unit) -> list[Unit]:
        """A build may run any of the model's code that comes before it."""
        if unit.role == "host":
            return [unit]
        start = unit.executions[0].start
        computing = self.facts.units.with_role("compute")
        return [other for other in computing if other.frame.node is self.scope and other.executions[0].start <= start]

    def _deep_reads(self, unit: Unit) -> list[Read]:
        """What the functions that it calls read from outside, and will not get as a parameter."""
        facts = self.facts
        if unit not in self._helper_reads:
            reads = (read for execution in unit.executions for read in facts.outer_reads(execution))
            self._helper_reads[unit] = [
                read for read in reads if not facts.is_lexical(read) and facts.symbols.of(read).kind != "local"
            ]
        return self._helper_reads[unit]

    def _has_moved(self, read: Read, unit: Unit) -> bool:
        """Whether the name will be the model's once `unit` has sunk too."""
        maker = self.facts.units.of(read.definitions[-1].execution)
        if maker is None:
            return False
        return maker is unit or maker.node in self.units or self.attributes.kind(self.facts.symbols.of(read)) == "owned"

    def _sets_global(self, unit: Unit) -> bool:
        definitions = (made for execution in unit.executions for made in self.facts.definitions[execution])
        return any(isinstance(made.owner, Module) and made.execution.frame.function for made in definitions)
