"""Makes a summary from the trace of one recorded call."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import TypeVar

from migrator.analyse.recording import Recording, Summary
from migrator.analyse.shapes import parts_of
from migrator.analyse.trace import Definition, Event, Execution, Frame, Mutation, Read, Trace, Use
from migrator.analyse.values import (
    External,
    Function,
    Holder,
    Instance,
    Map,
    Node,
    Seq,
    Special,
    Value,
    leaves,
    options,
)

Item = TypeVar("Item")

_GRAPH_RECORDS = ("nodes", "specials", "runs", "freezings", "problems")
_HOST_RECORDS = (
    "executions",
    "frames",
    "definitions",
    "reads",
    "mutations",
    "host_effects",
    "inspections",
    "api_calls",
)


class Marks:
    """How long the lists of a trace are now."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.sizes = {name: len(getattr(trace, name)) for name in (*_GRAPH_RECORDS, *_HOST_RECORDS, "uses")}

    def met_graph(self) -> bool:
        if any(len(getattr(self.trace, name)) > self.sizes[name] for name in _GRAPH_RECORDS):
            return True
        used = (option for use in self.trace.uses[self.sizes["uses"] :] for option in options(use.value))
        return any(type(option) is Node or type(option) is Special for option in used)

    def host_records(self) -> Trace:
        return Trace(**{name: getattr(self.trace, name)[self.sizes[name] :] for name in _HOST_RECORDS})


def digest(recording: Recording, marks: Marks, result: Value) -> Summary | None:
    if recording.is_spoiled or not recording.left_containers_alike or marks.met_graph():
        return None
    after = {}
    for (owner, name), before in recording.before.items():
        if (binding := owner.names.get(name)) and binding is not before:
            after[owner, name] = binding
    escaping = _new_containers([result, *(binding.value for binding in after.values())], recording)
    if escaping is None:
        return None
    trace = marks.host_records()
    stand_ins = _keep_outer_events(trace, recording)
    _keep_changes(trace, recording, escaping)
    known = recording.shape.values
    changes = _ends((change for change in recording.changes if change[0] in known), lambda one: (one[0], one[1].node))
    containers = _frozen(_values_in(trace, [*escaping, *recording.frame.results]), recording)
    makers = [container.creator for container in containers.values()]
    _keep_chains(trace, recording, [*(execution for _, execution in changes), *makers])
    return Summary(recording, trace, changes, stand_ins, containers, _ranked_times(trace, recording), after, result)


def _values_in(trace: Trace, others: list[Value]) -> list[Value | None]:
    mentions: list[Read | Definition | Use] = [*trace.reads, *trace.definitions, *trace.inspections]
    changed = [value for change in trace.mutations for value in (change.holder, *change.added)]
    return [*others, *changed, *(mention.value for mention in mentions)]


def _frozen(pending: list[Value | None], recording: Recording) -> dict[Value, Seq | Map]:
    """Copies of the call's own containers among these values, since the caller may go on to change them."""
    found: dict[Value, Seq | Map] = {}
    for value in pending:
        if value is None or value in found or value in recording.shape.values:
            continue
        if isinstance(value, (Seq, Map)):
            if not recording.is_new(value):
                continue
            history = _firsts(value.history, lambda held: held[1])
            if isinstance(value, Seq):
                found[value] = replace(value, history=history, items=list(value.items))
            else:
                found[value] = replace(value, history=history, entries=[replace(entry) for entry in value.entries])
            pending += [held for _, held in history]
        pending += parts_of(value)[1]
    return found


def _new_containers(given: list[Value | None], recording: Recording) -> list[Holder] | None:
    """Those that the call made and hands out. None, if it hands out an object or a function, which cannot be copied."""
    found: list[Holder] = []
    seen: set[Value] = set()
    for value in given:
        if value is None or value in seen or value in recording.shape.values:
            continue
        seen.add(value)
        if isinstance(value, (Seq, Map)):
            if not recording.is_new(value):
                return None
            found.append(value)
        elif isinstance(value, (Instance, Function)):
            maker = value.creator if isinstance(value, Instance) else value.execution
            if maker and maker.start > recording.start:
                return None
        given += parts_of(value)[1]
    return found


def _firsts(items: Iterable[Item], likeness: Callable[[Item], Hashable]) -> list[Item]:
    found: dict[Hashable, Item] = {}
    for item in items:
        found.setdefault(likeness(item), item)
    return list(found.values())


def _ends(items: Iterable[Item], likeness: Callable[[Item], Hashable]) -> list[Item]:
    """The first and the last of those that are alike. Whatever precedes or follows one of them, still does."""
    listed = list(items)
    kept = {*map(id, _firsts(listed, likeness)), *map(id, _firsts(reversed(listed), likeness))}
    return [item for item in listed if id(item) in kept]


def _mention(item: Read | Definition) -> Hashable:
    return item.node, item.owner, item.name


def _keep_outer_events(trace: Trace, recording: Recording) -> dict[Definition, Definition]:
    """Returns, for each binding of an outer name, the one that is kept in its place."""
    outer = recording.before
    definitions = [made for made in trace.definitions if (made.owner, made.name) in outer]
    trace.definitions = _ends(definitions, _mention)
    first = {_mention(made): made for made in reversed(trace.definitions)}
    reads = [read for read in trace.reads if (read.owner, read.name) in outer and not _only_calls_library(read)]
    rebound = {(made.owner, made.name) for made in definitions}
    reads = _ends(reads, _mention)
    unique = set(_firsts(reads, _mention))
    trace.reads = [read for read in reads if read in unique or (read.owner, read.name) in rebound]
    trace.host_effects = _firsts(trace.host_effects, lambda effect: effect.node)
    trace.api_calls = _firsts(trace.api_calls, lambda call: (call.node, call.row.name, call.seeded, call.keywords))
    trace.frames = _firsts(trace.frames, lambda frame: (frame.node, frame.call, frame.instance))
    return {made: first[_mention(made)] for made in definitions} | {made: made for made in trace.definitions}


def _only_calls_library(read: Read) -> bool:
    """As in `np.dot(...)`. An imported name that the file never assigns to always means the same."""
    if type(read.value) is not External or len(read.definitions) > 1 or read.name in read.file.assigned:
        return False
    node, parents = read.node, read.file.parents
    while type(parent := parents.get(node)) is ast.Attribute:
        node = parent
    is_module = type(read.definitions[0].execution.node) is ast.Import
    return is_module and type(parent) is ast.Call and parent.func is node


def _keep_changes(trace: Trace, recording: Recording, escaping: list[Holder]) -> None:
    """A change of the call's own object matters only as a part of a statement that the plan may run just once."""
    known, visible = recording.shape.values, {*recording.shape.values, *escaping}
    events: list[Event] = [*trace.host_effects, *trace.reads]
    guarded = {event.execution for event in events if type(event.execution.node) is ast.Expr}

    def matters(event: Event, target: Value) -> bool:
        return target in visible or not guarded.isdisjoint(event.execution.chain())

    def target_of(value: Value) -> Value | None:
        return value if value in visible else None

    def mutation_key(change: Mutation) -> Hashable:
        return change.node, target_of(change.holder), *(leaf for leaf in leaves(*change.added) if leaf in known)

    def inspection_key(use: Use) -> Hashable:
        return use.node, use.how, target_of(use.value)

    trace.mutations = _ends((change for change in trace.mutations if matters(change, change.holder)), mutation_key)
    inspections = (use for use in trace.inspections if use.how != "change" or matters(use, use.value))
    trace.inspections = _firsts(inspections, inspection_key)


def _events(trace: Trace) -> list[Event | Definition]:
    return [
        *trace.definitions,
        *trace.reads,
        *trace.mutations,
        *trace.host_effects,
        *trace.inspections,
        *trace.api_calls,
    ]


def _keep_chains(trace: Trace, recording: Recording, others: list[Execution | None]) -> None:
    """Keeps the statements and calls that lead to what is kept."""
    events = _events(trace)
    frames: set[Frame] = {*trace.frames, *(event.frame for event in events if isinstance(event, Event))}
    kept: set[Execution] = set()
    for execution in [*others, *(event.execution for event in events), *(frame.caller for frame in frames)]:
        while execution and execution.start > recording.start and execution not in kept:
            kept.add(execution)
            frames.add(execution.frame)
            execution = execution.parent
    trace.executions = [execution for execution in trace.executions if execution in kept]
    trace.frames = sorted(frames - {recording.frame}, key=lambda frame: frame.start)


def _ranked_times(trace: Trace, recording: Recording) -> dict[int, int]:
    spans: list[Execution | Frame] = [*trace.executions, *trace.frames]
    times = {event.time for event in _events(trace)}
    times.update(time for span in spans for time in (span.start, span.end))
    times.update(began for one in trace.executions for began, _ in one.branches if began > recording.start)
    return {time: rank for rank, time in enumerate(sorted(times), 1)}
