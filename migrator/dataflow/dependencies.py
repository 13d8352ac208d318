"""What each unit of step code takes from outside itself, and which units must therefore come before it."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Literal

from migrator.analyse.trace import Definition, Execution, Frame, Read, Run
from migrator.analyse.values import (
    FOREVER,
    Api,
    Choice,
    Const,
    External,
    Holder,
    Host,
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
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import Lists
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.units import factory_methods

# The object whose methods hold a unit at run time: an instance of the user's class, or one graph within one scope.
ModelObject = Instance | tuple[Scope, Special]
Link = tuple[Execution, Definition | Node | None]  # an earlier execution, and what a feed can cut to do without it
_LOST = "pass the object that owns it instead, or build and run it in one function"


@dataclass(frozen=True, eq=False, repr=False)
class Operand:
    """One mention of a value from outside the unit."""

    kind: Literal["computed", "input", "host"]  # by another unit, by the caller of the step, or plain Python
    read: Read
    node: ast.AST  # the expression that stands for the value
    symbol: Symbol
    in_own_text: bool  # of the unit, as opposed to a function that it calls
    makers: tuple[Definition, ...] = ()  # in other units
    placeholders: tuple[Definition, ...] = ()  # what a computed one may still be
    escape: Read | None = None  # where the value left the code that made it, if it came through host code
    part: tuple[object, ...] = ()  # its one subscript, where `node` is a container that host code filled
    value: Value | None = None  # of `node`, where that is more than the read

    @property
    def origin(self) -> Read:
        return self.escape or self.read


@dataclass(frozen=True, eq=False, repr=False)
class Dependencies:
    operands: Mapping[Execution, list[Operand]]
    after: Mapping[Execution, list[Link]]
    model: Mapping[Execution, ModelObject]
    escapes: list[Read]  # the mentions of tensors in host code
    containers: Mapping[ast.AST, Value]  # those that host code filled with tensors, which a step writes out again
    # Mentions that are a tensor for one model, and for another a number, a variable or a placeholder. Each comes
    # with the expression that gives the tensor, such as `config["scale"]` for `config`.
    mixed: Mapping[ast.AST, ast.AST]
    selected: Set[Node]  # fetches that host code may or may not pick

    def all_operands(self) -> Iterator[Operand]:
        return (operand for listed in self.operands.values() for operand in listed)

    def leading_to(self, run: Run) -> list[Execution]:
        """The statements of the run's own function that its fetches depend on."""
        return [execution for execution in self.closure(run.fetching) if execution.frame is run.frame]

    def closure(
        self,
        roots: Iterable[Execution],
        cut: Collection[object] = (),
        other_models: Collection[ModelObject] = (),
    ) -> list[Execution]:
        """`roots` and all that they depend on, in order, without following the links in `cut`."""
        found = list(dict.fromkeys(roots))
        seen = set(found)
        for execution in found:
            for earlier, link in self.after[execution]:
                if earlier in seen or link in cut or (execution, link) in cut:
                    continue
                if earlier.frame.instance not in other_models:
                    seen.add(earlier)
                    found.append(earlier)
        return sorted(found, key=lambda execution: execution.start)

    def as_input(self, operand: Operand) -> Operand | None:
        """A host value that goes where another model has a tensor."""
        if (whole := self.mixed.get(operand.read.node)) is None:
            return None
        node, value, parents = operand.node, operand.read.value, operand.read.file.parents
        while node is not whole and (item := picked_item(value, node, parents.get(node))):
            node, value = parents[node], item
        return None if is_none(value) else replace(operand, kind="input", node=whole, value=value)


def find_dependencies(facts: Facts) -> Dependencies:
    found = _Collector(facts)
    for unit in facts.units.by_node.values():
        for execution in unit.executions if unit.in_step else ():
            found.collect(execution)
    return Dependencies(
        Lists(found.operands),
        Lists(found.after),
        _Models(facts),
        list(dict.fromkeys(read for reads in found.escapes.values() for read in reads)),
        found.containers,
        _mixed(found.operands),
        {node for node in facts.trace.nodes if _is_selected(node, facts)},
    )


def _is_selected(node: Node, facts: Facts) -> bool:
    """A step sees only the nodes of the model that it is called on, so to choose among models selects none."""
    if "selected" in node.traits:
        return True
    makers = (one.frame.instance for one in node.execution.chain())
    return "selected with its object" in node.traits and not any(maker in facts.units.models for maker in makers)


class _Models(dict[Execution, ModelObject]):
    """The model of each execution of a unit, found on demand."""

    def __init__(self, facts: Facts) -> None:
        self._facts, self._factories = facts, factory_methods(facts.trace)

    def __missing__(self, execution: Execution) -> ModelObject:
        facts, frame = self._facts, execution.frame
        if frame.instance and frame.instance in facts.units.models and frame.node not in self._factories:
            return self.setdefault(execution, frame.instance)
        held = (value for read in facts.reads[execution] for value in facts.contents(read.value, read.time))
        nodes = facts.nodes[execution] or [value for value in held if isinstance(value, Node)]
        assert frame.scope
        return self.setdefault(execution, (frame.scope, nodes[-1].graph if nodes else execution.graph))


def _mixed(operands: Mapping[Execution, list[Operand]]) -> dict[ast.AST, ast.AST]:
    kinds: dict[ast.AST, set[str]] = defaultdict(set)
    tensors = {}
    for execution, listed in operands.items():
        for operand in () if execution.frame.speculative else listed:
            if not is_none(operand.read.value):
                kinds[operand.read.node].add(operand.kind)
                if operand.kind != "host":
                    tensors[operand.read.node] = operand.node
    return {node: tensors[node] for node, found in kinds.items() if len(found) > 1}


class _Collector:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.operands: dict[Execution, list[Operand]] = defaultdict(list)
        self.after: dict[Execution, list[Link]] = defaultdict(list)
        self.escapes: dict[Value, list[Read]] = defaultdict(list)
        self.containers: dict[ast.AST, Value] = {}
        self._holds_traced: dict[Symbol, bool] = {}
        for read in (read for symbol in facts.symbols.all if symbol.kind == "local" for read in symbol.reads):
            if not facts.units.in_step(read.execution) and self._makers(read):
                for value in dict.fromkeys((read.value, *options(read.value))):
                    self.escapes[value].append(read)

    def collect(self, execution: Execution) -> None:
        for read in self.facts.outer_reads(execution):
            for operand in self._operands_of(read, execution):
                self.operands[execution].append(operand)
                if operand.kind == "computed":
                    self._link(execution, operand.makers, operand.origin)
        for node in self.facts.nodes[execution]:
            for tensor in node.inputs:
                self._link_tensor(execution, node, tensor)

    def _makers(self, read: Read, before: int = FOREVER) -> tuple[Definition, ...]:
        return tuple(one for one in read.definitions if one.time < before and self.facts.units.in_step(one.execution))

    def _operands_of(self, read: Read, execution: Execution) -> list[Operand]:
        facts = self.facts
        symbol, in_own_text = facts.symbols.of(read), facts.is_lexical(read)
        if symbol.kind != "local" and len(read.definitions) == 1 and self._is_plain(read.definitions[0]):
            return [Operand("host", read, read.node, symbol, in_own_text)]
        makers = self._makers(read, execution.start)
        from_host = tuple(one for one in read.definitions if one.time < execution.start and one not in makers)
        if symbol.kind == "local" and self._only_reaches_state(execution, read):
            self.escapes[read.value].append(read)
        elif symbol.kind == "local":
            if not all(facts.holds_input(definition.value) for definition in from_host):
                advice = "give the tensor a name of its own"
                refuse(read, f"`{read.name}` may be a tensor that is built here, or a value from the caller; {advice}")
            return [Operand("computed", read, read.node, symbol, in_own_text, makers, from_host)]
        elif makers:  # It lies in an attribute, or in an object that step code made.
            needed = self._tensor_makers(symbol, makers)
            if needed and not self._only_reaches_state(execution, read):
                self._link(execution, needed, read)
                return []
        elif any(facts.holds_traced(definition.value, read.time) for definition in from_host):
            return self._follow_back(Operand("host", read, read.node, symbol, in_own_text))
        elif any(facts.holds_input(definition.value, read.time) for definition in from_host):
            return [Operand("input", read, read.node, symbol, in_own_text)]
        return [Operand("host", read, read.node, symbol, in_own_text)]

    def _is_plain(self, made: Definition) -> bool:
        """Most mentions are of `tf`, of a setting or of a helper."""
        is_data = type(made.value) in (Api, External, Const, Host)
        return is_data and not self.facts.units.in_step(made.execution)

    def _tensor_makers(self, symbol: Symbol, makers: tuple[Definition, ...]) -> list[Definition]:
        """All of them if the symbol ever holds a step's value, and otherwise those that hold an input."""
        if symbol not in self._holds_traced:
            self._holds_traced[symbol] = any(self.facts.holds_traced(one.value) for one in symbol.definitions)
        return [one for one in makers if self._holds_traced[symbol] or self.facts.holds_traced_or_input(one.value)]

    def _only_reaches_state(self, execution: Execution, read: Read) -> bool:
        """Whether a fetch goes through an object that step code made only to get at a variable."""
        if self.facts.units.role_of(execution) != "fetch" or not isinstance(read.value, Instance):
            return False
        reads = {one.node: one for one in self.facts.reads[execution]}
        while (parent := read.file.parents[read.node]) in reads:
            read = reads[parent]
        return not self.facts.holds_traced_or_input(read.value)

    def _link(self, execution: Execution, makers: Iterable[Definition], read: Read) -> None:
        """To the units that bind the value, and to those that have changed it since."""
        facts, links = self.facts, self.after[execution]
        for definition in makers:
            if (maker := facts.outermost(definition.execution)) and maker is not execution:
                links.append((maker, definition))
        for held in facts.contents(read.value, read.time):
            for mutation in held.mutations if isinstance(held, Holder) else ():
                changer = facts.outermost(mutation.execution)
                if changer and mutation.time < execution.start and facts.units.in_step(changer):
                    links.append((changer, None))

    def _link_tensor(self, execution: Execution, node: Node, tensor: Node) -> None:
        maker = self.facts.outermost(tensor.execution)
        if maker and maker is not execution and tensor.time < node.time and self.facts.is_traced(tensor):
            self.after[execution].append((maker, tensor))
        for marker in tensor.inputs:
            if marker.op == "set_shape":  # A shape that was set later.
                setter = self.facts.outermost(marker.execution)
                if setter and setter.end < execution.start:
                    self.after[execution].append((setter, None))

    def _follow_back(self, operand: Operand) -> list[Operand]:
        """From a value that came through host code to the symbol that it escaped from."""
        read = operand.read
        node, value, parents = read.node, read.value, read.file.parents
        while not (escape := self._escape_of(value, read)) and (item := picked_item(value, node, parents.get(node))):
            node, value = parents[node], item
        operand = replace(operand, node=node)
        if not self.facts.holds_traced(value):
            return [replace(operand, kind="input" if self.facts.holds_input(value) else "host", value=value)]
        if escape:
            return [self._escaped(operand, escape)]
        # A container that host code filled with tensors is written out again in the step.
        parts = dict(_labelled_parts(value))
        escapes = {label: found for label, part in parts.items() if (found := self._escape_of(part, read))}
        if not operand.in_own_text or not parts or len(escapes) < len(parts):
            refuse(read, f"cannot follow the tensor in `{read.name}` back to where it is built; {_LOST}")
        self.containers[node] = value
        return [replace(self._escaped(operand, escape), part=(label,)) for label, escape in escapes.items()]

    def _escaped(self, operand: Operand, escape: Read) -> Operand:
        symbol, makers = self.facts.symbols.of(escape), self._makers(escape)
        return replace(operand, kind="computed", symbol=symbol, makers=makers, escape=escape, value=escape.value)

    def _escape_of(self, value: Value, read: Read) -> Read | None:
        # A fetch that only reaches a variable hands the object on to nobody.
        escapes = [one for one in self.escapes.get(value, []) if not self.facts.units.in_step(one.execution)]
        symbol_of = self.facts.symbols.of
        if stands_for_many(value) and len(set(map(symbol_of, escapes))) > 1:
            return None
        # A name that only may hold the value, as after a loop, comes last.
        earlier = (escape for escape in escapes if escape.time < read.time)
        latest = max(earlier, key=lambda escape: (escape.value is value, escape.time), default=None)
        if latest or not isinstance(value, Choice):
            return latest
        each = [self._escape_of(option, read) for option in value.options if not is_none(option)]
        return each[-1] if len({symbol_of(one) if one else None for one in each}) == 1 else None


def picked_item(value: Value, node: ast.AST, parent: ast.AST | None) -> Value | None:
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
