"""Decides which units are part of steps, and then what becomes of each symbol that those set."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Set

from migrator.analyse.trace import Definition, Execution, Mutation, Trace
from migrator.analyse.values import Instance, Node, Scope, Special, Value
from migrator.dataflow.facts import Facts
from migrator.dataflow.symbols import Kind, Symbol
from migrator.dataflow.units import Unit, Units

_HOST_OBJECTS = ("action", "config", "seed")  # Any other object that is made from an input needs its tensor.


def find_facts(trace: Trace, live: Set[Node], opened: Set[ast.AST]) -> Facts:
    """`opened` holds the statements and functions that must be cut into smaller units."""
    facts = Facts(trace, live, Units(trace, live, opened))
    _assign_roles(facts)
    for symbol in facts.symbols.all:
        in_steps = [one for one in symbol.definitions if facts.units.in_step(one.execution) and facts.is_shared(one)]
        if in_steps:
            symbol.kind = _kind_of(symbol, in_steps, facts)
    return facts


def _assign_roles(facts: Facts) -> None:
    """First the units that make live nodes, and then those that these cannot do without."""
    hosts = [unit for unit in facts.units.by_node.values() if unit.role == "host"]
    for unit in hosts:
        if any(_makes_live(execution, facts) for execution in unit.executions):
            unit.role = "compute"
    while promoted := _next_promotions(hosts, facts):
        for unit in promoted:
            unit.role = "compute"


def _next_promotions(units: list[Unit], facts: Facts) -> list[Unit]:
    hosts = [unit for unit in units if unit.role == "host"]
    required = [unit for unit in hosts if _can_move(unit) and _passes_traced(unit, facts)]
    required += _needed_in_steps(facts)
    return required or [unit for unit in hosts if _only_serves_steps(unit, facts)]


def _can_move(unit: Unit) -> bool:
    return not isinstance(unit.node, ast.FunctionDef | ast.ClassDef)


def _makes_live(execution: Execution, facts: Facts) -> bool:
    if not facts.live.isdisjoint(facts.nodes[execution]):
        return True
    if any(special.kind not in _HOST_OBJECTS and facts.wraps_input(special) for special in facts.specials[execution]):
        return True
    return any(_keeps_input_in_new_object(definition, execution, facts) for definition in facts.definitions[execution])


def _keeps_input_in_new_object(definition: Definition, execution: Execution, facts: Facts) -> bool:
    """An object that keeps an input for graph code must get its tensor instead. One that only keys feeds need not."""
    owner = definition.owner
    if not isinstance(owner, Instance) or owner in facts.units.models or owner.cls.node is None:
        return False
    is_new = execution.covers(owner.creator.start if owner.creator else 0)
    if not is_new or not facts.holds_input(definition.value, definition.time):
        return False
    readers = {facts.outermost(read.execution) for read in facts.symbols.of(definition).reads}
    return any(reader and not facts.live.isdisjoint(facts.nodes[reader]) for reader in readers)


def _passes_traced(unit: Unit, facts: Facts) -> bool:
    """Whether it stores a step's value somewhere that outlasts it."""
    for execution in unit.executions:
        for definition in facts.definitions[execution]:
            if facts.holds_traced(definition.value, definition.time) and _outlasts(definition, execution, facts):
                return True
        for mutation in facts.mutations[execution]:
            if any(facts.holds_traced(value, mutation.time) for value in mutation.added):
                return True
    return False


def _outlasts(definition: Definition, execution: Execution, facts: Facts) -> bool:
    if isinstance(definition.owner, Scope) and definition.owner is not execution.frame.scope:
        return False
    if isinstance(execution.node, ast.Assign):
        return True
    return any(facts.outermost(read.execution) is not execution for read in facts.symbols.of(definition).reads)


def _needed_in_steps(facts: Facts) -> list[Unit]:
    """Host units that start a list, or a running total, that step code goes on with."""
    executions = [_drawn_in_by(mutation, facts) for mutation in facts.trace.mutations]
    for symbol in facts.symbols.all:
        if len(symbol.definitions) > 1 and any(_continues_in_step(one, facts) for one in symbol.definitions):
            executions += [definition.execution for definition in _starting_values(symbol, facts)]
    return [unit for unit in map(facts.units.of, executions) if unit and unit.role == "host" and _can_move(unit)]


def _drawn_in_by(mutation: Mutation, facts: Facts) -> Execution | None:
    """A container of tensors is made and changed in steps alone, so either of the two draws in the other."""
    units, creator = facts.units, mutation.holder.creator
    if units.in_step(creator):
        return mutation.execution if facts.holds_traced(mutation.holder) else None
    if not units.in_step(mutation.execution):
        return None
    if mutation.frame.speculative and units.role_of(mutation.execution) == "loose":
        return None
    return creator if any(map(facts.holds_traced_or_input, mutation.added)) else None


def _continues_in_step(definition: Definition, facts: Facts) -> bool:
    if facts.units.role_of(definition.execution) != "compute" or not facts.is_shared(definition):
        return False
    if isinstance(definition.owner, Scope) and facts.is_lexical(definition):
        return True
    return facts.holds_traced(definition.value)


def _starting_values(symbol: Symbol, facts: Facts) -> Iterator[Definition]:
    """The definitions that step code reads, and that must therefore be part of the step."""
    in_step = facts.units.in_step
    met = {definition for read in symbol.reads if in_step(read.execution) for definition in read.definitions}
    set_in_calls = [one for one in symbol.definitions if in_step(one.execution) and not facts.is_lexical(one)]
    if any(facts.holds_traced(definition.value) for definition in set_in_calls):
        yield from met  # An object that remembers its last tensor.
        return
    keeps_inputs = not set_in_calls and not all(in_step(read.execution) for read in symbol.reads)
    for definition in symbol.definitions:
        if definition not in met or not facts.is_lexical(definition):
            continue
        if not keeps_inputs or not facts.holds_input(definition.value):
            yield definition


def _only_serves_steps(unit: Unit, facts: Facts, asking: tuple[Unit, ...] = ()) -> bool:
    """Whether it derives a plain value, such as a size, from a step's tensor, for other step code alone."""
    if not isinstance(unit.node, ast.Assign) or not all(_is_pure(execution, facts) for execution in unit.executions):
        return False
    if not asking and not _reads_from_steps(unit, facts):
        return False
    definitions = [definition for execution in unit.executions for definition in facts.definitions[execution]]
    symbols = {facts.symbols.of(definition) for definition in definitions if facts.is_lexical(definition)}
    if any(symbol.is_attribute for symbol in symbols):
        return False

    def is_for_steps(reader: Unit | None) -> bool:
        if reader and reader.role == "host":
            return _only_serves_steps(reader, facts, (*asking, unit))
        return reader is not None and reader.role == "compute"

    readers = {facts.units.of(read.execution) for symbol in symbols for read in symbol.reads}
    return all(map(is_for_steps, readers - {unit, *asking}))


def _is_pure(execution: Execution, facts: Facts) -> bool:
    """Whether it has no effect, makes nothing of TensorFlow's, and uses no tensor as a key."""
    if facts.host_effects[execution] or facts.specials[execution] or facts.nodes[execution]:
        return False
    return not any(use.how == "key" for use in facts.inspections[execution])


def _reads_from_steps(unit: Unit, facts: Facts) -> bool:
    reads = [read for execution in unit.executions for read in facts.outer_reads(execution)]
    return any(_is_step_value(definition, facts) for read in reads for definition in read.definitions)


def _is_step_value(definition: Definition, facts: Facts) -> bool:
    """Whether step code itself binds the name, to a tensor or to a plain local value."""
    if facts.units.role_of(definition.execution) != "compute" or not facts.is_lexical(definition):
        return False
    if facts.holds_traced(definition.value):
        return True
    if facts.symbols.of(definition).is_attribute:
        return False
    return not any(isinstance(held, Node | Special | Instance) for held in facts.contents(definition.value))


def _kind_of(symbol: Symbol, in_steps: list[Definition], facts: Facts) -> Kind:
    units = facts.units
    reached = [definition for definition in in_steps if units.role_of(definition.execution) != "loose"]
    if not reached or not all(map(facts.is_lexical, reached)):
        return "kept"
    if symbol.is_attribute and any(definition.owner not in units.models for definition in reached):
        return "kept"
    if any(facts.holds_traced_or_input(definition.value) for definition in reached):
        return "local"
    if symbol.is_attribute:
        return "kept"
    makers = {units.of(definition.execution) for definition in reached}
    readers = {units.of(read.execution) for read in symbol.reads} - makers
    if not all(reader and reader.role == "compute" for reader in readers):
        return "owned"
    if readers and any(_is_state(held) for definition in reached for held in facts.contents(definition.value)):
        return "owned"
    return "local"


def _is_state(value: Value) -> bool:
    if isinstance(value, Special):
        return value.kind not in ("shape", "dimension")
    return isinstance(value, Node | Instance)
