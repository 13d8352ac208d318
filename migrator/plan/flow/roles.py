"""Decides which units are part of steps: those that make live nodes, and then those that these cannot do without."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.trace import Definition, Execution, Mutation
from migrator.analyse.values import Instance, Node, Scope, Special
from migrator.plan.flow.index import TraceIndex
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit

_HOST_OBJECTS = ("action", "config", "seed")  # Any other object that is made from an input needs its tensor.


def assign_roles(index: TraceIndex) -> None:
    hosts = [unit for unit in index.units.by_node.values() if unit.role == "host"]
    for unit in hosts:
        if any(_makes_live(execution, index) for execution in unit.executions):
            unit.role = "compute"
    while promoted := _next_promotions(hosts, index):
        for unit in promoted:
            unit.role = "compute"


def _next_promotions(units: list[Unit], index: TraceIndex) -> list[Unit]:
    hosts = [unit for unit in units if unit.role == "host"]
    required = [unit for unit in hosts if _can_move(unit) and _passes_traced(unit, index)]
    required += _needed_in_steps(index)
    return required or [unit for unit in hosts if _only_serves_steps(unit, index)]


def _can_move(unit: Unit) -> bool:
    return not isinstance(unit.node, ast.FunctionDef | ast.ClassDef)


def _makes_live(execution: Execution, index: TraceIndex) -> bool:
    if not index.live.isdisjoint(index.nodes[execution]):
        return True
    if any(special.kind not in _HOST_OBJECTS and index.wraps_input(special) for special in index.specials[execution]):
        return True
    return any(_keeps_input_in_new_object(definition, execution, index) for definition in index.definitions[execution])


def _keeps_input_in_new_object(definition: Definition, execution: Execution, index: TraceIndex) -> bool:
    """An object that keeps an input for graph code must get its tensor instead. One that only keys feeds need not."""
    owner = definition.owner
    if not isinstance(owner, Instance) or owner in index.units.models or owner.cls.node is None:
        return False
    is_new = execution.covers(owner.creator.start if owner.creator else 0)
    if not is_new or not index.holds_input(definition.value, definition.time):
        return False
    readers = {index.outermost(read.execution) for read in index.slots.of(definition).reads}
    return any(reader and not index.live.isdisjoint(index.nodes[reader]) for reader in readers)


def _passes_traced(unit: Unit, index: TraceIndex) -> bool:
    """Whether it stores a step's value somewhere that outlasts it."""
    for execution in unit.executions:
        for definition in index.definitions[execution]:
            if index.holds_traced(definition.value, definition.time) and _outlasts(definition, execution, index):
                return True
        for mutation in index.mutations[execution]:
            if any(index.holds_traced(value, mutation.time) for value in mutation.added):
                return True
    return False


def _outlasts(definition: Definition, execution: Execution, index: TraceIndex) -> bool:
    if isinstance(definition.owner, Scope) and definition.owner is not execution.frame.scope:
        return False
    if isinstance(execution.node, ast.Assign):
        return True
    return any(index.outermost(read.execution) is not execution for read in index.slots.of(definition).reads)


def _needed_in_steps(index: TraceIndex) -> list[Unit]:
    """Host units that start a list, or a running total, that step code goes on with."""
    executions = [_drawn_in_by(mutation, index) for mutation in index.trace.mutations]
    for slot in index.slots.all:
        if len(slot.definitions) > 1 and any(_continues_in_step(one, index) for one in slot.definitions):
            executions += [definition.execution for definition in _starting_values(slot, index)]
    return [unit for unit in map(index.units.of, executions) if unit and unit.role == "host" and _can_move(unit)]


def _drawn_in_by(mutation: Mutation, index: TraceIndex) -> Execution | None:
    """A container of tensors is made and changed in steps alone, so either of the two draws in the other."""
    units, creator = index.units, mutation.holder.creator
    if units.in_step(creator):
        return mutation.execution if index.holds_traced(mutation.holder) else None
    if not units.in_step(mutation.execution):
        return None
    if mutation.frame.speculative and units.role_of(mutation.execution) == "loose":
        return None
    return creator if any(map(index.holds_traced_or_input, mutation.added)) else None


def _continues_in_step(definition: Definition, index: TraceIndex) -> bool:
    if index.units.role_of(definition.execution) != "compute" or not index.is_shared(definition):
        return False
    if isinstance(definition.owner, Scope) and index.is_lexical(definition):
        return True
    return index.holds_traced(definition.value)


def _starting_values(slot: Slot, index: TraceIndex) -> Iterator[Definition]:
    """The definitions that step code reads, and that must therefore be part of the step."""
    in_step = index.units.in_step
    met = {definition for read in slot.reads if in_step(read.execution) for definition in read.definitions}
    set_in_calls = [one for one in slot.definitions if in_step(one.execution) and not index.is_lexical(one)]
    if any(index.holds_traced(definition.value) for definition in set_in_calls):
        yield from met  # An object that remembers its last tensor.
        return
    keeps_inputs = not set_in_calls and not all(in_step(read.execution) for read in slot.reads)
    for definition in slot.definitions:
        if definition not in met or not index.is_lexical(definition):
            continue
        if not keeps_inputs or not index.holds_input(definition.value):
            yield definition


def _only_serves_steps(unit: Unit, index: TraceIndex, asking: tuple[Unit, ...] = ()) -> bool:
    """Whether it derives a plain value, such as a size, from a step's tensor, for other step code alone."""
    if not isinstance(unit.node, ast.Assign) or not all(_is_pure(execution, index) for execution in unit.executions):
        return False
    if not asking and not _reads_from_steps(unit, index):
        return False
    definitions = [definition for execution in unit.executions for definition in index.definitions[execution]]
    slots = {index.slots.of(definition) for definition in definitions if index.is_lexical(definition)}
    if any(slot.is_attribute for slot in slots):
        return False

    def is_for_steps(reader: Unit | None) -> bool:
        if reader and reader.role == "host":
            return _only_serves_steps(reader, index, (*asking, unit))
        return reader is not None and reader.role == "compute"

    readers = {index.units.of(read.execution) for slot in slots for read in slot.reads}
    return all(map(is_for_steps, readers - {unit, *asking}))


def _is_pure(execution: Execution, index: TraceIndex) -> bool:
    """Whether it has no effect, makes nothing of TensorFlow's, and uses no tensor as a key."""
    if index.host_effects[execution] or index.specials[execution] or index.nodes[execution]:
        return False
    return not any(use.how == "key" for use in index.inspections[execution])


def _reads_from_steps(unit: Unit, index: TraceIndex) -> bool:
    reads = [read for execution in unit.executions for read in index.outer_reads(execution)]
    return any(_is_step_value(definition, index) for read in reads for definition in read.definitions)


def _is_step_value(definition: Definition, index: TraceIndex) -> bool:
    """Whether step code itself binds the name, to a tensor or to a plain local value."""
    if index.units.role_of(definition.execution) != "compute" or not index.is_lexical(definition):
        return False
    if index.holds_traced(definition.value):
        return True
    if index.slots.of(definition).is_attribute:
        return False
    return not any(isinstance(held, Node | Special | Instance) for held in index.contents(definition.value))
