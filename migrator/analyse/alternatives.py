"""Marks the nodes that host code may or may not hand to a run, a group or a block of control dependencies.

A step must not run such an update, or read such a batch, merely because it passes the statement that makes it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from migrator.analyse.machine import Machine
from migrator.analyse.values import Choice, Instance, Map, Node, Value, nodes_in, parts_of


def note_alternatives(vm: Machine, *wanted: Value) -> None:
    pending, seen = list(wanted), set(wanted)
    for value in pending:
        if isinstance(value, Choice):
            _note_choice(vm, value)
        pending += (parts := [part for part in parts_of(value) if part not in seen])
        seen.update(parts)


def _note_choice(vm: Machine, choice: Choice) -> None:
    held = [set(nodes_in(option)) for option in choice.options]
    nodes = set().union(*held) - set.intersection(*held)
    if all(nodes & one for one in held) and len({(node.site, node.execution) for node in nodes}) == 1:
        return  # One call made them all, on one of several objects.
    around = set(vm.execution.chain())
    if any(one.repeats and one not in around for node in nodes for one in node.execution.chain()):
        # Each round of a loop mostly builds on the tensor of the round before, which is so computed anyway.
        optional = [node for node in nodes if node.kind == "effect"]
    else:  # What only one branch makes is not there when another is picked.
        taken = vm.execution.branches
        optional = [node for node in nodes if node.execution.branches == taken[: len(node.execution.branches)]]
    makers = set(map(_maker, nodes))
    if None in makers or len(makers) == 1:
        vm.may_drop(*optional)
    else:
        vm.select_with_object(optional)


def _maker(node: Node) -> Instance | None:
    return next((one.frame.instance for one in node.execution.chain() if one.frame.instance), None)


@contextmanager
def perhaps_cut_short(vm: Machine) -> Iterator[None]:
    """For code that the analysis follows to its end, though the program may not. It only counts if it runs nothing."""
    trace = vm.trace
    began, runs, definitions, mutations = trace.clock, len(trace.runs), len(trace.definitions), len(trace.mutations)
    yield
    if len(trace.runs) == runs:
        added = (value for change in trace.mutations[mutations:] for value in change.added)
        vm.may_drop(*added, *(made.value for made in trace.definitions[definitions:]), before=began)
        for change in trace.mutations[mutations:]:
            for entry in change.holder.entries if isinstance(change.holder, Map) else ():
                entry.sure &= not (isinstance(entry.key, Node) and entry.value in change.added)
