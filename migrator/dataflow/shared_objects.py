"""Containers and objects that both steps and host code use, where each would see a state of its own."""

from __future__ import annotations

from migrator.analyse.sources import is_tested
from migrator.analyse.trace import Mutation, Read
from migrator.analyse.values import Const, Map, Node, Seq, Special, Value, nodes_in, options
from migrator.dataflow.facts import Facts
from migrator.dataflow.inspections import host_inspections
from migrator.dataflow.obstacles import refuse


def check_containers(facts: Facts) -> None:
    """Each trace makes a container of tensors anew, so it lacks what host code put in, and cannot keep host data."""
    units = facts.units
    changed = {change.holder for change in facts.trace.mutations if units.role_of(change.holder.creator) == "compute"}
    remade = {holder for holder in changed if isinstance(holder, Seq | Map) and facts.holds_traced(holder)}
    if not remade:
        return
    seen_by_host = {read.value for read in facts.trace.reads if read.value in remade and _is_on_host(read, facts)}
    for change in (change for change in facts.trace.mutations if change.holder in remade):
        if not units.in_step(change.execution):
            refuse(change, "this changes a container that each trace makes anew; keep its tensors in one of their own")
        if change.holder in seen_by_host and _adds_host_data(change, facts):
            refuse(change, "this puts a plain value into a container of tensors; give it a name of its own")


def _is_on_host(read: Read, facts: Facts) -> bool:
    return not facts.units.in_step(read.execution)


def _adds_host_data(change: Mutation, facts: Facts) -> bool:
    def is_data(value: Value) -> bool:
        return not any(isinstance(held, Node | Special | Const) for held in facts.contents(value))

    return any(is_data(option) for value in change.added for option in options(value))


def check_attributes(facts: Facts) -> None:
    """A tensor in a plain object or a global is there only once some step has been traced."""
    kept = (read for symbol in facts.symbols.all if symbol.kind == "kept" for read in symbol.reads)
    reads = [read for read in kept if _is_on_host(read, facts) and facts.holds_traced(read.value, read.time)]
    inspected = host_inspections(facts) if reads else {}
    for read in reads:
        uses = {how for node in nodes_in(read.value) if facts.is_traced(node) for how in inspected[node]}
        if is_tested(read.node, read.file) or uses - {"key", "part"}:
            refuse(read, f"host code looks at `{read.name}`, which only a step sets; give the tensor a name of its own")
