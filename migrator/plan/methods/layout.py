"""Places the new classes. A script's set-up moves into `__init__` for as long as that changes nothing."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import File, statements_in
from migrator.analyse.trace import Execution
from migrator.analyse.values import Module
from migrator.plan.edits import TF, Line, Method, NewClass, use
from migrator.plan.flow.facts import Facts
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.methods.setups import Setups, local_slots, optimizers_from_constants
from migrator.plan.methods.sinking import Sinking
from migrator.plan.models.captures import Captures
from migrator.plan.models.homes import Home


class Layout:
    def __init__(self, setups: Setups, captures: Captures) -> None:
        self.setups, self.captures = setups, captures
        self.facts, self.homes, self.edits = captures.facts, captures.homes, captures.edits
        self.after: dict[ast.stmt, list[Line]] = defaultdict(list)  # builds
        self.anchors: dict[Home, ast.stmt] = {}  # the class takes this statement's place, or comes before it

    def place(self, home: Home, units: list[Unit], uses: list[Execution]) -> list[Line]:
        """Chooses where the class of a script's model goes, and gives the lines of its `__init__`."""
        own = self._own_units(home, units)
        statements = [node for node in own if isinstance(node, ast.stmt)]
        candidates = self._statements_from_first(home, statements, _using_statements(home, uses))
        sinking = Sinking(self.captures, home, own, uses)
        lines: list[Line] = []
        self.anchors[home] = candidates[0]
        for statement in candidates:
            unit = own.get(statement)
            if unit is None:
                if statement not in self.edits.removed and sinking.stops_at(statement):
                    break
                continue
            is_built = statement in self.after
            if self._build_binds_names(statement) or sinking.needs_instance(unit, is_built):
                break
            self.anchors[home] = statement
            lines += self.captures.before.pop(statement, [])
            if unit.role == "host":
                lines.append(statement)
                self.edits.moved.add(statement)
            if unit.role == "host" or unit in self.captures.capturing or is_built:
                sinking.add(unit)
            lines += self.after.pop(statement, [])
        lines += self._later_optimizers(home, [own[node] for node in candidates if node in own], sinking)
        self._own_what_leaves([unit for unit in sinking.units.values() if unit.role == "host"], home)
        return lines

    def _later_optimizers(self, home: Home, units: list[Unit], sinking: Sinking) -> list[Line]:
        """Making an optimizer has no effect, so it can rise into `__init__` if its arguments are known by then."""
        lines: list[Line] = []
        start = min((execution.start for execution in self.facts.executions[self.anchors[home]]), default=0)
        for unit in units:
            statement, sites = unit.node, optimizers_from_constants(unit, start, self.facts)
            if not sites or not isinstance(statement, ast.Assign | ast.With) or statement in sinking.units:
                continue
            if unit.role == "compute":
                is_hoisted = all(unit.file.parents[site] in self.captures.names for site in sites)
                if is_hoisted and len(self.captures.before.get(statement, ())) == len(sites):
                    lines += self.captures.before.pop(statement)
            elif isinstance(statement, ast.Assign) and sites == [statement.value] and self._sets_one_attribute(unit):
                lines.append(statement)
                self.edits.moved.add(statement)
        return lines

    def _sets_one_attribute(self, unit: Unit) -> bool:
        slots = local_slots(unit, self.facts)
        is_plain = unit.role == "host" and unit.node not in self.after and unit.node not in self.captures.before
        return is_plain and len(slots) == 1 and slots[0] in self.captures.owned and _is_bound_once(slots[0], self.facts)

    def _own_units(self, home: Home, units: list[Unit]) -> dict[ast.AST, Unit]:
        """The model's code, its set-up, and whatever else binds its names."""
        own = {unit.node: unit for unit in units} | self.setups.of[home]
        for slot, (owner, _) in self.captures.owned.items():
            if owner is home:
                makers = (self.facts.units.of(definition.execution) for definition in slot.definitions)
                own.update((unit.node, unit) for unit in makers if unit)
        return own

    def _statements_from_first(self, home: Home, own: list[ast.stmt], using: list[ast.stmt]) -> list[ast.stmt]:
        """The rest of the innermost block from which the class is visible to all that needs it."""
        file = home.file
        first = min([*own, *using], key=lambda node: (node.lineno, node.col_offset))
        for outer in list(file.ancestors(first)):
            if outer is home.node:
                break
            is_name_scope = any(execution.only_names for execution in self.facts.executions[outer])
            if isinstance(outer, ast.With) and not is_name_scope:
                continue
            if isinstance(outer, ast.stmt) and not _branch_holding(first, outer, file).issuperset([*own, *using]):
                first = outer
        while isinstance(first, ast.If) and isinstance(parent := file.parents[first], ast.If):
            if parent.orelse != [first]:
                break
            first = parent  # Nothing can come before an `elif`.
        block = file.block_of(first)
        return block[block.index(first) :]

    def _build_binds_names(self, statement: ast.stmt) -> bool:
        lines = self.after.get(statement, ())
        return any(isinstance(line, str) and not line.startswith(use("build")) for line in lines)

    def _own_what_leaves(self, moved: list[Unit], home: Home) -> None:
        """A name that `__init__` binds and other code mentions becomes an attribute."""
        inside, unit_of = set(moved), self.facts.units.of
        for unit in moved:
            for slot in local_slots(unit, self.facts):
                mentioning = {unit_of(read.execution) for read in slot.reads}
                mentioning |= {unit_of(definition.execution) for definition in slot.definitions}
                if not mentioning <= inside:
                    self.captures.own(slot, home)

    def emit(self, home: Home, setup: list[Line], uses_support_base: bool) -> None:
        """Writes a script's class, and makes its one instance."""
        members: list[Line] = [f"{flag} = False" for flag in home.flags]
        if setup:
            members.append(Method("__init__", [], ["super().__init__()", *setup]))
        base = use("Module") if uses_support_base or home.keeps_host_values else f"{TF}.Module"
        lines = self.edits.instead[self.anchors[home]]
        if self._makes_tensors_global(home):
            lines.append(f"global {home.instance_name}")
        lines.append(NewClass(home.class_name, home.instance_name, base, members + home.methods))
        lines.append(f"{home.instance_name} = {home.class_name}()")

    def _makes_tensors_global(self, home: Home) -> bool:
        if not home.frame or not home.frame.function:
            return False
        own = (made for made in self.facts.trace.definitions if made.execution.frame.node is home.node)
        return any(isinstance(made.owner, Module) and self.facts.units.in_step(made.execution) for made in own)

    def emit_remaining_lines(self) -> None:
        """The captures and builds that no `__init__` took stay beside their statements."""
        for node, lines in self.captures.before.items():
            if isinstance(node, ast.stmt):
                self.edits.instead[node] += lines
        for statement, lines in self.after.items():
            self.edits.after[statement] += lines

    def rename_owned(self) -> None:
        """Mentions of the model's names become attributes. The plain name stays too, if some cannot be changed."""
        trace, owned = self.facts.trace, self.captures.owned
        seen = {read.node for read in trace.reads} | {definition.node for definition in trace.definitions}
        unseen_names = {
            file: {node.id for node in file.parents if type(node) is ast.Name and node not in seen}
            for file in {home.file for home, _ in owned.values()}
        }
        for slot, (home, name) in owned.items():
            keeps_name = not home.cls and slot.name in unseen_names[home.file]
            for node, file in slot.mentions.items():
                if file is home.file and isinstance(node, ast.Name):
                    self.edits.replaced[node] = f"{home.this}.{name}"
                else:
                    keeps_name = True
            if keeps_name:
                self.edits.after[self._where_set(slot, home)].append(f"{slot.name} = {home.this}.{name}")

    def _where_set(self, slot: Slot, home: Home) -> ast.stmt:
        """The statement after which the model has this attribute."""
        unit = self.facts.units.of(slot.definitions[-1].execution)
        assert unit and isinstance(unit.node, ast.stmt)
        statement = unit.node
        if unit.role == "compute":
            built = next((later for later in self.after if later.lineno >= statement.lineno), statement)
            return self.anchors[home] if built is statement else built
        return self.anchors[home] if unit.role == "host" and statement in self.edits.moved else statement


def _is_bound_once(slot: Slot, facts: Facts) -> bool:
    made = slot.definitions[0]
    return len(facts.rebindings[made.owner, made.name]) == 1


def _using_statements(home: Home, uses: list[Execution]) -> list[ast.stmt]:
    """The statements of the model's own scope that are a use, or a call that leads to one."""
    found = []
    for used in uses:
        for outer in used.chain():
            is_innermost = outer is used or not hasattr(outer.node, "body")
            if is_innermost and outer.frame.node is home.node and isinstance(outer.node, ast.stmt):
                found.append(outer.node)
    return [node for node in found if node in home.file.parents]  # A call that the analysis made up is not there.


def _branch_holding(inner: ast.stmt, outer: ast.stmt, file: File) -> set[ast.stmt]:
    """All statements within that block of `outer` which holds `inner`. A handler or a case may lie between."""
    for node in (inner, *file.ancestors(inner)):
        parent = file.parents[node]
        if isinstance(node, ast.stmt) and (parent is outer or file.parents[parent] is outer):
            return set(statements_in(file.block_of(node)))
        if parent is outer:
            break
    return set()
