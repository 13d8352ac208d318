"""How a method gets at the host values that its statements read where they stood."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Execution, Read
from migrator.analyse.values import Api, Instance, Scope, Special, options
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
            self.owned[slot] = (
                home,
                home.names.fresh(
                    slot.name, f"{slot.name}_" if slot.name.endswith(("name", "variables")) else slot.name
                ),
            )

    def can_own(self, slot: Slot) -> bool:
        frame = slot.definitions[0].execution.frame.node
        return all(
            isinstance(one.node, ast.Name)
            and one.execution.frame.node is frame
            and one.owner is one.execution.frame.scope
            and self.facts.units.of(one.execution)
            for one in slot.definitions
        )

    def plan(self, unit: Unit) -> None:
        for execution in unit.executions:
            home = self.homes.of_unit(execution)
            needs = self.needs.of[execution]
            replaced = [need.node for need in needs if need.kind != "host" and need.lexical]
            for need in needs:
                read = need.read
                if need.kind == "host" and need.lexical and not any(encloses(node, read.node) for node in replaced):
                    if not self._stays(read, execution, home) and self.names.keys().isdisjoint(
                        read.file.ancestors(read.node)
                    ):
                        self._move(read, execution, home)

    def _stays(self, read: Read, execution: Execution, home: Home) -> bool:
        if getattr(read.node, "id", "") == "self" and not home.cls:
            return False  # A new class within a method has a `self` of its own.
        if self.facts.slots.of(read).kind == "owned" and not self.replay.is_changed(read):
            return True
        if (
            read.value is execution.frame.instance
            and isinstance(read.node, ast.Name)
            or isinstance(read.value, Api)
            and read.node in self.facts.trace.references
            and is_imported(read)
        ):
            return True
        if is_session_like(read):
            return True
        if (
            self.replay.is_changed_by_steps(read.value)
            and not self.replay.is_rebound(read)
            and (home.sees_name(read) or not isinstance(read.node, ast.Name))
        ):
            return True  # Its reads are frozen one by one.
        return (not isinstance(read.node, ast.Name) or home.sees_name(read)) and self.is_stable(read)

    def is_stable(self, read: Read) -> bool:
        return not self.replay.is_rebound(read) and not self.replay.is_changed(read)

    def _move(self, read: Read, execution: Execution, home: Home) -> None:
        slot = self.facts.slots.of(read)
        is_state = bool(self.facts.held_nodes(read.value, "variable", read.time))
        is_unsure = all(
            any(one.undecided and not one.covers(read.time) for one in made.execution.chain())
            for made in read.definitions
        )
        is_local = isinstance(read.owner, Scope) and read.owner is execution.frame.scope
        if is_local and (is_state or is_unsure) and self.can_own(slot) and not self.replay.is_changed(read):
            self.own(slot, home)
            return
        node = chain_around(read) if self.replay.is_changed(read) else read.node
        self.names[node] = f"self.{self.capture(node, read, execution)}"

    def capture(self, node: ast.AST, read: Read, execution: Execution) -> str:
        """The attribute that keeps the value which `node` has where its unit stands."""
        home, slot = self.homes.of_unit(execution), self.facts.slots.of(read)
        if node is read.node and (existing := self._already_kept(read, execution)):
            return existing
        changes = self.replay.is_changed(read) and not self.replay.is_changed_by_steps(read.value)
        versions = (
            frozenset(one.node for one in read.definitions),
            execution.node if changes else execution.file.parents[execution.node],
        )
        key = home, (slot, ast.dump(node), versions)
        self.capturing.add(self.facts.units.by_node[execution.node])
        if key not in self._attributes:
            wish = (dotted_parts(node) or [slot.name])[-1].replace("self", "owner")
            name = self._attributes[key] = home.names.fresh(
                wish, f"initial_{wish}" if not self.is_stable(read) else f"_{wish}"
            )
            value = self.edits.bare(node)
            if is_iterator(read.value):
                value = f"list({value})"
            elif changes:
                is_plain = not any(
                    isinstance(one, Instance) or hasattr(one, "kind") and not hasattr(one, "items")
                    for one in self.facts.contents(read.value)
                )
                value = f"{use('copy:')}.{'deepcopy' if is_plain else 'copy'}({value})"
            self.before[execution.node].append(f"{home.this}.{name} = {value}")
            home.keeps_host_values = True
        return self._attributes[key]

    def _already_kept(self, read: Read, execution: Execution) -> str | None:
        """The attribute of a `self.size = size` that the method has already."""
        instance = execution.frame.instance
        if instance is None or not self.is_stable(read):
            return None
        for other in self.facts.slots.of(read).reads:
            statement = other.execution.node
            if other.frame is read.frame and other.time < execution.start and other.definitions == read.definitions:
                if (
                    isinstance(statement, ast.Assign)
                    and statement.value is other.node
                    and len(parts := dotted_parts(statement.targets[0])) == 2
                ):
                    is_sure = other.execution.parent is None or other.execution.parent.covers(read.time)
                    if parts[0] == "self" and is_sure and not self.facts.units.in_step(other.execution):
                        if all(
                            one.time < execution.start and (one.time < other.time or one.execution is other.execution)
                            for one in self.facts.rebindings[instance, parts[1]]
                        ):
                            return parts[1]
        return None

    def reach(self, node: ast.AST, execution: Execution, base: str | None, home: Home) -> str | None:
        """`node`, a host expression of a unit, as a method of `home` can write it.

        `base` is how that method refers to the unit's own model, or None for a unit that goes with its run.
        """
        root = node
        while (
            isinstance(root, ast.Attribute) or isinstance(root, ast.Subscript) and isinstance(root.slice, ast.Constant)
        ):
            root = root.value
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
        return f"{base}.{self.capture(root, read, execution)}{rest}" if base and self.facts.is_lexical(read) else None


def is_imported(read: Read) -> bool:
    return all(isinstance(one.node, ast.alias) for one in read.definitions)
