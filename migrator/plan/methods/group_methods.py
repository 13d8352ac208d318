"""Writes the method of a group: code that several steps share."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from migrator.analyse.sources import dotted_parts
from migrator.plan.edits import Method, use
from migrator.plan.flow.needs import Need
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.methods import mentions
from migrator.plan.methods.locals import Locals
from migrator.plan.methods.statements import Statements, unset_lines
from migrator.plan.models.groups import Group
from migrator.plan.models.steps import Step


@dataclass
class Signature:
    """What a group takes and gives. A parameter is known by the mentions that it serves."""

    parameters: dict[Hashable, list[Need]]
    passed_through: list[Slot]  # set only under a condition, so the earlier value is a parameter too
    outputs: list[Slot]


class GroupWriter:
    def __init__(self, statements: Statements, groups: dict[Unit, Group], exports: dict[Step, list[Slot]]) -> None:
        self.statements, self.exports, self.facts = statements, exports, statements.facts
        self.repeated = {unit for unit, group in groups.items() if self._is_no_longer_than_a_call(group)}
        self.groups = {unit: group for unit, group in groups.items() if unit not in self.repeated}
        self._signatures: dict[Group, Signature] = {}
        self._exported = {slot for slots in exports.values() for slot in slots}
        self._readers: dict[Slot, set[Unit]] = defaultdict(set)
        for unit in self.facts.units.by_node.values():
            if unit.in_step:
                for need in statements.needs(unit):
                    self._readers[need.slot].add(unit)

    def _is_no_longer_than_a_call(self, group: Group) -> bool:
        """Each step says `b = a` or `optimizer.minimize(loss)` itself, where no record or comment ties it to one."""
        unit, edits = group.units[0], self.statements.edits
        statement, is_shared = unit.node, len(group.users) > 1
        if len(group.units) > 1 or not is_shared or not isinstance(statement, ast.Assign | ast.Expr):
            return False
        if any(route != "self" or step.home is not group.home for step, route in group.users):
            return False
        is_alias = bool(dotted_parts(statement.value))
        is_training = group.is_late and getattr(getattr(statement.value, "func", None), "attr", "") == "minimize"
        if not (is_alias or is_training) or statement.lineno != statement.end_lineno or statement in edits.guarded:
            return False
        nodes = [node for execution in unit.executions for node in self.facts.nodes[execution]]
        if any(node.op != "minimize" for node in nodes) or unit in self.statements.captures.replay.recorded:
            return False
        above = "\n".join(unit.file.text.split("\n", statement.lineno - 1)[:-1]).rstrip().rpartition("\n")[2]
        return not above.lstrip().startswith("#")

    def signature(self, group: Group) -> Signature:
        if group not in self._signatures:
            self._signatures[group] = self._find_signature(group)
        return self._signatures[group]

    def _find_signature(self, group: Group) -> Signature:
        statements, inside = self.statements, set(group.units)
        parameters: dict[Hashable, list[Need]] = {}
        is_set: dict[Slot, bool] = {}  # for each slot that the group writes, whether it always does
        for unit in group.units:
            for need in statements.needs(unit):
                key = self._own_key(unit, need)
                if key not in is_set:
                    parameters.setdefault(key, []).append(need)
            for slot in statements.written(unit):
                is_set[slot] = is_set.get(slot, False) or statements.always_sets(unit, slot)
        outputs = [slot for slot in is_set if slot in self._exported or not self._readers[slot] <= inside]
        if not group.users and not outputs:
            outputs = [slot for slot in statements.written(group.units[-1]) if not slot.reads]
        unsure = [slot for slot in outputs if not is_set[slot] and slot not in parameters]
        by_age = sorted(parameters.items(), key=lambda pair: pair[1][0].origin.definitions[0].time)
        return Signature(dict(by_age), [slot for slot in unsure if self._is_set_before(slot, inside)], outputs)

    def _own_key(self, unit: Unit, need: Need) -> Hashable:
        """A value as the group itself knows it, whichever step calls."""
        builder = self.statements.builder
        place = builder.target(need)
        reading = (execution for execution in unit.executions if execution.covers(need.read.time))
        is_own = place is None or any(builder.needs.place(execution) == place for execution in reading)
        if is_own and (need.kind == "value" or need.node is need.read.node):
            return need.slot
        return ast.dump(need.node), need.part

    def _is_set_before(self, slot: Slot, inside: set[Unit]) -> bool:
        """Whether a value from outside the group may still hold where the group ends."""
        own = [made for unit in inside for made in self.statements.written(unit).get(slot, ())]
        others = [made for made in slot.definitions if self.facts.units.of(made.execution) not in inside]
        if any(
            self.facts.holds_input(other.value) and not self.facts.units.in_step(other.execution) for other in others
        ):
            return True  # Where this group does not set it, it is a placeholder.
        return any(other.owner is made.owner and other.time < made.time for other in others for made in own)

    def write(self, group: Group) -> Method:
        statements, signature = self.statements, self.signature(group)
        names = self._name_locals(group, signature)
        given = [*signature.parameters, *signature.passed_through]
        method = Method(group.name, [names[key] for key in given], [], names=dict(statements.captures.names))
        unbound = set(signature.outputs).difference(given)
        for unit in group.units:
            written = statements.written(unit)
            of_need = {need: names[self._own_key(unit, need)] for need in statements.needs(unit)}
            statements.rename(method, unit, of_need, {slot: names[slot] for slot in written})
            unset = [slot for slot in written if slot in unbound and not statements.always_sets(unit, slot)]
            method.body += unset_lines([names[slot] for slot in unset])
            unbound.difference_update(written)
            method.body.append(statements.move(unit))
        if signature.outputs:
            statements.add_return(method, group.units[-1], [names[slot] for slot in signature.outputs])
        if any(unit in statements.captures.replay.recorded for unit in group.units):
            method.decorators.append(use("creates_variables"))
        return method

    def _name_locals(self, group: Group, signature: Signature) -> Locals:
        statements, names = self.statements, Locals()
        parameters = [mentions.of_parameter(key, needs[0]) for key, needs in signature.parameters.items()]
        names.statement([*parameters, *map(mentions.of_slot, signature.passed_through)])
        for unit in group.units:
            reads = [mentions.of_value(self._own_key(unit, need), need.slot) for need in statements.needs(unit)]
            new = [slot for slot in statements.written(unit) if slot in signature.outputs and slot not in names]
            if unset := [slot for slot in new if not statements.always_sets(unit, slot)]:
                names.statement([], map(mentions.of_slot, unset))  # A line of its own binds these first.
            statements.touch(names, unit, reads, [mentions.of_slot(slot) for slot in statements.written(unit)])
        names.statement(map(mentions.of_slot, signature.outputs))
        return names
