"""The trace, indexed by unit, and what its values hold. Some answers depend on the roles that units have so far."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from operator import attrgetter
from typing import Protocol, TypeVar

from migrator.analyse.trace import Definition, Event, Execution, Frame, Read, Trace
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
from migrator.plan.flow.liveness import live_nodes
from migrator.plan.flow.slots import Slots
from migrator.plan.flow.units import Units

_time_of = attrgetter("time")
_COMPOSITE = (Seq, Map, Instance, Choice, Partial, Method, Special)


class HasTime(Protocol):
    time: int


Timed = TypeVar("Timed", bound=HasTime)


class TraceIndex:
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

    def outermost(self, execution: Execution | None) -> Execution | None:
        return self.units.outermost.get(execution) if execution else None

    @cached_property
    def executions(self) -> dict[ast.AST, list[Execution]]:
        found = defaultdict(list)
        for execution in self.trace.executions:
            found[execution.node].append(execution)
        return found

    @cached_property
    def reads_at(self) -> dict[ast.AST, list[Read]]:
        found = defaultdict(list)
        for read in self.trace.reads:
            found[read.node].append(read)
        return found

    @cached_property
    def _attribute_definitions(self) -> dict[str, list[Definition]]:
        found = defaultdict(list)
        for definition in self.trace.definitions:
            if isinstance(definition.owner, Class | Instance):
                found[definition.name].append(definition)
        return found

    def between(self, events: list[Timed], execution: Execution | Frame) -> list[Timed]:
        """The events, which are in order of time, that happen during `execution`."""
        first = bisect_left(events, execution.start, key=_time_of)
        return events[first : bisect_left(events, execution.end, key=_time_of)]

    def bindings_of(self, read: Read) -> list[Definition]:
        """All that may ever set what the read gives. An instance's own attribute hides its class's."""
        if isinstance(read.owner, Class):
            return self._attribute_definitions[read.name]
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
            for held in _held_by(value, time):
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
            return self.units.in_step(maker) and self.wraps_input(value)
        return False

    def wraps_input(self, value: Special | Instance) -> bool:
        held = value.held if isinstance(value, Special) else [item for _, item in value.history]
        return any(self.holds_input(item) for item in held if not isinstance(item, Instance))

    def holds_traced(self, value: Value, time: int = FOREVER) -> bool:
        if not isinstance(value, _COMPOSITE):
            return self.is_traced(value)
        return any(self.is_traced(one) for one in self.contents(value, time))

    def held_nodes(self, value: Value, kind: str, time: int = FOREVER) -> list[Node]:
        held = self.contents(value, time) if isinstance(value, _COMPOSITE) else (value,)
        return [one for one in held if isinstance(one, Node) and one.kind == kind]

    def holds_input(self, value: Value, time: int = FOREVER) -> bool:
        return bool(self.held_nodes(value, "input", time))

    def holds_traced_or_input(self, value: Value) -> bool:
        return self.holds_traced(value) or self.holds_input(value)

    def is_lexical(self, item: Definition | Event) -> bool:
        """Whether it lies in its unit's own text, and not in a function that the unit calls."""
        unit = self.units.of(item.execution)
        return unit is not None and unit.spans(item.node, item.file)

    def is_shared(self, definition: Definition) -> bool:
        """Whether it binds a name of open code, or of an object that is older than its unit."""
        outer, owner = self.outermost(definition.execution), definition.owner
        assert outer
        if not isinstance(owner, Scope):
            return not self.units.in_step(owner.creator)
        if owner.creator is None:
            return owner.outer is None
        return owner.frame is not None and owner.frame.start < outer.start


def _held_by(value: Holder | Choice | Special | Method | Partial, time: int) -> list[Value]:
    if isinstance(value, Holder):
        return [held for since, held in value.history if since <= time]
    if isinstance(value, Choice):
        return value.options
    if isinstance(value, Special):
        return value.held
    if isinstance(value, Method):
        return [value.owner]
    return [value.callee, *value.args, *value.keywords.values()]
