"""Places the new classes. A script's set-up moves into `__init__` for as long as that changes nothing."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import statements_in
from migrator.analyse.trace import Execution
from migrator.analyse.values import Instance, Module, Node, Special
from migrator.plan.edits import TF, Line, Method, NewClass, use
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.models.captures import Captures
from migrator.plan.models.homes import Home

_STATEFUL = ("optimizer", "average", "cell", "layer", "batch_norm_layer", "dropout_layer", "template", "iterator")


class Layout:
    def __init__(self, captures: Captures) -> None:
        self.captures, self.facts, self.homes, self.edits = captures, captures.facts, captures.homes, captures.edits
        self.setup: dict[Home, dict[ast.AST, Unit]] = defaultdict(dict)
        self.after: dict[ast.stmt, list[Line]] = defaultdict(list)  # builds
        self.anchors: dict[Home, ast.stmt] = {}  # the class takes this statement's place, or comes before it

    def find_setup(self) -> None:
        """Statements that make a script's variables and optimizers. What they name becomes the model's."""
        facts = self.facts
        wants_home = not self.homes.all and bool(facts.trace.runs)
        for unit in facts.units.by_node.values():
            execution = unit.executions[0]
            if unit.role != "host" or not isinstance(
                unit.node, ast.Assign | ast.For | ast.With | ast.If | ast.Expr | ast.AnnAssign
            ):
                continue
            creates = any(node.kind == "variable" for node in facts.nodes[execution])
            place = self.captures.needs.place(execution) if creates or self._holds_state(execution) else None
            if (
                place is None
                or isinstance(place, Instance)
                or execution.frame.speculative
                and not self.homes.known(place)
            ):
                continue
            if self.homes.known(place) or creates and wants_home:
                self._add_setup(unit, self.homes.of_unit(execution), creates)

    def _holds_state(self, execution: Execution) -> bool:
        if any(one.kind in _STATEFUL for one in self.facts.specials[execution]):
            return True
        values = [
            held
            for one in self.facts.definitions[execution]
            if self.facts.is_lexical(one)
            for held in self.facts.contents(one.value, execution.end)
        ]
        is_plain = not self.facts.host_effects[execution] and not any(isinstance(one, Special) for one in values)
        return (
            is_plain
            and isinstance(execution.node, ast.Assign)
            and any(isinstance(one, Node) and one.kind == "variable" for one in values)
        )

    def _add_setup(self, unit: Unit, home: Home, creates: bool) -> None:
        facts = self.facts
        if unit.node in self.setup[home]:
            return
        self.setup[home][unit.node] = unit
        related = [
            facts.units.of(one.holder.creator)
            for execution in unit.executions
            for one in facts.mutations[execution]
            if any(facts.held_nodes(value, "variable") for value in one.added)
        ]
        for slot in self._slots(unit):
            holds = any(
                getattr(held, "kind", "") in ("variable", *_STATEFUL) or isinstance(held, Instance)
                for one in slot.definitions
                for held in facts.contents(one.value)
            )
            is_used = isinstance(unit.node, ast.Assign) or any(
                facts.units.of(read.execution) is not unit for read in slot.reads
            )
            if (
                holds
                and is_used
                and self.captures.can_own(slot)
                and (creates or any(facts.units.in_step(read.execution) for read in slot.reads))
            ):
                self.captures.own(slot, home)
                related += [facts.units.of(one.execution) for one in slot.definitions]
        for other in related:
            if other and other.role == "host" and other.frame.node is unit.frame.node:
                self._add_setup(other, home, creates)

    def _slots(self, unit: Unit) -> list[Slot]:
        made = [
            one
            for execution in unit.executions
            for one in self.facts.definitions[execution]
            if one.owner is execution.frame.scope
        ]
        return list(dict.fromkeys(map(self.facts.slots.of, made)))

    def place(self, home: Home, units: list[Unit], uses: list[Execution]) -> list[Line]:
        """Chooses where the class of a script's model goes, and gives the lines of its `__init__`."""
        own = {unit.node: unit for unit in units} | self.setup[home]
        own |= {
            unit.node: unit
            for slot, (owner, _) in self.captures.owned.items()
            if owner is home
            for one in slot.definitions
            if (unit := self.facts.units.of(one.execution))
        }
        statements = [node for node in own if isinstance(node, ast.stmt)]
        statements += [
            step.node
            for one in uses
            for step in one.chain()
            if step.frame.node is home.node
            and isinstance(step.node, ast.stmt)
            and (step is one or not hasattr(step.node, "body"))
        ]
        block, start = self._first_block(home, statements, [node for node in own if isinstance(node, ast.stmt)])
        lines: list[Line] = []
        sunk: list[Unit] = []
        anchor = None
        for statement in block[start:]:
            unit = own.get(statement)
            if unit is None and (statement in self.edits.removed or not self._blocks(statement, sunk, own, uses)):
                continue
            if unit is None or self._needs_instance(unit, sunk, home):
                break
            anchor = statement
            lines += self.captures.before.pop(statement, [])
            if unit.role == "host":
                lines.append(statement)
                self.edits.moved.add(statement)
            if unit.role == "host" or unit in self.captures.capturing or statement in self.after:
                sunk.append(unit)
            lines += self.after.pop(statement, [])
        self.anchors[home] = anchor or block[start]
        self._own_what_leaves(sunk, home)
        return lines

    def _first_block(self, home: Home, statements: list[ast.stmt], own: list[ast.stmt]) -> tuple[list[ast.stmt], int]:
        file = home.file
        first = min(own or statements, key=lambda node: (node.lineno, node.col_offset))
        for outer in list(file.ancestors(first)):
            if outer is home.node:
                break
            is_scope = any(one.only_names for one in self.facts.executions[outer])
            if isinstance(outer, ast.stmt) and (is_scope or not isinstance(outer, ast.With)):
                branch = next(
                    one
                    for one in (first, *file.ancestors(first))
                    if file.parents[one] is outer
                    or file.parents[file.parents[one]] is outer
                    and isinstance(one, ast.stmt)
                )
                inside = set(statements_in(file.block_of(branch))) if isinstance(branch, ast.stmt) else set()
                if not inside.issuperset(statements):
                    first = outer
        while (
            isinstance(parent := file.parents[first], ast.If) and parent.orelse == [first] and isinstance(first, ast.If)
        ):
            first = parent
        block = file.block_of(first)
        return block, block.index(first)

    def _blocks(self, statement: ast.stmt, sunk: list[Unit], own: dict[ast.AST, Unit], uses: list[Execution]) -> bool:
        """Whether the statement has to come after the set-up that precedes it."""
        facts, trace = self.facts, self.facts.trace
        if any(inner in own for inner in statements_in([statement], enter_scopes=False)):
            return True
        earlier = [execution for unit in sunk for execution in unit.executions]
        read = {(one.owner, one.name) for execution in earlier for one in facts.outer_reads(execution)}
        values = {
            id(held)
            for execution in earlier
            for one in facts.outer_reads(execution)
            for held in facts.contents(one.value)
        }
        has_effects = any(facts.host_effects[execution] for execution in earlier)
        makers = set(sunk) | {unit for unit in own.values() if unit.role == "compute"}
        for execution in facts.executions[statement]:
            if any(execution.covers(one.start) for one in uses) or facts.between(trace.runs, execution):
                return True
            if any(
                facts.units.of(made.execution) in makers
                for one in facts.between(trace.reads, execution)
                for made in one.definitions
            ):
                return True
            if not sunk:
                continue
            if any((one.owner, one.name) in read for one in facts.between(trace.definitions, execution)):
                return True
            if any(id(one.holder) in values for one in facts.between(trace.mutations, execution)):
                return True
            if any(one.how == "change" for one in facts.between(trace.inspections, execution)):
                return True
            if has_effects and facts.between(trace.host_effects, execution):
                return True
            if any(
                one.kind not in ("session", "config", "name_scope", "initializer")
                for one in facts.between(trace.specials, execution)
            ):
                return True
            if any(node.kind == "variable" for node in facts.between(trace.nodes, execution)):
                return True
        return isinstance(statement, ast.Return | ast.Break | ast.Continue) or any(
            isinstance(one, ast.Return | ast.Break | ast.Continue) for one in statements_in([statement], False)
        )

    def _needs_instance(self, unit: Unit, sunk: list[Unit], home: Home) -> bool:
        """Whether running it needs the model under its own name, which `__init__` comes before."""
        facts = self.facts
        if any(isinstance(line, str) and not line.startswith(use("build")) for line in self.after.get(unit.node, ())):
            return True  # It binds plain names.
        if any(getattr(node, "id", "") == "self" for node in ast.walk(unit.node)):
            return True
        if unit.role == "compute" and unit.node not in self.after:
            return False
        inside = {one.node for one in sunk} | {unit.node}
        running = (
            [unit]
            if unit.role == "host"
            else [
                one
                for one in facts.units.by_node.values()
                if one.role == "compute"
                and one.frame.node is home.node
                and one.executions[0].start <= unit.executions[0].start
            ]
        )
        for read in (read for one in running for execution in one.executions for read in facts.outer_reads(execution)):
            maker = facts.units.of(read.definitions[-1].execution)
            is_moved = maker is not None and (maker.node in inside or facts.slots.of(read).kind == "owned")
            if is_moved and not facts.is_lexical(read) and facts.slots.of(read).kind != "local":
                return True
        is_global = any(
            isinstance(one.owner, Module) and one.execution.frame.function
            for execution in unit.executions
            for one in facts.definitions[execution]
        )
        return unit.role == "host" and (is_global or not all(self.captures.can_own(slot) for slot in self._slots(unit)))

    def _own_what_leaves(self, sunk: list[Unit], home: Home) -> None:
        inside = {unit for unit in sunk if unit.role == "host"}
        for unit in inside:
            for slot in self._slots(unit):
                mentions = [*slot.reads, *slot.definitions]
                if any(self.facts.units.of(one.execution) not in inside for one in mentions):
                    self.captures.own(slot, home)

    def emit(self, home: Home, setup: list[Line], uses_support_base: bool) -> None:
        members: list[Line] = [f"{flag} = False" for flag in home.flags]
        members += [Method("__init__", [], ["super().__init__()", *setup])] if setup else []
        base = use("Module") if uses_support_base or home.keeps_host_values else f"{TF}.Module"
        lines: list[Line] = [
            NewClass(home.class_name, home.instance_name, base, members + home.methods),
            f"{home.instance_name} = {home.class_name}()",
        ]
        shared = (
            one
            for one in self.facts.trace.definitions
            if one.execution.frame.node is home.node and isinstance(one.owner, Module)
        )
        if home.frame and home.frame.function and any(self.facts.units.in_step(one.execution) for one in shared):
            lines.insert(0, f"global {home.instance_name}")  # The function made its tensors global.
        self.edits.instead[self.anchors[home]] += lines

    def emit_remaining_lines(self) -> None:
        """The captures and builds that no `__init__` took stay beside their statements."""
        for node, lines in self.captures.before.items():
            assert isinstance(node, ast.stmt)
            self.edits.instead[node] += lines
        for statement, lines in self.after.items():
            self.edits.after[statement] += lines

    def rename_owned(self) -> None:
        facts, edits = self.facts, self.edits
        seen = {one.node for one in facts.trace.reads} | {one.node for one in facts.trace.definitions}
        files = {home.file for home, _ in self.captures.owned.values()}
        unseen_names = {
            file: {node.id for node in file.parents if type(node) is ast.Name and node not in seen} for file in files
        }
        for slot, (home, name) in self.captures.owned.items():
            elsewhere = False
            for node, file in slot.mentions.items():
                if file is home.file and isinstance(node, ast.Name):
                    edits.replaced[node] = f"{home.this}.{name}"
                else:
                    elsewhere = True
            unseen = not home.cls and slot.name in unseen_names[home.file]
            if elsewhere or unseen:
                unit = facts.units.of(slot.definitions[-1].execution)
                assert unit and isinstance(unit.node, ast.stmt)
                is_sunk = unit.role == "host" and unit.node in edits.moved
                built = next(
                    (node for node in self.after if unit.role == "compute" and node.lineno >= unit.node.lineno),
                    unit.node,
                )  # type: ignore[attr-defined]
                edits.after[
                    self.anchors[home] if is_sunk or built is unit.node and unit.role == "compute" else built
                ].append(f"{slot.name} = {home.this}.{name}")  # type: ignore[index]
