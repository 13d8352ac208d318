"""Finds what graph code changes in Python objects that outlive it, and the plain Python calls that do so."""

from __future__ import annotations

import ast
from bisect import bisect_left

from migrator.analyse.trace import Definition, Event, Execution, Frame, Mutation, Read
from migrator.analyse.values import Holder, Host, Instance, Node, Special, Value, options
from migrator.dataflow.dependencies import frames_between
from migrator.dataflow.facts import Facts
from migrator.dataflow.symbols import LASTING


class HostChanges:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._graph_times = sorted(
            [node.time for node in facts.trace.nodes] + [special.time for special in facts.trace.specials]
        )

    def outer_hosts(self, execution: Execution) -> set[Host]:
        """The unknown objects that a unit reads from outside."""
        values = (value for read in self.facts.outer_reads(execution) for value in options(read.value))
        return {value.root for value in values if isinstance(value, Host)}

    def to_arrays(self, execution: Execution, hosts: set[Host]) -> list[Event]:
        """The statements in a unit that change, in place, a NumPy array among `hosts`."""
        changes = (change for host in hosts if host.origin.startswith("numpy.") for change in host.changes)
        return [
            Event(change.node, change.file, change, change.frame, change.start)
            for change in changes
            if execution.covers(change.start)
        ]

    def lasting(self, execution: Execution, hosts: set[Host]) -> list[Event]:
        """The changes in a unit that a second trace would find, and must not make again."""
        facts = self.facts
        return [
            *(found for found in facts.inspections[execution] if found.how == "change" and found.value in hosts),
            *(change for change in facts.mutations[execution] if self._outlives(change.holder, execution)),
            *(_as_event(made) for made in facts.definitions[execution] if self._sets_state(made, execution)),
        ]

    def is_own_count(self, read: Read, execution: Execution) -> bool:
        """Whether it reads host state that this unit has just set, which a later trace will not set again."""
        if not self.is_host_state(read):
            return False
        own = (definition for definition in read.definitions if execution.covers(definition.time))
        return any(
            isinstance(made.execution.node, ast.AugAssign)
            or self.call_around(_as_event(made))
            or self._sets_state(made, execution)
            for made in own
        )

    def is_set_again(self, definition: Definition) -> bool:
        """Whether a unit's own text sets host state, and a trace that repeats it would undo a value that is read."""
        facts = self.facts
        if not self.is_host_state(definition) or not facts.is_lexical(definition):
            return False
        bindings = facts.rebindings[definition.owner, definition.name]
        if facts.held_nodes(definition.value, "variable") or any(facts.holds_traced(one.value) for one in bindings):
            return False  # Then each trace binds it anew for its own statements.
        unit = facts.outermost(definition.execution)
        later = (one for one in bindings if one.time > definition.time and facts.outermost(one.execution) is not unit)
        return any(
            one.node is not definition.node and one.value is not definition.value and self._is_read(one)
            for one in later
        )

    def sets_local_of_caller(self, definition: Definition) -> bool:
        """Whether a helper binds, through `global` or `nonlocal`, a name that becomes a local of a method."""
        facts, symbol = self.facts, self.facts.symbols.of(definition)
        if symbol.kind != "kept" or symbol.is_attribute or facts.is_lexical(definition):
            return False
        return any(facts.is_lexical(one) and facts.units.in_step(one.execution) for one in symbol.definitions)

    def replaces_later_state(self, definition: Definition) -> bool:
        """Whether a trace would put its variables or its saver back into a name where other code seeks later ones."""
        facts = self.facts
        if not self.is_host_state(definition) or not (state := self._state_in(definition.value)):
            return False
        unit = facts.outermost(definition.execution)
        is_kept = facts.symbols.of(definition).kind == "kept"  # Then it shares its name with every other binding.
        namesakes = facts.rebindings[definition.owner, definition.name] if is_kept else [definition]
        return any(
            made.time > definition.time
            and facts.outermost(made.execution) not in (unit, facts.outermost(read.execution) or unit)
            and self._state_in(made.value) != state
            for symbol in set(map(facts.symbols.of, namesakes))
            for read in symbol.reads
            if read.owner is definition.owner
            for made in read.definitions
        )

    def replaces_later_item(self, change: Event) -> bool:
        """The same, for an item under a key that is written out."""
        if not isinstance(change, Mutation) or not isinstance(getattr(change.node, "slice", None), ast.Constant):
            return False
        later = (one for one in change.holder.mutations if one.node is change.node and one.time > change.time)
        return any(self._state_in(*one.added) != self._state_in(*change.added) for one in later)

    def _state_in(self, *values: Value) -> set[object]:
        """Two calls of `get_variable` may give the same variable, so those go by what is known of their names."""
        held = [one for value in values for part in options(value) for one in self.facts.contents(part)]
        variables = (one for one in held if isinstance(one, Node) and one.kind == "variable")
        savers = (one for one in held if isinstance(one, Special) and one.kind == "saver")
        return {*savers, *(one if one.op == "tf.Variable" else one.name for one in variables)}

    def _is_read(self, definition: Definition) -> bool:
        return any(definition in read.definitions for read in self.facts.symbols.of(definition).reads)

    def is_host_state(self, mention: Read | Definition) -> bool:
        return self.facts.symbols.of(mention).kind in LASTING and not self.facts.holds_traced(mention.value)

    def changes_own_object(self, statement: Execution) -> bool:
        """Whether the statement changes an object that its unit made earlier."""
        facts = self.facts
        unit = facts.outermost(statement)
        if unit is None:
            return False
        creators = (change.holder.creator for change in facts.between(facts.trace.mutations, statement))
        births = [creator.start for creator in creators if creator]
        for found in facts.between(facts.trace.inspections, statement):
            if isinstance(found.value, Host) and found.how == "change":
                births.append(found.value.born)
        return any(unit.start <= born < statement.start for born in births)

    def changes_remade_object(self, statement: Execution, unit: Execution) -> bool:
        """Whether it changes an object that an earlier statement makes anew in each trace."""
        holders = (change.holder for change in self.facts.between(self.facts.trace.mutations, statement))
        earlier = (one for one in holders if one.creator and one.creator.start < statement.start)
        return any(not self._outlives(holder, unit) for holder in earlier)

    def call_around(self, event: Event) -> Frame | None:
        """The outermost call around `event` that has nothing to do with the graph."""
        outer = self.facts.outermost(event.execution)
        assert outer
        return next((frame for frame in frames_between(outer, event.frame) if self._is_host_call(frame, outer)), None)

    def _is_host_call(self, frame: Frame, unit: Execution) -> bool:
        facts = self.facts
        if not frame.direct or not isinstance(frame.call, ast.Call):
            return False
        if bisect_left(self._graph_times, frame.start) != bisect_left(self._graph_times, frame.end):
            return False
        if frame.instance is not None and facts.units.in_step(frame.instance.creator):
            return False
        if any(isinstance(held, Node | Instance) for result in frame.results for held in facts.contents(result)):
            return False
        # An object that each trace makes anew needs the call each time.
        creators = (
            change.holder.creator for change in facts.mutations[unit] if frame.start <= change.time <= frame.end
        )
        return not any(creator and creator.start < frame.start and facts.units.in_step(creator) for creator in creators)

    def _outlives(self, holder: Holder, execution: Execution) -> bool:
        if not self.facts.units.in_step(holder.creator):
            return True
        return not self.facts.holds_traced(holder) and self._is_kept(holder, execution)

    def _is_kept(self, holder: Holder, execution: Execution) -> bool:
        """Whether an earlier unit made it and keeps it between traces."""
        maker = self.facts.outermost(holder.creator)
        if maker is None or maker is execution:
            return False
        names = (definition for definition in self.facts.definitions[maker] if definition.value is holder)
        return any(self.facts.symbols.of(definition).kind != "local" for definition in names)

    def _sets_state(self, definition: Definition, execution: Execution) -> bool:
        """Whether repeating the binding would advance a count again, or undo a later binding."""
        facts = self.facts
        if not self.is_host_state(definition):
            return False
        if isinstance(definition.execution.node, ast.AugAssign) and any(
            read.name == definition.name and read.owner is definition.owner for read in facts.outer_reads(execution)
        ):
            return True
        bindings = facts.rebindings[definition.owner, definition.name]
        if not any(other.time > execution.end and other.value is not definition.value for other in bindings):
            return False
        return not facts.is_lexical(definition) and not facts.held_nodes(definition.value, "variable")


def _as_event(definition: Definition) -> Event:
    return Event(definition.node, definition.file, definition.execution, definition.execution.frame, definition.time)
