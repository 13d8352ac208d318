"""What each unit of step code takes from outside itself."""

from __future__ import annotations

import ast
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal, NoReturn

from migrator.analyse.trace import Definition, Execution, Frame, Read
from migrator.analyse.values import (
    FOREVER,
    Choice,
    Holder,
    Instance,
    Map,
    Node,
    Scope,
    Seq,
    Special,
    Value,
    is_none,
    options,
    stands_for_many,
)
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import factory_methods
from migrator.plan.restate.expressions import name_argument
from migrator.plan.restate.loops import index_loop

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
        if self.handover != "name":
            return False
        return isinstance(self.read.file.parents[self.node], ast.Compare | ast.If | ast.IfExp)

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
        self.name_lists: set[ast.AST] = set()  # carried containers that now hold the names of their tensors
        self.with_variables: dict[ast.AST, Read] = {}  # carried containers that cannot be written out again
        self._places: dict[Execution, Place] = {}
        self._holds_traced: dict[Slot, bool] = {}
        self._factories = factory_methods(facts.trace)
        for slot in facts.slots.all:
            if slot.kind == "local":
                self._note_escapes(slot)
        for unit in facts.units.by_node.values():
            if unit.in_step:
                for execution in unit.executions:
                    self._collect(execution)
        self.mixed = self._find_mixed()

    def _find_mixed(self) -> dict[ast.AST, ast.AST]:
        """Mentions that are a tensor for one model, and for another a number, a variable or a placeholder.

        Each comes with the expression that gives the tensor, such as `config["scale"]` for `config`.
        """
        kinds: dict[ast.AST, set[str]] = defaultdict(set)
        tensors = {}
        for execution, listed in self.of.items():
            for need in () if execution.frame.speculative else listed:
                if need.lexical and not is_none(need.read.value):
                    kinds[need.read.node].add(need.kind)
                    if need.kind != "host":
                        tensors[need.read.node] = need.node
        return {node: tensors[node] for node, found in kinds.items() if len(found) > 1}

    def as_input(self, need: Need) -> Need | None:
        """A host value that goes where another model has a tensor."""
        node, value, parents = need.node, need.read.value, need.read.file.parents
        whole = self.mixed.get(need.read.node)
        while whole and node is not whole and (item := _item(value, node, parents.get(node))):
            node, value = parents[node], item
        if whole is None or is_none(value):
            return None
        return replace(need, kind="input", node=whole, value=value)

    def _note_escapes(self, slot: Slot) -> None:
        for read in slot.reads:
            if not self.facts.units.in_step(read.execution) and self._makers(read):
                for identity in {id(value) for value in (read.value, *options(read.value))}:
                    self.escapes[identity].append(read)

    def place(self, execution: Execution) -> Place:
        if execution not in self._places:
            self._places[execution] = self._find_place(execution)
        return self._places[execution]

    def _find_place(self, execution: Execution) -> Place:
        frame = execution.frame
        if frame.instance and frame.instance in self.facts.units.models and frame.node not in self._factories:
            return frame.instance
        nodes = self.facts.nodes[execution] or self._nodes_read(execution)
        assert frame.scope
        return frame.scope, nodes[-1].graph if nodes else execution.graph

    def _nodes_read(self, execution: Execution) -> list[Node]:
        held = (value for read in self.facts.reads[execution] for value in self.facts.contents(read.value, read.time))
        return [value for value in held if isinstance(value, Node)]

    def _makers(self, read: Read, before: int = FOREVER) -> list[Definition]:
        return [one for one in read.definitions if one.time < before and self.facts.units.in_step(one.execution)]

    def _collect(self, execution: Execution) -> None:
        for read in self.facts.outer_reads(execution):
            self._collect_read(execution, read)
        for node in self.facts.nodes[execution]:
            for operand in node.inputs:
                self._link_operand(execution, node, operand)

    def _collect_read(self, execution: Execution, read: Read) -> None:
        facts = self.facts
        need = Need("host", read, read.node, facts.slots.of(read), lexical=facts.is_lexical(read))
        makers = self._makers(read, execution.start)
        from_host = [one for one in read.definitions if one.time < execution.start and one not in makers]
        if need.slot.kind == "local" and self._only_reaches_state(execution, read):
            self.escapes[id(read.value)].append(read)
        elif need.slot.kind == "local":
            if not all(facts.holds_input(definition.value) for definition in from_host):
                advice = "give the tensor a name of its own"
                refuse(read, f"`{read.name}` may be a tensor that is built here, or a value from the caller; {advice}")
            need.kind, need.makers, need.seeds = "value", makers, from_host
        elif makers:  # It lies in an attribute, or in an object that step code made.
            needed = self._tensor_makers(need.slot, makers)
            if needed and not self._only_reaches_state(execution, read):
                self._link(execution, needed)
                self._link_changes(execution, read)
                return
        elif any(facts.holds_traced(definition.value, read.time) for definition in from_host):
            self._carry(execution, need)
            return
        elif any(facts.holds_input(definition.value, read.time) for definition in from_host):
            need.kind = "input"
        self._add(execution, need)

    def _tensor_makers(self, slot: Slot, makers: list[Definition]) -> list[Definition]:
        """All of them if the slot ever holds a step's value, and otherwise those that hold an input."""
        if slot not in self._holds_traced:
            self._holds_traced[slot] = any(self.facts.holds_traced(one.value) for one in slot.definitions)
        if self._holds_traced[slot]:
            return makers
        return [maker for maker in makers if self.facts.holds_traced_or_input(maker.value)]

    def _link_operand(self, execution: Execution, node: Node, operand: Node) -> None:
        maker = self.facts.outermost(operand.execution)
        if maker and maker is not execution and operand.time < node.time and self.facts.is_traced(operand):
            self.after[execution].append((maker, operand))
        for marker in operand.inputs:
            if marker.op == "set_shape":  # A shape that was set later.
                setter = self.facts.outermost(marker.execution)
                if setter and setter.end < execution.start:
                    self.after[execution].append((setter, None))

    def _only_reaches_state(self, execution: Execution, read: Read) -> bool:
        """Whether a fetch goes through an object that step code made only to get at a variable."""
        if self.facts.units.by_node[execution.node].role != "fetch" or not isinstance(read.value, Instance):
            return False
        reads = {one.node: one for one in self.facts.reads[execution]}
        while (parent := read.file.parents[read.node]) in reads:
            read = reads[parent]
        return not self.facts.holds_traced_or_input(read.value)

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
            if not isinstance(held, Holder):
                continue
            for mutation in held.mutations:
                changer = self.facts.outermost(mutation.execution)
                if changer and mutation.time < execution.start and self.facts.units.in_step(changer):
                    self.after[execution].append((changer, None))

    def _carry(self, execution: Execution, need: Need) -> None:
        """Follows a value that came through host code back to the slot that it left."""
        read = need.read
        node, value, parents = read.node, read.value, read.file.parents
        while not (escape := self._escape_of(value, read)) and (item := _item(value, node, parents.get(node))):
            node, value = parents[node], item
        if not self.facts.holds_traced(value):
            need.kind = "input" if self.facts.holds_input(value) else "host"
            need.node, need.value = node, value
            found = [need]
        elif escape:
            found = [self._carried(need, node, escape, value=escape.value)]
        elif isinstance(value, Choice):
            found = self._carried_options(need, node, value)
        else:
            found = self._carried_parts(need, node, value)
        for carried in found:
            self._add(execution, carried)

    def _carried(self, need: Need, node: ast.AST, escape: Read, value: Value | None = None) -> Need:
        slot, makers = self.facts.slots.of(escape), self._makers(escape)
        return Need("value", need.read, node, slot, makers, carried=escape, lexical=need.lexical, value=value)

    def _carried_options(self, need: Need, node: ast.AST, choice: Choice) -> list[Need]:
        """Host code chose among tensors, and now passes a name."""
        candidates = [option for option in choice.options if not is_none(option)]
        found = [self._carried(need, node, escape) for escape in self._escapes_of_all(candidates, need)]
        for carried in found:
            carried.part, carried.handover = f"[{carried.slot.name!r}]", "name"
        return found

    def _carried_parts(self, need: Need, node: ast.AST, container: Value) -> list[Need]:
        """Host code put tensors in a container, which the step writes out again."""
        labelled = _labelled_parts(container)
        parts = [(label, part) for label, part in labelled if getattr(part, "kind", "") != "variable"]
        if not parts:
            self.refuse_lost(need.read)
        if len(parts) < len(labelled):
            self.with_variables[node] = need.read
        escapes = self._escapes_of_all([part for _, part in parts], need)
        self.displays[node] = container
        found = [self._carried(need, node, escape, value=escape.value) for escape in escapes]
        for carried, (label, _) in zip(found, parts, strict=True):
            carried.part = f"[{label!r}]"
        return found

    def _escapes_of_all(self, values: list[Value], need: Need) -> list[Read]:
        """One mention can stand for several tensors only in the unit's own text, and if each can be followed."""
        escapes = [escape for value in values if (escape := self._escape_of(value, need.read))]
        if not need.lexical or len(escapes) < len(values):
            self.refuse_lost(need.read)
        return escapes

    def _escape_of(self, value: Value, read: Read) -> Read | None:
        escapes = self.escapes.get(id(value), [])
        if stands_for_many(value) and len({self.facts.slots.of(escape) for escape in escapes}) > 1:
            return None
        for escape in reversed(escapes):
            if escape.time < read.time:
                return escape
        if not isinstance(value, Choice):
            return None
        each = [self._escape_of(option, read) for option in value.options if not is_none(option)]
        slots = {self.facts.slots.of(one) if one else None for one in each}
        return each[-1] if len(slots) == 1 else None

    def refuse_lost(self, read: Read) -> NoReturn:
        index_loop(read, self.facts)
        name_argument(read)
        advice = "pass the object that owns it instead, or build and run it in one function"
        refuse(read, f"cannot follow the tensor in `{read.name}` back to where it is built; {advice}")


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


def _labelled_parts(value: Value) -> list[tuple[object, Value]]:
    """The items of a container that is fully known, each with its index or key."""
    if isinstance(value, Seq) and value.exact and not value.fields:
        return list(enumerate(value.items))
    if isinstance(value, Map) and value.exact:
        return [(getattr(entry.key, "value", None), entry.value) for entry in value.entries]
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
