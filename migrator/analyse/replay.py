"""Carries out a summary: it adds a copy of the summary's trace, for the values of the present call."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from migrator.analyse.machine import Machine, thinned
from migrator.analyse.recording import Place, Summary
from migrator.analyse.sources import File
from migrator.analyse.trace import ApiCall, Binding, Definition, Event, Execution, Frame, Mutation, Read, Use
from migrator.analyse.values import NONE, Choice, Const, Entry, Holder, Host, Instance, Map, Method, Partial, Seq, Value


def replay(vm: Machine, summary: Summary, values: Iterable[Value], frame: Frame) -> Value:
    """`values` correspond to those of the summary's shape."""
    for recording in vm.recordings:
        for source in summary.recording.inputs:
            if isinstance(source, Value):
                recording.rely_on(source)
            else:
                recording.touch(*source)
    copy = _Copy(vm, summary, values, frame)
    copy.add_chains()
    copy.add_mentions()
    copy.add_effects()
    for place, binding in summary.after.items():
        vm.store(*place, Binding(copy.value(binding.value), copy.reaching(place, binding.definitions)))
    frame.results = [*map(copy.value, summary.recording.frame.results)]
    vm.trace.clock += len(summary.times)
    frame.end = vm.tick()
    return copy.value(summary.result)


class _Copy:
    def __init__(self, vm: Machine, summary: Summary, values: Iterable[Value], frame: Frame) -> None:
        self.vm, self.summary, self.recording = vm, summary, summary.recording
        self.now = vm.trace.clock
        self.values: dict[Value, Value] = dict(zip(self.recording.shape.values, values, strict=True))
        self.frames = {self.recording.frame: frame}
        self.executions: dict[Execution | None, Execution] = {}
        self.definitions: dict[Definition, Definition] = {}

    def execution(self, old: Execution | None) -> Execution:
        return self.executions.get(old, self.vm.execution)

    def add_chains(self) -> None:
        vm, now, times, frames, executions = self.vm, self.now, self.summary.times, self.frames, self.executions
        for old in self.summary.trace.frames:
            frames[old] = new = Frame(old.file, old.node, old.function, old.call, None, old.call_file, old.direct)
            new.implicit, new.instance, new.speculative = old.implicit, old.instance, old.speculative
            new.start, new.end = now + times[old.start], now + times[old.end]
            new.scope, new.results, new.yields = old.scope, old.results, old.yields
            vm.trace.frames.append(new)
        around, graph, caller = vm.journals[-1].branches if vm.journals else (), vm.graphs[-1], vm.execution
        for one in self.summary.trace.executions:
            inner = [(now + times[began], way) for began, way in one.branches if began in times]
            executions[one] = Execution(
                *(one.node, frames[one.frame], executions.get(one.parent, caller), now + times[one.start], one.file),
                *(graph, now + times[one.end], one.skippable, (*around, *inner)),
                *(one.only_names, one.undecided, one.repeats),
            )
        vm.trace.executions += executions.values()
        for old in self.summary.trace.frames:
            frames[old].caller = executions.get(old.caller, caller)

    def here(self, old: Event) -> tuple[ast.AST, File, Execution, Frame, int]:
        time = self.now + self.summary.times[old.time]
        return old.node, old.file, self.execution(old.execution), self.frames[old.frame], time

    def add_mentions(self) -> None:
        trace, kept = self.vm.trace, self.summary.trace
        for old in kept.definitions:
            value, time = self.value(old.value), self.now + self.summary.times[old.time]
            made = Definition(old.node, old.file, self.execution(old.execution), old.owner, old.name, value, time)
            self.definitions[old] = made
            trace.definitions.append(made)
            if type(old.owner) is Instance:
                old.owner.history.append((time, value))
        for read in kept.reads:
            reaching = self.reaching((read.owner, read.name), read.definitions)
            trace.reads.append(Read(*self.here(read), read.owner, read.name, self.value(read.value), reaching))

    def reaching(self, place: Place, old: tuple[Definition, ...]) -> tuple[Definition, ...]:
        """Those from before the recorded call give way to those from before this one."""
        present, stand_ins = place[0].names.get(place[1]), self.summary.stand_ins
        earlier = present.definitions if present else ()
        if not stand_ins:
            return earlier
        found: list[Definition] = []
        for one in dict.fromkeys(map(stand_ins.get, old)):
            found += [self.definitions[one]] if one else earlier
        return thinned(dict.fromkeys(found))

    def add_effects(self) -> None:
        vm, trace, kept = self.vm, self.vm.trace, self.summary.trace
        for effect in kept.host_effects:
            trace.host_effects.append(Event(*self.here(effect)))
        for use in kept.inspections:
            trace.inspections.append(Use(*self.here(use), self.value(use.value), use.how))
        for call in kept.api_calls:
            trace.api_calls.append(ApiCall(*self.here(call), call.row, vm.graphs[-1], call.seeded, call.keywords))
        for old in kept.mutations:
            holder = self.value(old.holder)
            assert isinstance(holder, Holder)
            vm.record(Mutation(*self.here(old), holder, [*map(self.value, old.added)]))
        for host, execution in self.summary.changes:
            present = self.values[host]
            assert isinstance(present, Host)
            vm.change(present, self.execution(execution))

    def value(self, old: Value) -> Value:
        """What the recorded call got is looked up, and what it made is made again."""
        if old not in self.values:
            if type(old) is Seq or type(old) is Map:
                return self._container(old)
            self.values[old] = self._made_again(old)
        return self.values[old]

    def _made_again(self, old: Value) -> Value:
        if type(old) is Host:
            whole = self.value(old.whole) if old.whole else None
            return Host(old.origin, whole.root if type(whole) is Host else None, old.born and self.now)
        if type(old) is Const and old is not NONE:
            return Const(old.value, old.shim)
        if type(old) is Choice:
            return Choice([*map(self.value, old.options)])
        if type(old) is Method:
            return Method(self.value(old.owner), old.name)
        if type(old) is Partial:
            keywords = {word: self.value(value) for word, value in old.keywords.items()}
            return Partial(self.value(old.callee), [*map(self.value, old.args)], keywords)
        return old

    def _container(self, old: Seq | Map) -> Value:
        if (frozen := self.summary.containers.get(old)) is None:
            return old
        new = self.values[old] = type(old)()
        new.creator = self.execution(old.creator)
        new.branch = self.vm.branch if old.branch is self.recording.branch else old.branch
        new.history = [(self.now, self.value(held)) for _, held in frozen.history]
        if isinstance(new, Seq) and isinstance(frozen, Seq):
            new.items = [*map(self.value, frozen.items)]
            new.exact, new.kind, new.fields = frozen.exact, frozen.kind, frozen.fields
        elif isinstance(new, Map) and isinstance(frozen, Map):
            new.entries = [Entry(self.value(one.key), self.value(one.value), one.sure) for one in frozen.entries]
            new.factory = frozen.factory and self.value(frozen.factory)
        return new
