"""Runs the body of a loop of unknown length: twice, so that the trace shows what one round leaves for the next.

Loops within loops would double the work at each level. So an inner loop that the trace already shows twice, doing the
same, runs once if its round leaves nothing new for the next.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable

from migrator.analyse.machine import Flow, Machine
from migrator.analyse.trace import Read, Trace
from migrator.analyse.values import (
    Choice,
    Holder,
    Host,
    Instance,
    Map,
    Scope,
    Seq,
    Value,
    join,
    options,
    parts_of,
    same,
)

_LOOPS_RUN_TWICE = 4
_ADDING = ("append", "extend", "add", "update")
_HOST_SPECIALS = ("save", "restore")


def loop(vm: Machine, site: ast.AST, iteration: Callable[[], Flow]) -> None:
    vm.loop_depth += 1
    first = _Round(vm)
    vm.maybe(iteration)
    if vm.loop_depth <= _LOOPS_RUN_TWICE and not first.is_enough(site):
        vm.maybe(iteration)
    vm.loop_depth -= 1
    if not vm.loop_depth:
        vm.seen_twice.clear()


def repeatedly(vm: Machine, site: ast.AST, make: Callable[[], Value]) -> Value:
    """For an expression that is evaluated any number of times. It binds no local name for the next round."""
    results: list[Value] = []

    def iteration() -> Flow:
        results.append(make())
        return Flow.NEXT

    first = _Round(vm)
    vm.maybe(iteration)
    if first.is_remembered() and not first.is_enough(site):
        vm.maybe(iteration)
    return join(results)


class _Round:
    """What the trace has gained since this was made."""

    def __init__(self, vm: Machine) -> None:
        self.vm, trace = vm, vm.trace
        self.start, self.visited, self.instances = trace.clock, len(trace.visited), len(vm.instances)
        self.reads, self.definitions, self.mutations = len(trace.reads), len(trace.definitions), len(trace.mutations)
        self.nodes, self.specials, self.runs = len(trace.nodes), len(trace.specials), len(trace.runs)

    def is_remembered(self) -> bool:
        """Whether it ran the graph, opened one, or set an attribute of an older object."""
        trace, new = self.vm.trace, set(self.vm.instances[self.instances :])
        if len(trace.runs) > self.runs or any(
            one.kind in ("session", "graph") for one in trace.specials[self.specials :]
        ):
            return True
        return any(
            type(made.owner) is Instance and made.owner not in new for made in trace.definitions[self.definitions :]
        )

    def is_enough(self, site: ast.AST) -> bool:
        """If not, the caller runs a second round."""
        vm, trace = self.vm, self.vm.trace
        if vm.is_scouting and len(trace.visited) == self.visited:
            return True
        if vm.loop_depth <= isinstance(site, ast.stmt) or self._builds(trace):
            return False
        doing = site, self._doings(trace)
        if doing not in vm.seen_twice or len(trace.visited) > self.visited:
            vm.seen_twice.add(doing)
            return False
        return self._leaves_names_alike(trace) and not self._consults_what_it_changes(trace)

    def _builds(self, trace: Trace) -> bool:
        if any(special.kind not in _HOST_SPECIALS for special in trace.specials[self.specials :]):
            return True
        return any(node.op != "part" for node in trace.nodes[self.nodes :])

    def _doings(self, trace: Trace) -> Hashable:
        """Its runs, and the attributes and globals that it sets."""
        runs = [(run.node, run.session, *run.nodes, *run.actions) for run in trace.runs[self.runs :]]
        definitions = trace.definitions[self.definitions :]
        stores = [
            (made.node, made.owner)
            for made in definitions
            if type(made.owner) is not Scope and self._is_old(made.owner)
        ]
        return frozenset([*runs, *stores])

    def _is_old(self, holder: Holder) -> bool:
        return holder.creator is None or holder.creator.start <= self.start

    def _leaves_names_alike(self, trace: Trace) -> bool:
        """Whether the next round would find in each name what this one found."""
        for read in trace.reads[self.reads :]:
            if type(read.owner) is Scope and read.owner.born > self.start:
                continue
            present = read.owner.names.get(read.name)
            if present is None or present.value is read.value:
                continue
            if not self._is_set_on_the_way(read) and not _covers(read.value, present.value):
                return False
        definitions = trace.definitions[self.definitions :]
        if any(self.vm.unbound.get(made.name, 0) > self.start for made in definitions):
            return False
        return not any(
            type(made.owner) is Instance and self._is_old(made.owner) and self._is_first(made.owner, made.name)
            for made in definitions
        )

    def _is_set_on_the_way(self, read: Read) -> bool:
        """Whether each round that gets to this read has bound the name itself."""
        made = read.definitions[0]
        way = made.execution.branches
        is_sure = len(read.definitions) == 1 and read.execution.branches[: len(way)] == way
        return is_sure and made.time > self.start

    def _is_first(self, owner: Instance, name: str) -> bool:
        """Whether the attribute is new, so that a lookup of it may have failed in this round."""
        present = owner.names.get(name)
        return present is None or all(definition.time > self.start for definition in present.definitions)

    def _consults_what_it_changes(self, trace: Trace) -> bool:
        changed = {change.holder for change in trace.mutations[self.mutations :] if self._is_old(change.holder)}
        if not changed:
            return False
        reads = trace.reads[self.reads :]
        pending = [read.value for read in reads if not (read.value in changed and _only_adds(read, trace))]
        seen: set[Value] = set()
        for value in pending:
            if type(value) in (Choice, Seq, Map) and value not in seen:
                seen.add(value)
                pending += parts_of(value)
        return not changed.isdisjoint(seen)


def _covers(old: Value, new: Value) -> bool:
    """Whether `new` offers nothing that `old` did not. One unknown number is as good as another."""
    had = options(old)
    origins = {option.origin.startswith("numpy.") for option in had if type(option) is Host}
    return all(
        (type(option) is Host and option.origin.startswith("numpy.") in origins)
        or any(same(option, one) for one in had)
        for option in options(new)
    )


def _only_adds(read: Read, trace: Trace) -> bool:
    """Whether the mention adds to the container, or hands it to a function of the project, whose reads count too."""
    parent = read.file.parents.get(read.node)
    if type(parent) is ast.Subscript:
        return type(parent.ctx) is ast.Store and type(read.file.parents[parent]) is ast.Assign
    if type(parent) is ast.Attribute:
        return parent.attr in _ADDING
    return type(parent) is ast.Call and parent not in trace.foreign_calls and read.node in parent.args
