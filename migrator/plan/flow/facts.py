"""The trace, indexed for planning; and the role of each unit and slot."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NoReturn, Protocol, TypeVar

from migrator.analyse.trace import Definition, Event, Execution, Problem, Read, Refusal, Trace
from migrator.analyse.values import (
    FOREVER,
    Choice,
    Class,
    Function,
    Holder,
    Instance,
    Map,
    Method,
    Node,
    Partial,
    Scope,
    Seq,
    Special,
    Value,
)
from migrator.findings import Code
from migrator.plan.flow.liveness import live_nodes
from migrator.plan.flow.slots import Kind, Slot, Slots
from migrator.plan.flow.units import Unit, Units

_COMPOSITE = (Seq, Map, Instance, Choice, Partial, Method, Special)


class HasTime(Protocol):
    time: int


Timed = TypeVar("Timed", bound=HasTime)


def refuse(where: Event | Definition | Execution | Node, message: str, code: Code = Code.STRUCTURE) -> NoReturn:
    if isinstance(where, Node):
        raise Refusal(Problem(where.execution.frame.file, where.site, code, message, where.execution))
    raise Refusal(
        Problem(where.file, where.node, code, message, where if isinstance(where, Execution) else where.execution)
    )


class Facts:
    def __init__(self, trace: Trace, split: Collection[ast.AST]) -> None:
        self.trace = trace
        self.live = live_nodes(trace)
        self.units = units = Units(trace, self.live, split)
        self.slots = Slots(trace)
        self.nodes = units.index(trace.nodes)
        self.specials = units.index(trace.specials)
        self.definitions = units.index(trace.definitions)
        self.mutations = units.index(trace.mutations)
        self.host_effects = units.index(trace.host_effects)
        self.inspections = units.index(trace.inspections)
        self.api_calls = units.index(trace.api_calls)
        self.uses = units.index(trace.uses)
        self.reads = units.index(trace.reads)
        self.rebindings: dict[tuple[object, str], list[Definition]] = defaultdict(list)
        for definition in trace.definitions:
            self.rebindings[definition.owner, definition.name].append(definition)
        self._assign_roles()
        self._assign_kinds()

    def outermost(self, execution: Execution | None) -> Execution | None:
        return self.units.outermost.get(execution) if execution else None

    @cached_property
    def executions(self) -> dict[ast.AST, list[Execution]]:
        found = defaultdict(list)
        for execution in self.trace.executions:
            found[execution.node].append(execution)
        return found

    def between(self, events: list[Timed], execution: Execution) -> list[Timed]:
        """The events, which are in order of time, that happen during `execution`."""
        first, last = (
            bisect_left(events, time, key=lambda event: event.time) for time in (execution.start, execution.end)
        )
        return events[first:last]

    def bindings_of(self, read: Read) -> list[Definition]:
        """All that may ever set what the read gives. An instance's own attribute hides its class's."""
        if isinstance(read.owner, Class):
            return [
                one
                for one in self.trace.definitions
                if one.name == read.name and isinstance(one.owner, Class | Instance)
            ]
        return self.rebindings[read.owner, read.name]

    def outer_reads(self, execution: Execution) -> list[Read]:
        """What a unit reads that was bound before it began."""
        return [read for read in self.reads[execution] if any(one.time < execution.start for one in read.definitions)]

    def contents(self, value: Value, time: int = FOREVER) -> Iterator[Value]:
        """`value` and all that it has held until `time`. The attributes of host objects are read one by one."""
        pending, seen = [value], {id(value)}
        while pending:
            value = pending.pop()
            yield value
            if not isinstance(value, _COMPOSITE):
                continue
            if isinstance(value, Instance) and not self.units.in_step(value.creator):
                continue
            if isinstance(value, Holder):
                inner = [held for since, held in value.history if since <= time]
            elif isinstance(value, Choice):
                inner = value.options
            elif isinstance(value, Special):
                inner = value.held
            else:
                inner = (
                    [value.owner]
                    if isinstance(value, Method)
                    else [value.callee, *value.args, *value.keywords.values()]
                )
            for held in inner:
                if id(held) not in seen:
                    seen.add(id(held))
                    pending.append(held)

    def is_traced(self, value: Value) -> bool:
        """Whether this very object exists only while a step runs."""
        if isinstance(value, Node):
            return value.kind in ("tensor", "effect") and (value in self.live or self.units.in_step(value.execution))
        if isinstance(value, Function):
            return self.units.in_step(value.execution)
        if isinstance(value, Special | Instance):
            maker = value.execution if isinstance(value, Special) else value.creator
            return self.units.in_step(maker) and self._wraps_input(value)
        return False

    def _wraps_input(self, value: Special | Instance) -> bool:
        held = value.held if isinstance(value, Special) else [item for _, item in value.history]
        inner = (one for item in held if not isinstance(item, Instance) for one in self.contents(item))
        return any(isinstance(one, Node) and one.kind == "input" for one in inner)

    def holds_traced(self, value: Value, time: int = FOREVER) -> bool:
        if not isinstance(value, _COMPOSITE):
            return self.is_traced(value)
        return any(self.is_traced(one) for one in self.contents(value, time))

    def held_nodes(self, value: Value, kind: str, time: int = FOREVER) -> list[Node]:
        held = self.contents(value, time) if isinstance(value, _COMPOSITE) else (value,)
        return [one for one in held if isinstance(one, Node) and one.kind == kind]

    def is_lexical(self, item: Definition | Event) -> bool:
        unit = self.units.of(item.execution)
        return unit is not None and unit.spans(item.node, item.file)

    # Roles

    def _assign_roles(self) -> None:
        hosts = [unit for unit in self.units.by_node.values() if unit.role == "host"]
        for unit in hosts:
            if any(self._makes_live(execution) for execution in unit.executions):
                unit.role = "compute"
        changed = True
        while changed:
            promoted = [unit for unit in hosts if unit.role == "host" and self._passes_traced(unit)]
            promoted += self._needed_in_steps()
            promoted = promoted or [unit for unit in hosts if unit.role == "host" and self._only_serves_steps(unit)]
            changed = any(unit.role == "host" for unit in promoted)
            for unit in promoted:
                unit.role = "compute" if unit.role == "host" else unit.role

    def _makes_live(self, execution: Execution) -> bool:
        if any(node in self.live for node in self.nodes[execution]):
            return True
        if any(
            special.kind in ("dataset", "optimizer", "cell") and self._wraps_input(special)
            for special in self.specials[execution]
        ):
            return True
        return any(  # An object that keeps an input must get its tensor instead.
            isinstance(one.owner, Instance)
            and one.owner not in self.units.models
            and execution.covers(one.owner.creator.start if one.owner.creator else 0)
            and one.owner.cls.node is not None
            and self.held_nodes(one.value, "input", one.time)
            for one in self.definitions[execution]
        )

    def _passes_traced(self, unit: Unit) -> bool:
        """Whether it stores a step's value somewhere that outlasts it."""
        for execution in unit.executions:
            stored = [(one.value, one.time) for one in self.definitions[execution] if self._outlasts(one, execution)]
            stored += [(value, one.time) for one in self.mutations[execution] for value in one.added]
            if any(self.holds_traced(value, time) for value, time in stored):
                return not isinstance(unit.node, ast.FunctionDef | ast.ClassDef)
        return False

    def _outlasts(self, definition: Definition, execution: Execution) -> bool:
        reads = self.slots.of(definition).reads
        if isinstance(definition.owner, Scope) and definition.owner is not execution.frame.scope:
            return False
        if isinstance(execution.node, ast.Assign):
            return True
        return any(self.outermost(read.execution) is not execution for read in reads)

    def _needed_in_steps(self) -> list[Unit]:
        """Units that start a list, or a running total, that step code goes on with."""
        found: list[Unit | None] = []
        for mutation in self.trace.mutations:
            if self.units.in_step(mutation.execution) and not self.units.in_step(mutation.holder.creator):
                if any(self.holds_traced(value) or self.held_nodes(value, "input") for value in mutation.added):
                    if not mutation.frame.speculative or self.units.of(mutation.execution).role != "loose":  # type: ignore[union-attr]
                        found.append(self.units.of(mutation.holder.creator))
            elif self.units.in_step(mutation.holder.creator) and self.holds_traced(mutation.holder):
                found.append(self.units.of(mutation.execution))
        for slot in self.slots.all:
            if len(slot.definitions) > 1 and any(map(self._continues_in_step, slot.definitions)):
                met = {one for read in slot.reads if self.units.in_step(read.execution) for one in read.definitions}
                plain = [one for one in slot.definitions if one in met and self.is_lexical(one)]
                if any(
                    self.units.in_step(one.execution) and self.holds_traced(one.value) and not self.is_lexical(one)
                    for one in slot.definitions
                ):
                    found += [self.units.of(one.execution) for one in met]  # An object that remembers its last tensor.
                host_reads = any(not self.units.in_step(read.execution) for read in slot.reads)
                stays = any(self.units.in_step(one.execution) and not self.is_lexical(one) for one in slot.definitions)
                found += [
                    self.units.of(one.execution)
                    for one in plain
                    if stays or not self.held_nodes(one.value, "input") or not host_reads
                ]
        return [
            unit
            for unit in found
            if unit and unit.role == "host" and not isinstance(unit.node, ast.FunctionDef | ast.ClassDef)
        ]

    def _continues_in_step(self, definition: Definition) -> bool:
        unit = self.units.of(definition.execution)
        if unit is None or unit.role != "compute" or not self._is_shared(definition):
            return False
        return (
            self.holds_traced(definition.value)
            or unit.spans(definition.node, definition.file)
            and isinstance(definition.owner, Scope)
        )

    def _is_step_definition(self, definition: Definition) -> bool:
        unit = self.units.of(definition.execution)
        return unit is not None and unit.role == "compute" and unit.spans(definition.node, definition.file)

    def _only_serves_steps(self, unit: Unit, asking: tuple[Unit, ...] = ()) -> bool:
        """Whether it derives a plain value, such as a size, from a step's tensor, for other step code alone."""
        if not isinstance(unit.node, ast.Assign) or any(
            self.host_effects[e] or self.specials[e] or self.nodes[e] for e in unit.executions
        ):
            return False
        reads = [read for execution in unit.executions for read in self.outer_reads(execution)]
        if not asking and not any(
            self._is_step_definition(one) and self.holds_traced(one.value) for read in reads for one in read.definitions
        ):
            if not any(
                self._is_step_definition(one) and self._is_plain_local(one)
                for read in reads
                for one in read.definitions
            ):
                return False
        slots = {
            self.slots.of(one)
            for execution in unit.executions
            for one in self.definitions[execution]
            if self.is_lexical(one)
        }
        readers = {self.units.of(read.execution) for slot in slots for read in slot.reads} - {unit, *asking}
        if any(slot.is_attribute for slot in slots) or any(
            use.how == "key" for e in unit.executions for use in self.inspections[e]
        ):
            return False
        return all(
            one and (one.role == "compute" or one.role == "host" and self._only_serves_steps(one, (*asking, unit)))
            for one in readers
        )

    def _is_plain_local(self, definition: Definition) -> bool:
        slot = self.slots.of(definition)
        return not slot.is_attribute and not any(
            isinstance(one, Node | Special | Instance) for one in self.contents(definition.value)
        )

    # Kinds

    def _assign_kinds(self) -> None:
        for slot in self.slots.all:
            in_steps = [one for one in slot.definitions if self.units.in_step(one.execution) and self._is_shared(one)]
            if in_steps:
                slot.kind = self._kind_of(slot, in_steps)

    def _is_shared(self, definition: Definition) -> bool:
        """Whether it binds a name of open code, or of an object that is older than its unit."""
        outer, owner = self.outermost(definition.execution), definition.owner
        assert outer
        if isinstance(owner, Scope):
            return (
                owner.creator is None
                and owner.outer is None
                or owner.creator is not None
                and owner.frame is not None
                and owner.frame.start < outer.start
            )
        return owner.creator is None or self.outermost(owner.creator) is None or not self.units.in_step(owner.creator)

    def _kind_of(self, slot: Slot, in_steps: list[Definition]) -> Kind:
        real = [one for one in in_steps if self.units.of(one.execution).role != "loose"]  # type: ignore[union-attr]
        if not real or not all(self.is_lexical(one) for one in real):
            return "kept"
        if slot.is_attribute and any(one.owner not in self.units.models for one in real):
            return "kept"
        if any(self.holds_traced(one.value) or self.held_nodes(one.value, "input") for one in real):
            return "local"
        if slot.is_attribute:
            return "kept"
        makers = {self.units.of(one.execution) for one in real}
        readers = {self.units.of(read.execution) for read in slot.reads} - makers
        is_state = any(
            isinstance(held, Node | Special | Instance) and getattr(held, "kind", "") not in ("shape", "dimension")
            for one in real
            for held in self.contents(one.value)
        )
        if readers and is_state or not all(one and one.role == "compute" for one in readers):
            return "owned"
        return "local"
