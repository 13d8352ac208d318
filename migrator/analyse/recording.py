"""Watches one call of a function, to find what it depends on and what it changes outside itself."""

from __future__ import annotations

from dataclasses import dataclass

from migrator.analyse.shapes import Shape, Shapeless
from migrator.analyse.trace import Binding, Definition, Execution, Frame, Trace
from migrator.analyse.values import Choice, Holder, Host, Instance, Map, Namespace, Scope, Seq, Value

Place = tuple[Namespace, str]


class Recording:
    def __init__(self, arguments: Shape, frame: Frame, depth: int, loop_depth: int, branch: object) -> None:
        self.shape = arguments.continued()
        self.frame, self.start = frame, frame.start - 1
        self.depth, self.loop_depth, self.branch = depth, loop_depth, branch  # of the machine, at the call
        self.inputs: list[Place | Value] = []  # what the shape describes, in order
        self.before: dict[Place, Binding | None] = {}  # the outer names that the call reads or sets
        self.contents: dict[Holder, list[object]] = {}  # what each container held before the call first changed it
        self.changes: list[tuple[Host, Execution]] = []  # of unknown objects, in place
        self.is_spoiled = False  # the call depends on something that a shape does not describe

    def touch(self, owner: Namespace, name: str) -> None:
        """Comes before each read and each binding of a name."""
        if type(owner) is Scope and owner.born > self.start:
            return
        place = owner, name
        if place not in self.before and not (type(owner) is Instance and self.is_new(owner)):
            binding = self.before[place] = owner.names.get(name)
            self._add(place, binding.value if binding else None)

    def rely_on(self, value: Value) -> None:
        """For a value that the call gets without reading a name: the default of a parameter."""
        if value not in self.shape.values and not (isinstance(value, Holder) and self.is_new(value)):
            self._add(value, value)

    def _add(self, source: Place | Value, value: Value | None) -> None:
        if not self.is_spoiled:
            self.inputs.append(source)
            try:
                self.shape.add(value)
            except Shapeless:
                self.is_spoiled = True

    def mutate(self, holder: Holder) -> None:
        """Comes before each change of a container."""
        if holder not in self.contents and not self.is_new(holder):
            self.contents[holder] = _contents_of(holder)
            self.is_spoiled |= holder not in self.shape.values

    def is_new(self, holder: Holder) -> bool:
        return holder.creator is not None and holder.creator.start > self.start

    @property
    def left_containers_alike(self) -> bool:
        """Whether its changes told nothing new, as with one more number in a list of any number of numbers."""
        return all(_contents_of(holder) == held for holder, held in self.contents.items())


@dataclass
class Summary:
    recording: Recording
    trace: Trace  # the part of the call's trace that concerns other code
    changes: list[tuple[Host, Execution]]
    stand_ins: dict[Definition, Definition]  # for each outer definition in the call, the one that `trace` keeps
    containers: dict[Value, Seq | Map]  # those that the call made, as they were when it returned
    times: dict[int, int]  # each time in `trace`, with its rank
    after: dict[Place, Binding]  # what the call leaves in outer names
    result: Value


@dataclass
class Experience:
    """What the calls of one `def` have shown so far in this pass."""

    calls: int = 0
    recordings: int = 0
    credit: int = 0
    is_summarized: bool = False
    needs_constants: bool = False  # some call gave or stored a constant, or could not be summarized


def _contents_of(holder: Holder) -> list[object]:
    def spelled(value: Value) -> object:
        return value.options if type(value) is Choice else value

    if isinstance(holder, Seq):
        return [holder.exact, *map(spelled, holder.items)]
    assert isinstance(holder, Map)
    return [(entry.key, spelled(entry.value), entry.sure) for entry in holder.entries]
