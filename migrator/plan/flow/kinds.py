"""Gives each slot that step code sets its kind: local to the steps, owned by the model, or kept as it is."""

from __future__ import annotations

from migrator.analyse.trace import Definition
from migrator.analyse.values import Instance, Node, Special, Value
from migrator.plan.flow.index import TraceIndex
from migrator.plan.flow.slots import Kind, Slot


def assign_kinds(index: TraceIndex) -> None:
    for slot in index.slots.all:
        in_steps = [one for one in slot.definitions if index.units.in_step(one.execution) and index.is_shared(one)]
        if in_steps:
            slot.kind = _kind_of(slot, in_steps, index)


def _kind_of(slot: Slot, in_steps: list[Definition], index: TraceIndex) -> Kind:
    units = index.units
    reached = [definition for definition in in_steps if units.role_of(definition.execution) != "loose"]
    if not reached or not all(map(index.is_lexical, reached)):
        return "kept"
    if slot.is_attribute and any(definition.owner not in units.models for definition in reached):
        return "kept"
    if any(index.holds_traced_or_input(definition.value) for definition in reached):
        return "local"
    if slot.is_attribute:
        return "kept"
    makers = {units.of(definition.execution) for definition in reached}
    readers = {units.of(read.execution) for read in slot.reads} - makers
    if not all(reader and reader.role == "compute" for reader in readers):
        return "owned"
    if readers and any(_is_state(held) for definition in reached for held in index.contents(definition.value)):
        return "owned"
    return "local"


def _is_state(value: Value) -> bool:
    if isinstance(value, Special):
        return value.kind not in ("shape", "dimension")
    return isinstance(value, Node | Instance)
