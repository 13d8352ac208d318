"""Does without the methods that would only pass their arguments on to others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from migrator.analyse.values import Node
from migrator.dataflow.stages import Dataflow
from migrator.plan.data.models import CallMethod, Line, Method, Return, Step, Tape, all_lines
from migrator.plan.data.values import SELF, Ref
from migrator.plan.models.classes import ModelClass
from migrator.plan.steps.builds import BuildPoint
from migrator.plan.steps.graph import StepGraph
from migrator.plan.steps.inputs import can_be_named_at


class Entry(NamedTuple):
    time: float
    cls: ModelClass
    method: Method
    step: StepGraph | None

    def named(self, name: str) -> Entry:
        return self._replace(method=replace(self.method, name=name))


def absorb_regions(entries: list[Entry]) -> list[Entry]:
    """A step that only calls a region becomes that region. No subclass may override either name."""
    anywhere = Counter(entry.method.name for entry in entries)
    in_family = Counter((entry.cls.family, entry.method.name) for entry in entries)
    absorbed: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda entry: entry.step.run.time if _is_for_runs(entry) and entry.step else 0):
        _, cls, method, step = entry
        if not step or not isinstance(method, Step) or not method.runs or in_family[cls.family, method.name] > 1:
            continue
        callee = _callee(method.body[0], entry, entries) if len(method.body) == 1 else None
        if not callee or callee.step or anywhere[name := callee.method.name] > 1 or name in absorbed:
            continue
        if _passes_all_on(method, callee.method) and _takes_only_placeholders(step) and _is_alone(entry, name, entries):
            own = {part: getattr(callee.method, part) for part in ("body", "mentions", "creates_variables")}
            absorbed[name] = Entry(callee.time, cls, replace(method, **own), step)
    gone, renamed = {one.step for one in absorbed.values()}, {old: one.method.name for old, one in absorbed.items()}
    kept = (absorbed.get(entry.method.name, entry) for entry in entries if entry.step not in gone)
    return [one._replace(method=replace(one.method, body=_renamed(one.method.body, renamed))) for one in kept]


def _is_alone(caller: Entry, name: str, entries: list[Entry]) -> bool:
    """Whether nothing else calls the method, but for a build that does no more than that. No trace may call a step."""
    return all(
        other is caller or (other.step and not _is_for_runs(other) and len([*all_lines(other.method.body)]) == 1)
        for other in entries
        if any(isinstance(line, CallMethod) and line.method == name for line in all_lines(other.method.body))
    )


def _is_for_runs(entry: Entry) -> bool:
    return isinstance(entry.method, Step) and bool(entry.method.runs)


def _callee(line: Line, caller: Entry, entries: list[Entry]) -> Entry | None:
    """The model's own method, if the line only calls that, and takes all of its results or none."""
    if not isinstance(line, CallMethod) or line.model != SELF:
        return None
    if not (all(line.results) if line.returned else not any(line.results)):
        return None
    return next((entry for entry in entries if entry.cls is caller.cls and entry.method.name == line.method), None)


def _passes_all_on(step: Step, callee: Method) -> bool:
    call, last = step.body[0], callee.body[-1]
    assert isinstance(call, CallMethod)
    gives_the_same = call.returned == (isinstance(last, Return) or getattr(last, "returned", False))
    is_plain = not step.skips and not step.has_own_stream and (gives_the_same or not step.is_traced)
    return is_plain and call.arguments == step.parameters == callee.parameters


def _takes_only_placeholders(step: StepGraph) -> bool:
    values = (value for given in step.inputs.values() for value in given.values)
    return not step.host_parameters and all(isinstance(value, Node) and value.kind == "input" for value in values)


def _renamed(lines: tuple[Line, ...], names: Mapping[str, str]) -> tuple[Line, ...]:
    def renamed(line: Line) -> Line:
        if isinstance(line, Tape):
            return replace(line, body=_renamed(line.body, names))
        return (
            replace(line, method=names[line.method]) if isinstance(line, CallMethod) and line.method in names else line
        )

    return tuple(map(renamed, lines))


def _inputs_at_build(step: StepGraph) -> tuple[Ref, ...]:
    described = (given.description or SELF for given in step.inputs.values())
    return tuple(step.cls.this.then(*one.path) if one.root == "self" else one for one in described)


def passed_inputs(build: BuildPoint, flow: Dataflow) -> tuple[Ref, ...] | None:
    """What the build passes to its own method. None if it cannot name that, or a subclass needs something else."""
    first, *others = map(_inputs_at_build, build.own)
    are_named = all(can_be_named_at(step, build.last, flow) for step in build.own)
    return first if are_named and all(other == first for other in others) else None


def exported_as(build: BuildPoint) -> tuple[Ref, ...]:
    return tuple(SELF.then(symbol.name) if symbol.is_attribute else Ref(symbol.name) for symbol in build.exports)


def equal_step(build: BuildPoint, entries: list[Entry]) -> list[str]:
    """A step that makes the same calls on the same inputs. A subclass may not have its own version of it."""

    def what(method: Method) -> object:
        return method.parameters, method.body, getattr(method, "inputs", None), method.creates_variables

    own, *others = (entry for entry in entries if entry.step in build.own)
    if others or own.method.creates_variables:
        return []
    for other in (entry.method for entry in entries if entry.cls is own.cls and _is_for_runs(entry)):
        is_plain = not getattr(other, "skips", ()) and not getattr(other, "has_own_stream", False) and not build.exports
        is_equal = what(other) == what(own.method) and own.method.mentions.items() <= other.mentions.items()
        if is_plain and is_equal and sum(entry.method.name == other.name for entry in entries) == 1:
            return [other.name]
    return []
