"""Finds a script's set-up: the statements that make its variables and optimizers. What they name is the model's."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import dotted_parts, walk
from migrator.analyse.trace import Execution
from migrator.analyse.values import Const, Instance, Node, Special, Value
from migrator.plan.flow.facts import Facts
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.models.captures import Captures
from migrator.plan.models.homes import Home

_STATEFUL = ("optimizer", "average", "cell", "layer", "batch_norm_layer", "dropout_layer", "template", "iterator")
_MOVABLE = (ast.Assign, ast.AnnAssign, ast.For, ast.With, ast.If, ast.Expr)


class Setups:
    def __init__(self, captures: Captures) -> None:
        self.captures, self.facts = captures, captures.facts
        self.of: dict[Home, dict[ast.AST, Unit]] = defaultdict(dict)
        homes = captures.homes
        wants_home = not homes.all and bool(self.facts.trace.runs)
        for unit in self.facts.units.by_node.values():
            if unit.role != "host" or not isinstance(unit.node, _MOVABLE):
                continue
            execution = unit.executions[0]
            creates = any(node.kind == "variable" for node in self.facts.nodes[execution])
            if not creates and not self._holds_state(execution):
                continue
            place = captures.needs.place(execution)
            if place is None or isinstance(place, Instance):
                continue
            if homes.known(place) or (creates and wants_home and not execution.frame.speculative):
                self._add(unit, homes.of_unit(execution), creates)

    def _holds_state(self, execution: Execution) -> bool:
        """Whether it makes an object with variables, or only gives variables another name."""
        facts = self.facts
        if any(special.kind in _STATEFUL for special in facts.specials[execution]):
            return True
        if not isinstance(execution.node, ast.Assign) or facts.host_effects[execution]:
            return False
        definitions = [made for made in facts.definitions[execution] if facts.is_lexical(made)]
        values = [value for made in definitions for value in facts.contents(made.value, execution.end)]
        if any(isinstance(value, Special) for value in values):
            return False
        return any(isinstance(value, Node) and value.kind == "variable" for value in values)

    def _add(self, unit: Unit, home: Home, creates: bool) -> None:
        """Adds the unit, with those that make the containers it fills or bind the same names."""
        facts = self.facts
        if unit.node in self.of[home]:
            return
        self.of[home][unit.node] = unit
        related = [
            facts.units.of(mutation.holder.creator)
            for execution in unit.executions
            for mutation in facts.mutations[execution]
            if any(facts.held_nodes(value, "variable") for value in mutation.added)
        ]
        for slot in local_slots(unit, facts):
            if self._belongs_to_model(slot, unit, creates):
                self.captures.own(slot, home)
                related += [facts.units.of(made.execution) for made in slot.definitions]
        for other in related:
            if other and other.role == "host" and other.frame.node is unit.frame.node:
                self._add(other, home, creates)

    def _belongs_to_model(self, slot: Slot, unit: Unit, creates: bool) -> bool:
        facts = self.facts
        if not any(_is_stateful(value) for made in slot.definitions for value in facts.contents(made.value)):
            return False
        is_read_elsewhere = any(facts.units.of(read.execution) is not unit for read in slot.reads)
        if not (isinstance(unit.node, ast.Assign) or is_read_elsewhere) or not self.captures.can_own(slot):
            return False
        return creates or any(facts.units.in_step(read.execution) for read in slot.reads)


def _is_stateful(value: Value) -> bool:
    return isinstance(value, Instance) or getattr(value, "kind", "") in ("variable", *_STATEFUL)


def optimizers_from_constants(unit: Unit, time: int, facts: Facts) -> list[ast.AST]:
    """The calls by which a unit makes TensorFlow's optimizers, if all their arguments are settled before `time`."""
    if len(unit.executions) != 1:
        return []
    execution = unit.executions[0]
    sites = [made.site for made in facts.specials[execution] if made.kind == "optimizer" and made.site]
    reads = {read.node: read for read in facts.reads[execution]} if sites else {}

    def is_settled(node: ast.AST) -> bool:
        if not isinstance(node, ast.Name) or node not in reads:
            return isinstance(node, ast.Constant)
        read = reads[node]
        bindings = facts.rebindings[read.owner, read.name]
        return isinstance(read.value, Const) and len(bindings) == 1 and bindings[0].time < time

    for site in sites:
        if not isinstance(site, ast.Call) or not unit.file.contains(unit.node, site) or not dotted_parts(site.func):
            return []
        root = next((reads[node] for node in walk(site.func) if isinstance(node, ast.Name) and node in reads), None)
        if not root or not isinstance(root.definitions[-1].node, ast.alias) or root.definitions[-1].time > time:
            return []
        if not all(map(is_settled, [*site.args, *(keyword.value for keyword in site.keywords)])):
            return []
    return sites


def local_slots(unit: Unit, facts: Facts) -> list[Slot]:
    """The names that a unit binds in its own scope."""
    slots = (
        facts.slots.of(definition)
        for execution in unit.executions
        for definition in facts.definitions[execution]
        if definition.owner is execution.frame.scope
    )
    return list(dict.fromkeys(slots))
