"""What models keep in attributes: their state, their optimizers, and the host values that their statements read."""

from __future__ import annotations

import ast
import itertools
import keyword
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Literal

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Execution, Read
from migrator.analyse.values import Api, Host, Instance, Node, Special, Value, options
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import line_of, refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.symbols import Kind, Symbol
from migrator.dataflow.units import Unit, encloses
from migrator.plan.data.models import Assign, Line
from migrator.plan.data.values import SELF, Index, Ref
from migrator.plan.models.classes import ModelClass, ModelClasses
from migrator.plan.models.optimizers import optimizer_names
from migrator.plan.models.setups import can_become_attribute
from migrator.plan.replay.stability import Stability, chain_around, is_iterator, may_be_endless, reaches_flags


@dataclass(frozen=True, eq=False, repr=False)
class Attributes:
    """A stage that needs more of them fills in a `copy`, and gives that back."""

    taken: dict[object, frozenset[str]]  # the names of members, by family of classes
    owned: dict[Symbol, tuple[ModelClass, str]] = field(default_factory=dict)  # plain names that become attributes
    captured: dict[tuple[ModelClass, Hashable], str] = field(default_factory=dict)  # host values
    flags: dict[Unit, tuple[ModelClass, str]] = field(default_factory=dict)  # whether the program reached a unit
    mentions: dict[ast.AST, Ref] = field(default_factory=dict)  # what these become inside methods
    setters: dict[ast.AST, tuple[Line, ...]] = field(default_factory=dict)  # the lines that stay where a unit stood
    capturing: set[Unit] = field(default_factory=set)
    captured_values: list[tuple[ModelClass, Value]] = field(default_factory=list)  # all that `captured` may hold
    lifted: dict[Node, Execution] = field(default_factory=dict)  # variables that the set-up makes for these units
    set_aside: set[ast.AST] = field(default_factory=set)  # the expressions that only it evaluates

    def copy(self) -> Attributes:
        return replace(self, **{part.name: getattr(self, part.name).copy() for part in fields(self)})

    def kind(self, symbol: Symbol) -> Kind:
        return "owned" if symbol in self.owned else symbol.kind

    def fresh(self, family: object, *wishes: str) -> str:
        """The first wish that is free, or else the first with a number."""
        wishes = tuple(re.sub(r"^(\d+)_(.*)", r"\2_\1", wish) for wish in wishes)
        wishes = tuple(wish if wish.isidentifier() else f"value_{wish}" for wish in wishes)
        names = itertools.chain(wishes, (f"{wishes[0].rstrip('_')}_{number}" for number in itertools.count(2)))
        name = next(name for name in names if name not in self.taken[family] and not keyword.iskeyword(name))
        self.taken[family] |= {name}
        return name

    def own(self, symbol: Symbol, cls: ModelClass) -> None:
        if symbol not in self.owned:
            fallback = f"{symbol.name}_" if symbol.name.endswith(("name", "variables")) else symbol.name
            self.owned[symbol] = cls, self.fresh(cls.family, symbol.name, fallback)

    def set_at(self, statement: ast.AST, line: Line) -> None:
        self.setters[statement] = (*self.setters.get(statement, ()), line)

    def set_no_later_than(self, statement: ast.AST, target: Ref) -> None:
        """Moves the line that sets an attribute up its block. Steps ask for attributes in any order."""
        for place, lines in list(self.setters.items()):
            own = [line for line in lines if isinstance(line, Assign) and line.target == target]
            if own and line_of(place) > line_of(statement):
                self.setters[place] = tuple(line for line in lines if line not in own)
                if not self.setters[place]:
                    del self.setters[place]
                self.set_at(statement, own[0])


@dataclass(frozen=True, eq=False, repr=False)
class Lifted:
    """A call in a model's code that makes a layer or a variable. The set-up makes that instead."""

    call: ast.Call
    unit: Unit
    variables: list[Node]
    wishes: tuple[str, ...] = ()  # for the name of a layer
    inputs: ast.expr | None = None  # of a layer
    symbol: Symbol | None = None  # of a variable


def find_attributes(
    flow: Dataflow,
    classes: ModelClasses,
    stability: Stability,
    hoisted: Mapping[ast.AST | None, Unit],
    lifted: Iterable[Lifted] = (),
) -> Attributes:
    facts, attributes = flow.facts, Attributes(dict(classes.taken))
    for execution in (execution for unit in flow.held for execution in unit.executions):
        for made in facts.definitions[execution]:
            if (symbol := facts.symbols.of(made)).kind == "owned":
                if not can_become_attribute(symbol, facts):
                    cause = f"`{made.name}` is set by graph code and also bound elsewhere"
                    refuse(made, f"{cause}; give one of them another name")
                attributes.own(symbol, classes.of_unit[execution])
    for cls, setup in classes.setups.items():
        for symbol in itertools.chain.from_iterable(setup.values()):
            attributes.own(symbol, cls)
    for one in lifted:
        _lift(one, classes.of_unit[one.unit.executions[0]], attributes, flow.facts)
    for site, unit in hoisted.items():
        cls, method = classes.of_unit[unit.executions[0]], site and unit.file.parents[site]
        assert isinstance(method, ast.Attribute)
        name = attributes.fresh(cls.family, *optimizer_names(unit.file.statement_of(method), len(hoisted)))
        attributes.set_at(unit.node, Assign(cls.this.then(name), method.value))
        attributes.mentions[method] = SELF.then(name, method.attr)
        attributes.capturing.add(unit)
    captures = Captures(flow, classes, stability, attributes)
    for execution in (execution for unit in flow.held for execution in unit.executions):
        captures.keep_host_values(execution)
    _check_hidden_self(flow, classes, attributes)
    return attributes


def _check_hidden_self(flow: Dataflow, classes: ModelClasses, attributes: Attributes) -> None:
    """A name that becomes `self.name` means another object within a new class."""
    for symbol, (owner, _) in attributes.owned.items():
        for read in symbol.reads if owner.authors else ():
            unit = flow.facts.outermost(read.execution)
            reader = classes.of_unit.get(unit) if unit and flow.facts.is_lexical(read) else None
            if reader and not reader.authors and read.node not in attributes.mentions:
                refuse(read, f"graph code in an inner function reads `{read.name}`; make that function a method")


def _lift(lifted: Lifted, cls: ModelClass, attributes: Attributes, facts: Facts) -> None:
    call, symbol = lifted.call, lifted.symbol
    if symbol is None:
        name = attributes.fresh(cls.family, *lifted.wishes)
        attributes.mentions[call.func] = SELF.then(name)
    elif symbol.kind == "local":
        name = attributes.fresh(cls.family, symbol.name, f"{symbol.name}_variable")
        attributes.mentions.update(dict.fromkeys(symbol.mentions, SELF.then(name)))
    else:
        name = attributes.owned[symbol][1] if symbol in attributes.owned else symbol.name
    given = [call.func, *call.args, *(one.value for one in call.keywords)]
    attributes.set_aside.update(part for part in given if part is not lifted.inputs)
    attributes.lifted.update({node: unit for node in lifted.variables if (unit := facts.outermost(node.execution))})
    whole = lifted.unit.file.statement_of(call) if symbol else None
    attributes.set_at(lifted.unit.node, Assign(cls.this.then(name), call, instead_of=whole))
    attributes.capturing.add(lifted.unit)


def is_session_like(read: Read) -> bool:
    return any(isinstance(one, Special) and one.kind in ("session", "config") for one in options(read.value))


def is_spelled_out(read: Read) -> bool:
    """Whether it names a part of TensorFlow by an import, or by an alias that goes and is written out instead."""
    if not isinstance(read.value, Api) or reaches_flags(read):  # The program may set those.
        return False
    is_gone = read.value.row is not None and not read.value.row.target
    return is_gone or all(isinstance(definition.node, ast.alias) for definition in read.definitions)


class Captures:
    """Adds to `attributes` what a method needs to get at the host values that its statements read where they stood."""

    def __init__(self, flow: Dataflow, classes: ModelClasses, stability: Stability, attributes: Attributes) -> None:
        self.flow, self.facts, self.classes = flow, flow.facts, classes
        self.stability, self.attributes = stability, attributes

    def keep_host_values(self, execution: Execution) -> None:
        cls, mentions = self.classes.of_unit[execution], self.attributes.mentions
        operands = [operand for operand in self.flow.deps.operands[execution] if operand.in_own_text]
        tensors = [operand.node for operand in operands if operand.kind != "host"]
        for read in (operand.read for operand in operands if operand.kind == "host"):
            if any(encloses(tensor, read.node) for tensor in tensors) or self._stays(read, execution, cls):
                continue
            around = [read.node, *read.file.ancestors(read.node)]
            if not mentions.keys().isdisjoint(around[1:]) or not self.attributes.set_aside.isdisjoint(around):
                continue
            symbol, is_changed = self.facts.symbols.of(read), self.stability.is_changed(read)
            is_state = bool(self.facts.held_nodes(read.value, "variable", read.time))
            is_local = read.owner is execution.frame.scope and can_become_attribute(symbol, self.facts)
            if is_local and not is_changed and (is_state or _may_be_unbound(read)):
                self.attributes.own(symbol, cls)
            else:
                alike = (one for one in symbol.reads if one.node is read.node and execution.covers(one.time))
                if any(execution.covers(made.time) for one in alike for made in one.definitions):
                    refuse(read, f"graph code reads `{read.name}` both before and after it sets it; use a local")
                node = chain_around(read) if is_changed else read.node
                if isinstance(getattr(node, "ctx", None), ast.Store):
                    refuse(
                        read, f"graph code changes `{ast.unparse(node)}`, as each trace would again; change it before"
                    )
                mentions[node] = SELF.then(self._capture(node, read, execution))

    def _stays(self, read: Read, execution: Execution, cls: ModelClass) -> bool:
        """Whether the mention gives the same value in a method, as it is written."""
        is_name, stability = isinstance(read.node, ast.Name), self.stability
        if getattr(read.node, "id", "") == "self" and not cls.authors:
            return False  # A new class within a method has a `self` of its own.
        if self.attributes.kind(self.facts.symbols.of(read)) == "owned" and not stability.is_changed(read):
            return True
        if (is_name and read.value is execution.frame.instance) or is_session_like(read):
            return True
        if read.node in self.facts.trace.references and is_spelled_out(read):
            return True
        if (is_name and not cls.sees_name(read)) or stability.is_rebound(read) or stability.is_reused(read):
            return False
        return stability.steps_change(read.value) or not stability.is_changed(read)  # Then each read is frozen.

    def _capture(self, node: ast.AST, read: Read, execution: Execution) -> str:
        """The attribute that keeps the value which `node` has where its unit stands."""
        cls, symbol, attributes = self.classes.of_unit[execution], self.facts.symbols.of(read), self.attributes
        if node is read.node and (existing := self._already_kept(read, execution)):
            return existing
        changes = self.stability.is_changed(read) and not self.stability.steps_change(read.value)
        # The units of one block share an attribute, unless the value may change between them.
        extent = execution.node if changes else execution.file.parents[execution.node]
        key = cls, (symbol, ast.dump(node), frozenset(definition.node for definition in read.definitions), extent)
        attributes.capturing.add(self.facts.units.by_node[execution.node])
        attributes.captured_values.append((cls, read.value if node is read.node else Host()))
        if key not in attributes.captured:
            wish = (dotted_parts(node) or [symbol.name])[-1].replace("self", "owner")
            fallback = f"_{wish}" if self.stability.is_stable(read) else f"initial_{wish}"
            name = attributes.captured[key] = attributes.fresh(cls.family, wish, fallback)
            attributes.set_at(execution.node, Assign(cls.this.then(name), Ref(node), self._snapshot(read, changes)))
        else:
            attributes.set_no_later_than(execution.node, cls.this.then(attributes.captured[key]))
        return attributes.captured[key]

    def _snapshot(self, read: Read, changes: bool) -> Literal["", "list", "copy", "deepcopy"]:
        if is_iterator(read.value) and may_be_endless(read.value, self.facts):
            refuse(read, f"each trace would take more items from `{read.name}`; take them before the graph code")
        if is_iterator(read.value) or not changes:
            return "list" if is_iterator(read.value) else ""
        if isinstance(read.value, Host) and any(map(self.facts.units.in_step, read.value.root.changes)):
            refuse(read, f"graph code both reads `{read.name}` and changes it in place; change it in a line of its own")
        holds_objects = any(isinstance(held, Instance | Node | Special) for held in self.facts.contents(read.value))
        return "copy" if holds_objects else "deepcopy"

    def _already_kept(self, read: Read, execution: Execution) -> str | None:
        """The attribute of a `self.size = size`, or of a `size = self.size`, that the method has already."""
        instance = execution.frame.instance
        if alias := self._aliased_attribute(read, execution):
            return alias
        for other in self.facts.symbols.of(read).reads if instance and self.stability.is_stable(read) else ():
            if other.frame is not read.frame or other.time >= execution.start or other.definitions != read.definitions:
                continue
            match other.execution.node:
                case ast.Assign([ast.Attribute(ast.Name("self"), name), *_], value) if value is other.node:
                    is_sure = other.execution.parent is None or other.execution.parent.covers(read.time)
                    later = (made for made in self.facts.rebindings[instance, name] if made.time >= other.time)
                    lasts = all(made.execution is other.execution and made.time < execution.start for made in later)
                    if is_sure and lasts and not self.facts.units.in_step(other.execution):
                        return name
        return None

    def _aliased_attribute(self, read: Read, execution: Execution) -> str | None:
        """Only one that host code sets just once on each instance."""
        match [(made, made.execution.node) for made in read.definitions]:
            case [(made, ast.Assign([ast.Name()], ast.Attribute(ast.Name("self"), name)))]:
                bindings = self.facts.rebindings[execution.frame.instance, name]
                setters = self.facts.symbols.of(bindings[0]).definitions if len(bindings) == 1 else []
                is_set_once = 0 < len(setters) == len({one.owner for one in setters if one.node is bindings[0].node})
                if is_set_once and made.execution.frame is execution.frame and self.stability.is_stable(read):
                    return None if self.facts.units.in_step(bindings[0].execution) else name
        return None

    def reach(self, node: ast.AST, execution: Execution, base: Ref | None, cls: ModelClass | None) -> Ref | None:
        """`node`, a host expression of a unit, as a method of `cls` can write it. Without one, through the model.

        `base` is how that method refers to the unit's own model, or None for a unit that goes with its run.
        """
        (root, path), reads = _split(node), self.facts.reads[execution]
        read = next((one for one in reads if one.node is root), None)
        if read is None or not isinstance(root, ast.Name):
            first = next((one for one in reads if encloses(node, one.node)), None)
            return base.then(self._capture(node, first, execution)) if base and first else None
        symbol, owned = self.facts.symbols.of(read), self.attributes.owned
        if base and read.value is self.flow.deps.model[execution]:
            return base.then(*path)
        if symbol in owned and owned[symbol][0].authors:
            return base and base.then(owned[symbol][1], *path)
        if cls and cls.sees_name(read) and self.stability.is_stable(read) and root.id != "self":
            # The first mention makes references to one value equal. An argument will not do, as it may be removed.
            names = (one.node for one in symbol.reads if one.file is read.file and dotted_parts(one.node) == [root.id])
            names = (one for one in names if not isinstance(read.file.parents[one], ast.Call | ast.keyword))
            return Ref(next(names, root), path)
        is_in_sight = self.facts.is_lexical(read) or read.owner is execution.frame.scope
        return base.then(self._capture(root, read, execution), *path) if base and is_in_sight else None


def _split(node: ast.AST) -> tuple[ast.AST, tuple[str | Index, ...]]:
    """`a`, and the rest, of `a.b[0].c`."""
    match node:
        case ast.Attribute(value, name):
            root, path = _split(value)
            return root, (*path, name)
        case ast.Subscript(value, ast.Constant(key)):
            root, path = _split(value)
            return root, (*path, Index(key))
    return node, ()


def _may_be_unbound(read: Read) -> bool:
    """Whether the program may come to the read without having made any of its definitions."""
    chains = (definition.execution.chain() for definition in read.definitions)
    return all(any(around.undecided and not around.covers(read.time) for around in chain) for chain in chains)
