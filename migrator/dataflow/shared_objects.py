"""Containers and objects that both steps and host code use, where each would see a state of its own."""

from __future__ import annotations

import ast
from collections.abc import Set

from migrator.analyse.sources import dotted_parts, is_tested
from migrator.analyse.trace import Mutation, Read
from migrator.analyse.values import Const, Instance, Map, Node, Seq, Special, Value, nodes_in, options
from migrator.dataflow.dependencies import Dependencies, is_visible
from migrator.dataflow.facts import Facts
from migrator.dataflow.inspections import host_inspections
from migrator.dataflow.lists import paired
from migrator.dataflow.obstacles import refuse

_SCOPES = ("scope", "name_scope", "arg_scope", "controls", "overrides")


def check_shared_objects(facts: Facts, deps: Dependencies) -> None:
    _check_remade_containers(facts, deps)
    _check_attributes(facts)
    _check_replaced_attributes(facts)
    _check_owners(facts, deps)
    _check_shared_names(facts)
    _check_kept_objects(facts)
    _check_scopes(facts)


def _check_remade_containers(facts: Facts, deps: Dependencies) -> None:
    """Each trace makes its containers anew, so they lack what host code put in, and cannot keep host data."""
    units, trace = facts.units, facts.trace
    changes = [one for one in trace.mutations if units.role_of(one.holder.creator) == "compute"]
    remade: set[Value] = {one.holder for one in changes if isinstance(one.holder, Seq | Map)}
    reads = paired(
        (one, read) for read in (trace.reads if remade else ()) for one in options(read.value) if one in remade
    )
    with_tensors = set(filter(facts.holds_traced, remade))
    nested = {held for holder in remade for held in facts.contents(holder) if held is not holder}
    for change in (change for change in changes if change.holder in remade):
        holder, its_reads = change.holder, reads[change.holder]
        is_seen_by_host = any(_is_on_host(read, facts) for read in its_reads)
        if not units.in_step(change.execution):
            is_used_later = any(read.time > change.time and not _is_on_host(read, facts) for read in its_reads)
            if is_used_later or holder in with_tensors or holder in nested:
                refuse(change, "this changes a container that each trace makes anew; change a copy of it instead")
        elif any(read.execution is change.execution and _is_alias_on_host(read, facts) for read in its_reads):
            refuse(change, "this changes, through another name, a container that each trace makes anew; use one name")
        elif holder in with_tensors and is_seen_by_host and _adds_host_data(change, facts, deps):
            refuse(change, "this puts a plain value into a container of tensors; give it a name of its own")
    inner = {held for holder in with_tensors for held in facts.contents(holder) if isinstance(held, Instance)}
    check_unchanged_by_host({one for one in inner if units.in_step(one.creator)}, facts)


def check_unchanged_by_host(remade: Set[Value], facts: Facts) -> None:
    """Each trace, and each build that describes an object of a step's making, has its own copy."""
    for made in (made for made in facts.trace.definitions if made.owner in remade) if remade else ():
        if not facts.units.in_step(made.execution):
            refuse(made, f"host code sets `{made.name}` on an object that each trace makes anew; keep it elsewhere")


def _is_on_host(read: Read, facts: Facts) -> bool:
    return not facts.units.in_step(read.execution)


def _is_alias_on_host(read: Read, facts: Facts) -> bool:
    is_plain = not facts.holds_traced(read.value, read.time)  # A tensor in it would lead back to the first name.
    return is_plain and not any(facts.units.in_step(made.execution) for made in read.definitions)


def _adds_host_data(change: Mutation, facts: Facts, deps: Dependencies) -> bool:
    """Host code finds a constant in the description of the container, if the model that makes it puts that in."""
    models = {deps.model[unit] for unit in map(facts.outermost, (change.execution, change.holder.creator)) if unit}

    def is_data(value: Value) -> bool:
        if type(value) is Const:
            return len(models) > 1
        return not any(isinstance(one, Node | Special) for one in facts.contents(value))

    return any(is_data(option) for value in change.added for option in options(value))


def _check_attributes(facts: Facts) -> None:
    """A tensor in a plain object or a global is there only once some step has been traced."""
    kept = (read for symbol in facts.symbols.all if symbol.kind == "kept" for read in symbol.reads)
    reads = [read for read in kept if _is_on_host(read, facts) and facts.holds_traced(read.value, read.time)]
    inspected = host_inspections(facts) if reads else {}
    for read in reads:
        uses = {how for node in nodes_in(read.value) if facts.is_traced(node) for how in inspected[node]}
        if uses - {"key", "part"} or _is_needed_at_once(read, facts):
            refuse(read, f"host code looks at `{read.name}`, which only a step sets; give the tensor a name of its own")


def _check_replaced_attributes(facts: Facts) -> None:
    """Once a step has set an attribute of a plain object, nobody finds the placeholder or variable there again."""
    kept = (one for one in facts.symbols.all if one.kind == "kept" and one.is_attribute)
    for made in (made for symbol in kept for made in symbol.definitions if facts.units.in_step(made.execution)):
        earlier = (one for one in facts.rebindings[made.owner, made.name] if one.time < made.time)
        for first in (one for one in earlier if not facts.units.in_step(one.execution) and nodes_in(one.value)):
            if any(first in read.definitions for read in facts.symbols.of(first).reads):
                refuse(made, f"this puts a tensor in place of what `{made.name}` held; give it a name of its own")


def _is_needed_at_once(read: Read, facts: Facts) -> bool:
    """Whether it is tested, paired with other values, or part of what makes a variable."""
    is_paired = dotted_parts(getattr(read.file.parents[read.node], "func", read.node)) == ["zip"]
    makes_variable = any(node.kind == "variable" for node in facts.between(facts.trace.nodes, read.execution))
    return is_tested(read.node, read.file) or is_paired or makes_variable


def _check_owners(facts: Facts, deps: Dependencies) -> None:
    """A tensor in an object's attribute leads to that object's model, unless a function outside its class built it."""
    for symbol in (symbol for symbol in facts.symbols.all if symbol.kind == "local" and symbol.is_attribute):
        for read in symbol.reads:
            makers = (facts.outermost(made.execution) for made in read.definitions)
            models = (deps.model[maker] for maker in makers if maker and facts.units.in_step(maker))
            if any(isinstance(model, tuple) and not is_visible(model[0], read.frame.scope) for model in models):
                refuse(read, f"a function outside its class builds `{read.name}`; make that function a method")


def _check_shared_names(facts: Facts) -> None:
    """A tensor's name becomes a local of one model, so two functions cannot take turns in binding it."""
    for symbol in (symbol for symbol in facts.symbols.all if symbol.kind == "local" and not symbol.is_attribute):
        first, *others = (made for made in symbol.definitions if facts.units.in_step(made.execution))
        for made in others:
            if made.execution.frame.node is not first.execution.frame.node:
                refuse(made, f"another function also binds `{made.name}` to a tensor; pass it as an argument")


def _check_kept_objects(facts: Facts) -> None:
    """Each trace binds a kept name again, to an object that holds the step's arguments in place of the inputs."""
    for read in (read for symbol in facts.symbols.all if symbol.kind == "kept" for read in symbol.reads):
        is_remade = isinstance(read.value, Instance) and facts.units.in_step(read.value.creator)
        if is_remade and _is_on_host(read, facts) and facts.holds_input(read.value, read.time):
            refuse(read, f"host code uses `{read.name}`, which each trace makes anew; make it in another function")


def _check_scopes(facts: Facts) -> None:
    """A scope can be entered once, so each trace must make its own."""
    for use in (use for use in facts.trace.uses if isinstance(use.value, Special) and use.value.kind in _SCOPES):
        is_entered = isinstance(use.file.parents.get(use.node), ast.withitem) and facts.units.in_step(use.execution)
        if is_entered and not facts.units.in_step(getattr(use.value, "execution", None)):
            refuse(use, "graph code enters a scope that was made earlier; make it in the `with` statement")
