"""How a method gets at the host values that its statements read where they stood."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Definition, Execution, Read
from migrator.analyse.values import Api, Instance, Node, Special, options
from migrator.plan.edits import Edits, Line, use
from migrator.plan.flow.facts import Facts
from migrator.plan.flow.needs import Needs
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit, encloses
from migrator.plan.models.homes import Home, Homes
from migrator.plan.replay.host_work import Replay
from migrator.plan.replay.stability import chain_around, is_iterator


def is_session_like(read: Read) -> bool:
    return any(isinstance(one, Special) and one.kind in ("session", "config") for one in options(read.value))


def is_spelled_out(read: Read) -> bool:
    """Whether it names a part of TensorFlow by an import, or by an alias that goes and is written out instead."""
    if not isinstance(read.value, Api):
        return False
    is_gone = read.value.row is not None and not read.value.row.target
    return is_gone or all(isinstance(definition.node, ast.alias) for definition in read.definitions)


class Captures:
    def __init__(self, facts: Facts, needs: Needs, replay: Replay, homes: Homes, edits: Edits) -> None:
        self.facts, self.needs, self.replay, self.homes, self.edits = facts, needs, replay, homes, edits
        self.before: dict[ast.AST, list[Line]] = defaultdict(list)  # what stays where a unit stood
        self.names: dict[ast.AST, str] = {}  # mentions that become attributes, inside methods
        self.capturing: set[Unit] = set()
        self.owned: dict[Slot, tuple[Home, str]] = {}
        self._attributes: dict[tuple[Home, object], str] = {}

    def own(self, slot: Slot, home: Home) -> None:
        """Makes a plain name an attribute of the model, wherever it is mentioned."""
        if slot not in self.owned:
            slot.kind = "owned"
            fallback = f"{slot.name}_" if slot.name.endswith(("name", "variables")) else slot.name
            self.owned[slot] = home, home.names.fresh(slot.name, fallback)

    def can_own(self, slot: Slot) -> bool:
        function = slot.definitions[0].execution.frame.node
        return all(self._is_local_name(definition, function) for definition in slot.definitions)

    def _is_local_name(self, definition: Definition, function: ast.AST) -> bool:
        frame = definition.execution.frame
        if not isinstance(definition.node, ast.Name) or self.facts.units.of(definition.execution) is None:
            return False
        return frame.node is function and definition.owner is frame.scope

    def plan(self, unit: Unit) -> None:
        for execution in unit.executions:
            home = self.homes.of_unit(execution)
            for read in self._host_reads(execution):
                if self._stays(read, execution, home):
                    continue
                if self.names.keys().isdisjoint(read.file.ancestors(read.node)):
                    self._move(read, execution, home)

    def _host_reads(self, execution: Execution) -> list[Read]:
        """Those in the unit's own text that are no part of the mention of a tensor."""
        needs = [need for need in self.needs.of[execution] if need.lexical]
        tensors = [need.node for need in needs if need.kind != "host"]
        reads = [need.read for need in needs if need.kind == "host"]
        return [read for read in reads if not any(encloses(node, read.node) for node in tensors)]

    def _stays(self, read: Read, execution: Execution, home: Home) -> bool:
        """Whether the mention gives the same value in a method, as it is written."""
        is_name = isinstance(read.node, ast.Name)
        if getattr(read.node, "id", "") == "self" and not home.cls:
            return False  # A new class within a method has a `self` of its own.
        if self.facts.slots.of(read).kind == "owned" and not self.replay.is_changed(read):
            return True
        if (is_name and read.value is execution.frame.instance) or is_session_like(read):
            return True
        if read.node in self.facts.trace.references and is_spelled_out(read):
            return True
        if is_name and not home.sees_name(read):
            return False
        if self.replay.is_changed_by_steps(read.value) and not self.replay.is_rebound(read):
            return True  # Its reads are frozen one by one.
        return self.is_stable(read)

    def is_stable(self, read: Read) -> bool:
        return not self.replay.is_rebound(read) and not self.replay.is_changed(read)

    def _move(self, read: Read, execution: Execution, home: Home) -> None:
        slot = self.facts.slots.of(read)
        is_state = bool(self.facts.held_nodes(read.value, "variable", read.time))
        is_unsure = all(_is_unsure(definition, read) for definition in read.definitions)
        is_changed = self.replay.is_changed(read)
        if read.owner is execution.frame.scope and (is_state or is_unsure) and self.can_own(slot) and not is_changed:
            self.own(slot, home)
            return
        node = chain_around(read) if is_changed else read.node
        self.names[node] = f"self.{self.capture(node, read, execution)}"

    def capture(self, node: ast.AST, read: Read, execution: Execution) -> str:
        """The attribute that keeps the value which `node` has where its unit stands."""
        home, slot = self.homes.of_unit(execution), self.facts.slots.of(read)
        if node is read.node and (existing := self._already_kept(read, execution)):
            return existing
        changes = self.replay.is_changed(read) and not self.replay.is_changed_by_steps(read.value)
        # The units of one block share an attribute, unless the value may change between them.
        extent = execution.node if changes else execution.file.parents[execution.node]
        key = home, (slot, ast.dump(node), frozenset(definition.node for definition in read.definitions), extent)
        self.capturing.add(self.facts.units.by_node[execution.node])
        if key not in self._attributes:
            wish = (dotted_parts(node) or [slot.name])[-1].replace("self", "owner")
            fallback = f"_{wish}" if self.is_stable(read) else f"initial_{wish}"
            name = self._attributes[key] = home.names.fresh(wish, fallback)
            self.before[execution.node].append(f"{home.this}.{name} = {self._snapshot(node, read, changes)}")
            home.keeps_host_values = True
        return self._attributes[key]

    def _snapshot(self, node: ast.AST, read: Read, changes: bool) -> str:
        text = self.edits.bare(node)
        if is_iterator(read.value):
            return f"{self.facts.builtin('list')}({text})"
        if not changes:
            return text
        holds_objects = any(isinstance(held, Instance | Node | Special) for held in self.facts.contents(read.value))
        return f"{use('copy:')}.{'copy' if holds_objects else 'deepcopy'}({text})"

    def _already_kept(self, read: Read, execution: Execution) -> str | None:
        """The attribute of a `self.size = size` that the method has already."""
        instance = execution.frame.instance
        if instance is None or not self.is_stable(read):
            return None
        for other in self.facts.slots.of(read).reads:
            if other.frame is not read.frame or other.time >= execution.start or other.definitions != read.definitions:
                continue
            name = _attribute_set_from(other)
            is_sure = other.execution.parent is None or other.execution.parent.covers(read.time)
            if name is None or not is_sure or self.facts.units.in_step(other.execution):
                continue
            later = (binding for binding in self.facts.rebindings[instance, name] if binding.time >= other.time)
            if all(binding.execution is other.execution and binding.time < execution.start for binding in later):
                return name
        return None

    def reach(self, node: ast.AST, execution: Execution, base: str | None, home: Home) -> str | None:
        """`node`, a host expression of a unit, as a method of `home` can write it.

        `base` is how that method refers to the unit's own model, or None for a unit that goes with its run.
        """
        root = _root_of(node)
        read = next((one for one in self.facts.reads[execution] if one.node is root), None)
        if read is None or not isinstance(root, ast.Name):
            first = next((one for one in self.facts.reads[execution] if encloses(node, one.node)), None)
            return f"{base}.{self.capture(node, first, execution)}" if base and first else None
        rest = ast.unparse(node).removeprefix(root.id)
        slot = self.facts.slots.of(read)
        if base and read.value is self.needs.place(execution):
            return base + rest
        if slot in self.owned and self.owned[slot][0].cls:
            return f"{base}.{self.owned[slot][1]}{rest}" if base else None
        if home.sees_name(read) and self.is_stable(read) and root.id != "self":
            return self.edits.outer_name(root, (slot, home)) + rest
        is_in_sight = self.facts.is_lexical(read) or read.owner is execution.frame.scope
        return f"{base}.{self.capture(root, read, execution)}{rest}" if base and is_in_sight else None


def _root_of(node: ast.AST) -> ast.AST:
    """`a`, of `a.b[0].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant):
            break
        node = node.value
    return node


def _is_unsure(definition: Definition, read: Read) -> bool:
    """Whether the program may come to the read without having made the definition."""
    return any(around.undecided and not around.covers(read.time) for around in definition.execution.chain())


def _attribute_set_from(read: Read) -> str | None:
    """`size`, where the read is the value of `self.size = ...`."""
    statement = read.execution.node
    if not isinstance(statement, ast.Assign) or statement.value is not read.node:
        return None
    parts = dotted_parts(statement.targets[0])
    return parts[1] if len(parts) == 2 and parts[0] == "self" else None
