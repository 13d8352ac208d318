"""What each unit of step code takes from outside itself."""

from __future__ import annotations

import ast
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from migrator.analyse.trace import Definition, Execution, Frame, Read
from migrator.analyse.values import (
    Choice,
    Holder,
    Instance,
    Map,
    Module,
    Node,
    Scope,
    Seq,
    Special,
    Value,
    is_none,
    options,
)
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.slots import Slot

# The object whose methods hold a unit at run time: an instance of the user's class, or one graph within one scope.
Place = Instance | tuple[Scope, Special]


@dataclass(eq=False, repr=False)
class Need:
    """One mention of a value from outside."""

    # value: another unit computes it. input: the caller of the step gives it. host: plain Python.
    kind: Literal["value", "input", "host"]
    read: Read
    node: ast.AST  # the expression that stands for the value
    slot: Slot
    makers: list[Definition] = field(default_factory=list)  # in other units
    seeds: list[Definition] = field(default_factory=list)  # inputs that a `value` may still be
    carried: Read | None = None  # where the value left the code that made it, if it came through host code
    lexical: bool = True  # in the unit's own text, not in a function that it calls
    part: str = ""  # its subscript, where `node` is a container that host code filled
    handover: Literal["", "step", "name"] = ""  # what the caller passes now, where it chose this fetch
    value: Value | None = None  # of `node`, where that is more than the read

    @property
    def is_named_in_test(self) -> bool:
        """`if op is not None` can test the name that the caller passed."""
        return self.handover == "name" and isinstance(
            self.read.file.parents[self.node], ast.Compare | ast.If | ast.IfExp
        )

    @property
    def origin(self) -> Read:
        return self.carried or self.read


class Needs:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.of: dict[Execution, list[Need]] = defaultdict(list)
        # Executions that must come first, each with what links it: a definition or a node. A feed may cut that link.
        self.after: dict[Execution, list[tuple[Execution, Definition | Node | None]]] = defaultdict(list)
        self.escapes: dict[int, list[Read]] = defaultdict(list)  # by the id of the value that host code passes on
        self.displays: dict[ast.AST, Value] = {}  # carried containers, written out again
        self._places: dict[Execution, Place] = {}
        for slot in facts.slots.all:
            for read in slot.reads if slot.kind == "local" else ():
                if not facts.units.in_step(read.execution) and self._makers(read):
                    for value in {id(one): one for one in (read.value, *options(read.value))}:
                        self.escapes[value].append(read)
        for unit in facts.units.by_node.values():
            for execution in unit.executions if unit.in_step else ():
                self._collect(execution)

    def place(self, execution: Execution) -> Place:
        if execution not in self._places:
            self._places[execution] = self._find_place(execution)
        return self._places[execution]

    def _find_place(self, execution: Execution) -> Place:
        frame = execution.frame
        if frame.instance and frame.instance in self.facts.units.models:
            return frame.instance
        nodes = self.facts.nodes[execution] or [
            one
            for read in self.facts.reads[execution]
            for one in self.facts.contents(read.value, read.time)
            if isinstance(one, Node)
        ]
        assert frame.scope
        return frame.scope, nodes[-1].graph if nodes else execution.graph

    def _makers(self, read: Read, before: int | None = None) -> list[Definition]:
        older = [one for one in read.definitions if before is None or one.time < before]
        return [one for one in older if self.facts.units.in_step(one.execution)]

    def _collect(self, execution: Execution) -> None:
        facts = self.facts
        for read in facts.outer_reads(execution):
            slot, lexical = facts.slots.of(read), facts.is_lexical(read)
            makers = self._makers(read, execution.start)
            others = [one for one in read.definitions if one.time < execution.start and one not in makers]
            need = Need("host", read, read.node, slot, lexical=lexical)
            if slot.kind == "local" and self._only_reaches_state(execution, read):
                self.escapes[id(read.value)].append(read)
            elif slot.kind == "local":
                need.kind, need.makers = "value", makers
                need.seeds = [one for one in others if facts.held_nodes(one.value, "input")]
                if any(one not in need.seeds for one in others):
                    advice = "give the tensor a name of its own"
                    refuse(
                        read, f"`{read.name}` may be a tensor that is built here, or a value from the caller; {advice}"
                    )
            elif makers:  # It lies in an attribute, or in an object that step code made.
                needed = [one for one in makers if facts.holds_traced(one.value) or self._holds_input(one)]
                needed = makers if any(facts.holds_traced(one.value) for one in slot.definitions) else needed
                needed = [] if self._only_reaches_state(execution, read) else needed
                self._link(execution, needed)
                if needed:
                    self._link_changes(execution, read)
                    continue
            elif any(facts.holds_traced(one.value, read.time) for one in others):
                self._carry(execution, need)
                continue
            elif any(facts.held_nodes(one.value, "input", read.time) for one in others):
                need.kind = "input"
            self._add(execution, need)
        for node in facts.nodes[execution]:
            for operand in node.inputs:
                maker = facts.outermost(operand.execution)
                if maker and maker is not execution and operand.time < node.time and facts.is_traced(operand):
                    self.after[execution].append((maker, operand))
                for marker in operand.inputs:  # A shape that was set later.
                    if (
                        marker.op == "set_shape"
                        and (maker := facts.outermost(marker.execution))
                        and maker.end < execution.start
                    ):
                        self.after[execution].append((maker, None))

    def _only_reaches_state(self, execution: Execution, read: Read) -> bool:
        """Whether a fetch goes through an object that step code made only to get at a variable."""
        if self.facts.units.by_node[execution.node].role != "fetch" or not isinstance(read.value, Instance):
            return False
        reads = {one.node: one for one in self.facts.reads[execution]}
        while (parent := read.file.parents[read.node]) in reads:
            read = reads[parent]
        return not self.facts.holds_traced(read.value) and not self.facts.held_nodes(read.value, "input")

    def _holds_input(self, definition: Definition) -> bool:
        return bool(self.facts.held_nodes(definition.value, "input"))

    def _add(self, execution: Execution, need: Need) -> None:
        self.of[execution].append(need)
        if need.kind == "value":
            self._link(execution, need.makers)
            self._link_changes(execution, need.origin)

    def _link(self, execution: Execution, makers: list[Definition]) -> None:
        for definition in makers:
            if (maker := self.facts.outermost(definition.execution)) and maker is not execution:
                self.after[execution].append((maker, definition))

    def _link_changes(self, execution: Execution, read: Read) -> None:
        for held in self.facts.contents(read.value, read.time):
            for mutation in held.mutations if isinstance(held, Holder) else ():
                changer = self.facts.outermost(mutation.execution)
                if changer and mutation.time < execution.start and self.facts.units.in_step(changer):
                    self.after[execution].append((changer, None))

    def _carry(self, execution: Execution, need: Need) -> None:
        """Follows a value that came through host code back to the slot that it left."""
        node, value = need.read.node, need.read.value
        parents = need.read.file.parents
        while not self._escape_of(value, need.read) and (item := _item(value, node, parents.get(node))):
            node, value = parents[node], item
        if not self.facts.holds_traced(value):
            need.kind, need.node, need.value = "input" if self.facts.held_nodes(value, "input") else "host", node, value
            self._add(execution, need)
            return
        if isinstance(value, Choice) and need.lexical and not self._escape_of(value, need.read):
            found = [self._escape_of(option, need.read) for option in value.options if not is_none(option)]
            for escape in filter(None, found) if all(found) else ():  # Host code chose, and now passes a name.
                slot = self.facts.slots.of(escape)
                self._add(
                    execution,
                    Need(
                        "value",
                        need.read,
                        node,
                        slot,
                        self._makers(escape),
                        [],
                        escape,
                        part=f"[{slot.name!r}]",
                        handover="name",
                    ),
                )
            if all(found):
                return
        parts = [value] if self._escape_of(value, need.read) else _parts(value)
        escapes = [self._escape_of(part, need.read) for part in parts]
        if not parts or not all(escapes) or not need.lexical and parts != [value]:
            advice = "pass the object that owns it instead, or build and run it in one function"
            refuse(need.read, f"cannot follow the tensor in `{need.read.name}` back to where it is built; {advice}")
        carried = [
            Need(
                "value",
                need.read,
                node,
                self.facts.slots.of(escape),
                self._makers(escape),
                [],
                escape,
                need.lexical,
                value=escape.value,
            )
            for escape in escapes
            if escape
        ]
        if parts != [value]:
            self.displays[node] = value
            labels = (
                [getattr(entry.key, "value", None) for entry in value.entries]
                if isinstance(value, Map)
                else range(len(parts))
            )
            for one, label in zip(carried, labels, strict=True):
                one.part = f"[{label!r}]"
        for one in carried:
            self._add(execution, one)

    def _escape_of(self, value: Value, read: Read) -> Read | None:
        found = [escape for escape in self.escapes.get(id(value), ()) if escape.time < read.time]
        if not found and isinstance(value, Choice):
            each = [self._escape_of(option, read) for option in value.options if not is_none(option)]
            slots = {self.facts.slots.of(one) if one else None for one in each}
            return each[-1] if len(slots) == 1 else None
        return found[-1] if found else None


def _item(value: Value, node: ast.AST, parent: ast.AST | None) -> Value | None:
    """What `parent` picks from the container `value`, if it is a constant subscript or a field."""
    if isinstance(parent, ast.Attribute) and isinstance(value, Seq) and parent.attr in value.fields:
        return value.items[value.fields.index(parent.attr)]
    if not isinstance(parent, ast.Subscript) or parent.value is not node:
        return None
    try:
        key = ast.literal_eval(parent.slice)
    except ValueError:
        return None
    if isinstance(value, Map):
        return next((entry.value for entry in value.entries if getattr(entry.key, "value", None) == key), None)
    if isinstance(value, Seq) and value.exact and isinstance(key, int) and -len(value.items) <= key < len(value.items):
        return value.items[key]
    return None


def _parts(value: Value) -> list[Value]:
    if isinstance(value, Seq) and value.exact and not value.fields:
        return value.items
    if isinstance(value, Map) and value.exact:
        return [entry.value for entry in value.entries]
    return []


def frames_between(unit: Execution, frame: Frame) -> list[Frame]:
    """The calls that lead from a unit's own text down to `frame`, outermost first."""
    frames: list[Frame] = []
    while frame is not unit.frame and frame.caller:
        frames.append(frame)
        frame = frame.caller.frame
    return frames[::-1]


def is_visible(owner: object, scope: Scope | None) -> bool:
    while scope and scope is not owner:
        scope = scope.outer
    return scope is not None


def module_of(scope: Scope) -> Scope:
    while scope.outer and not isinstance(scope, Module):
        scope = scope.outer
    return scope
