"""The trace, indexed by unit and by place in the source, with what its values hold."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Set
from functools import cache, cached_property
from operator import attrgetter
from typing import Protocol, TypeVar

from migrator.analyse.trace import Definition, Event, Execution, Frame, Read, Run, Trace, Use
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
    is_none,
    nodes_in,
)
from migrator.dataflow.lists import grouped, paired
from migrator.dataflow.symbols import Symbol, Symbols
from migrator.dataflow.units import Unit, Units

_time_of = attrgetter("time")
_COMPOSITE = frozenset([Seq, Map, Instance, Choice, Partial, Method, Special])  # None has a subclass.


class HasTime(Protocol):
    time: int


Timed = TypeVar("Timed", bound=HasTime)


class Facts:
    def __init__(self, trace: Trace, live: Set[Node], units: Units) -> None:
        self.trace, self.live, self.units = trace, live, units
        self.symbols = Symbols(trace)
        # What happens during each execution of a unit.
        self.nodes = units.index(trace.nodes)
        self.specials = units.index(trace.specials)
        self.mutations = units.index(trace.mutations)
        self.host_effects = units.index(trace.host_effects)
        self.inspections = units.index(trace.inspections)
        self.api_calls = units.index(trace.api_calls)
        self.outer_reads = cache(self._outer_reads)

    # The same for the longest lists, which the general form does without.

    @cached_property
    def definitions(self) -> dict[Execution, list[Definition]]:
        return self.units.index(self.trace.definitions)

    @cached_property
    def uses(self) -> dict[Execution, list[Use]]:
        return self.units.index(self.trace.uses)

    @cached_property
    def reads(self) -> dict[Execution, list[Read]]:
        return self.units.index(self.trace.reads)

    @cached_property
    def distinct_runs(self) -> list[Run]:
        """The first of those that one call makes with the same fetches and feeds, as it does in a loop."""
        alike = grouped(self.trace.runs, lambda run: (run.node, tuple(run.nodes), tuple(run.fed)))
        return [runs[0] for runs in alike.values()]

    @cached_property
    def rebindings(self) -> dict[tuple[object, str], list[Definition]]:
        return grouped(self.trace.definitions, attrgetter("owner", "name"))

    @cached_property
    def executions(self) -> dict[ast.AST, list[Execution]]:
        return grouped(self.trace.executions, attrgetter("node"))

    @cached_property
    def nodes_at(self) -> dict[ast.AST, list[Node]]:
        return grouped(self.trace.nodes, attrgetter("site"))

    @cached_property
    def reads_at(self) -> dict[ast.AST, list[Read]]:
        return grouped(self.trace.reads, attrgetter("node"))

    @cached_property
    def bound_at(self) -> set[ast.AST]:
        return {made.node for made in self.trace.definitions}

    @cached_property
    def uses_at(self) -> dict[ast.AST | None, list[Use]]:
        return grouped(self.trace.uses, attrgetter("node"))

    @cached_property
    def uses_and_targets(self) -> list[Use]:
        """The uses, and what each `+=` found in its target, in order of time."""
        augmented = (found for found in self.trace.inspections if found.how == "augment")
        return sorted([*self.trace.uses, *augmented], key=_time_of)

    @cached_property
    def alternatives(self) -> set[frozenset[Node]]:
        """For each expression that gives one of several nodes, or None, those nodes."""
        choices = {use.value for use in self.uses_and_targets if isinstance(use.value, Choice)}
        plain = (one.options for one in choices if all(isinstance(part, Node) or is_none(part) for part in one.options))
        return {nodes for parts in plain if len(nodes := frozenset(nodes_in(*parts))) > 1}

    @cached_property
    def runs_at(self) -> dict[ast.AST, list[Run]]:
        return grouped(self.trace.runs, attrgetter("node"))

    @cached_property
    def calls_of(self) -> dict[ast.AST, list[Frame]]:
        """By function."""
        return grouped(self.trace.frames, attrgetter("node"))

    @cached_property
    def callees(self) -> dict[ast.AST | None, list[Frame]]:
        """By call."""
        return grouped(self.trace.frames, attrgetter("call"))

    @cached_property
    def names_of(self) -> dict[Value, list[Definition]]:
        """The names and attributes that were ever bound to each value."""
        return grouped(self.trace.definitions, attrgetter("value"))

    @cached_property
    def consumers(self) -> dict[Node, list[Node]]:
        return paired((tensor, node) for node in self.trace.nodes for tensor in node.inputs)

    @cached_property
    def _attribute_definitions(self) -> dict[str, list[Definition]]:
        attributes = (made for made in self.trace.definitions if isinstance(made.owner, Class | Instance))
        return grouped(attributes, attrgetter("name"))

    def outermost(self, execution: Execution | None) -> Execution | None:
        """The execution of the unit in which this one happens."""
        return self.units.outermost.get(execution) if execution else None

    def downstream(self, sources: Iterable[Node]) -> set[Node]:
        """The nodes, and all that are computed from them."""
        found, consumers = set(sources), self.consumers
        pending = list(found)
        for node in pending:
            for user in consumers.get(node, ()):
                if user not in found:
                    found.add(user)
                    pending.append(user)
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

    def _outer_reads(self, execution: Execution) -> list[Read]:
        """What a unit reads that was bound before it began."""
        found = []
        for read in self.reads[execution]:
            for made in read.definitions:
                if made.time < execution.start:
                    found.append(read)
                    break
        return found

    def nodes_of(self, unit: Unit) -> list[Node]:
        return [node for execution in unit.executions for node in self.nodes[execution]]

    def written(self, unit: Unit) -> dict[Symbol, list[Definition]]:
        """What the unit's own text binds."""
        made = (definition for execution in unit.executions for definition in self.definitions[execution])
        return dict(grouped((one for one in made if unit.spans(one.node, one.file)), self.symbols.of))

    def is_builtin(self, name: str) -> bool:
        """Whether the program nowhere binds this name to something else."""
        return name not in self._plain_names

    @cached_property
    def _plain_names(self) -> set[str]:
        return {made.name for made in self.trace.definitions if isinstance(made.owner, Scope)}

    def contents(self, value: Value, time: int = FOREVER) -> Iterator[Value]:
        """`value` and all that it has held until `time`. The attributes of host objects are read one by one."""
        pending, seen = [value], {value}
        while pending:
            value = pending.pop()
            yield value
            if type(value) not in _COMPOSITE or (type(value) is Instance and not self.units.in_step(value.creator)):
                continue
            for held in _held_by(value, time):
                if held not in seen:
                    seen.add(held)
                    pending.append(held)

    def is_traced(self, value: Value) -> bool:
        """Whether this very object exists only while a step runs."""
        if type(value) is Node:
            return value.kind in ("tensor", "effect") and (value in self.live or self.units.in_step(value.execution))
        if type(value) is Function:
            return self.units.in_step(value.execution)
        if type(value) is Special or type(value) is Instance:
            maker = value.execution if isinstance(value, Special) else value.creator
            return self.units.in_step(maker) and self.wraps_input(value)
        return False

    def wraps_input(self, value: Special | Instance) -> bool:
        held = value.held if isinstance(value, Special) else [item for _, item in value.history]
        return any(self.holds_input(item) for item in held if not isinstance(item, Instance))

    def holds_traced(self, value: Value, time: int = FOREVER) -> bool:
        if type(value) not in _COMPOSITE:
            return self.is_traced(value)
        return any(map(self.is_traced, self.contents(value, time)))

    def held_nodes(self, value: Value, kind: str, time: int = FOREVER) -> list[Node]:
        held = self.contents(value, time) if type(value) in _COMPOSITE else (value,)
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


def _held_by(value: Value, time: int) -> list[Value]:
    if isinstance(value, Holder):
        return [held for since, held in value.history if since <= time]
    if isinstance(value, Choice):
        return value.options
    if isinstance(value, Special):
        return value.held
    if isinstance(value, Method):
        return [value.owner]
    return [value.callee, *value.args, *value.keywords.values()] if isinstance(value, Partial) else []
