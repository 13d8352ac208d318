"""A unit as a statement of a method: what it reads and writes there, and under which names."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import names_in, statements_in, walk
from migrator.analyse.trace import Definition, Read
from migrator.analyse.values import Map, Seq, Value
from migrator.plan.edits import Block, Line, Method, use
from migrator.plan.flow.needs import Need
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.methods.lifting import Lifting
from migrator.plan.methods.locals import Locals, Mention
from migrator.plan.models.fetches import Results
from migrator.plan.models.groups import is_definite
from migrator.plan.models.step_builder import StepBuilder


class Statements:
    """What group methods and step methods share. It keeps its answers, so no mention may vanish after it is made."""

    def __init__(self, builder: StepBuilder, results: Results, lifting: Lifting) -> None:
        self.builder, self.results, self.lifting = builder, results, lifting
        self.facts, self.edits, self.captures = builder.facts, builder.edits, builder.captures
        self._needs: dict[Unit, list[Need]] = {}
        self._written: dict[Unit, dict[Slot, list[Definition]]] = {}

    def needs(self, unit: Unit) -> list[Need]:
        """Its mentions of values that the method must have as locals."""
        if unit not in self._needs:
            self._needs[unit] = [
                need
                for need in self._all_needs(unit)
                if need.kind != "host" and not self.results.vanishes(need.node) and not need.is_named_in_test
            ]
        return self._needs[unit]

    def _all_needs(self, unit: Unit) -> list[Need]:
        return [need for execution in unit.executions for need in self.builder.needs.of[execution]]

    def written(self, unit: Unit) -> dict[Slot, list[Definition]]:
        """The locals that its own text sets."""
        if unit not in self._written:
            found = self._written[unit] = {}
            for execution in unit.executions:
                for definition in self.facts.definitions[execution]:
                    slot = self.facts.slots.of(definition)
                    is_own_local = slot.kind == "local" and unit.spans(definition.node, definition.file)
                    if is_own_local and not self.results.vanishes(definition.node):
                        found.setdefault(slot, []).append(definition)
        return self._written[unit]

    def always_sets(self, unit: Unit, slot: Slot) -> bool:
        if unit in self.builder.conditions.flags:
            return False
        targets = {definition.node for definition in self.written(unit)[slot]}
        return isinstance(unit.node, ast.Assign) or is_definite(unit.node, targets)

    def touch(self, names: Locals, unit: Unit, reads: list[Mention], writes: list[Mention]) -> None:
        """Tells `names` of the statement, and of the names in it that no local may take."""
        names.statement(reads, writes, compound=hasattr(unit.node, "body") or unit in self.builder.conditions.flags)
        names.reserved |= self._host_names(unit)
        if self._mixes_attributes(unit):
            names.reserved |= (names_in(unit.node) - self._outer_names(unit)) | _inner_names(unit.node)

    def _host_names(self, unit: Unit) -> set[str]:
        """The host's names that the statement still reads as they are written."""
        renamed = {node for need in self.needs(unit) if need.lexical for node in walk(need.node)}
        found = set()
        for need in self._all_needs(unit):
            stays = need.node not in renamed and need.node not in self.captures.names and need.slot.kind != "owned"
            if need.kind == "host" and need.lexical and stays and isinstance(need.node, ast.Name):
                found.add(need.node.id)
        return found

    def _mixes_attributes(self, unit: Unit) -> bool:
        """Whether an attribute or an element becomes a plain name, beside the names that the statement has."""
        if any(not isinstance(need.node, ast.Name) for need in self.needs(unit)):
            return True
        return any(slot.is_attribute for slot in self.written(unit))

    def _outer_names(self, unit: Unit) -> set[str]:
        """The names that it shares with other statements."""
        facts = self.facts
        found = set()
        for execution in unit.executions:
            needed = {need.read for need in self.builder.needs.of[execution]}
            mentions: list[Definition | Read] = [*facts.definitions[execution], *facts.reads[execution]]
            for mention in mentions:
                if facts.slots.of(mention).kind != "host" or mention.time < execution.start or mention in needed:
                    found.add(mention.name)
        return found

    def rename(self, method: Method, unit: Unit, of_need: dict[Need, str], of_slot: dict[Slot, str]) -> None:
        """Makes the statement use these locals within `method`."""
        parts: dict[ast.AST, dict[str, str]] = defaultdict(dict)
        for need, name in of_need.items():
            if need.part:
                parts[need.node][need.part] = name
            else:
                method.names[need.node if need.lexical else self.lifting.arguments[need]] = name
        for node, names in parts.items():
            container = self.builder.needs.displays.get(node)
            if container is not None:
                method.names[node] = _display(container, names)
            else:  # The caller passed names.
                picks = ", ".join(f"{part[2:-2]}={name}" for part, name in names.items())
                method.names[node] = f"{use('pick')}({method.names[node]}, {picks})"
        for slot, name in of_slot.items():
            for node, file in slot.mentions.items():
                if isinstance(node, ast.Name | ast.Attribute) and unit.spans(node, file):
                    method.names.setdefault(node, name)

    def move(self, unit: Unit) -> Line:
        """Takes the statement from its place, and gives it as a line of a method."""
        assert isinstance(unit.node, ast.stmt)
        self.edits.moved.add(unit.node)
        flag = self.builder.conditions.flags.get(unit)
        return Block(f"if self.{flag}:", [unit.node]) if flag else unit.node

    def add_return(self, method: Method, last: Unit | None, values: list[str]) -> None:
        """Returns the last statement's value directly, if that is all that the method gives."""
        statement, body = last.node if last else None, method.body
        if isinstance(statement, ast.Assign) and body and self._only_sets(statement, values, method):
            flag = self.builder.conditions.flags.get(last) if last else None
            if body[-1] is statement:
                method.returns = statement
            elif len(values) == 1 and body[-2:] == [*unset_lines(values), Block(f"if self.{flag}:", [statement])]:
                del body[-2]  # The method gives None anyway where the flag is off.
                method.returns = statement
        if method.returns is None:
            body.append(f"return {', '.join(values)}")

    def _only_sets(self, statement: ast.Assign, values: list[str], method: Method) -> bool:
        if statement in self.edits.guarded or statement in self.edits.expanded or len(statement.targets) > 1:
            return False
        target = statement.targets[0]
        if isinstance(target, ast.Tuple) and len(values) > 1:
            return list(map(method.names.get, target.elts)) == values and self._gives_tuple(statement.value)
        return [method.names.get(target)] == values

    def _gives_tuple(self, call: ast.expr) -> bool:
        """Whether it calls a function of the user's whose every result is written out as a tuple."""
        frames = self.lifting.callees[call]
        if not frames or call in self.facts.trace.foreign_calls or call in self.edits.wrapped:
            return False
        functions = {frame.node for frame in frames}
        for function in functions:
            if not isinstance(function, ast.FunctionDef) or function.decorator_list or function.name == "__init__":
                return False
            exits = [one for one in statements_in(function.body, enter_scopes=False) if isinstance(one, ast.Return)]
            if not exits or not all(isinstance(one.value, ast.Tuple) for one in exits):
                return False
        return all(frame.direct for frame in frames)


def unset_lines(names: list[str]) -> list[Line]:
    """Binds the locals that a statement sets only under a condition."""
    return [" = ".join([*names, "None"])] if names else []


def _display(container: Value, names: dict[str, str]) -> str:
    """The container written out, from the local for each of its subscripts."""
    if isinstance(container, Map):
        return "{" + ", ".join(f"{part[1:-1]}: {name}" for part, name in names.items()) + "}"
    items = ", ".join(names.values())
    return f"({items},)" if isinstance(container, Seq) and container.kind == "tuple" else f"[{items}]"


def _inner_names(statement: ast.AST) -> set[str]:
    """What its comprehensions and lambdas bind, which would hide a local of that name."""
    found = set()
    for node in walk(statement):
        if isinstance(node, ast.comprehension):
            found |= names_in(node.target)
        elif isinstance(node, ast.arg):
            found.add(node.arg)
    return found
