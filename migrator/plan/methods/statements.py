"""A unit as a statement of a method: what it reads and writes there, and under which names."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from types import MappingProxyType

from migrator.analyse.sources import names_in, statements_in, walk
from migrator.analyse.trace import Definition, Read
from migrator.analyse.values import Map, Seq
from migrator.dataflow.dependencies import Operand
from migrator.dataflow.lists import paired
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.syntax import assigns
from migrator.dataflow.units import Unit
from migrator.plan.changes.effects import Ordering
from migrator.plan.data.changes import Expand
from migrator.plan.data.models import Line, Move, Return, Unset
from migrator.plan.data.values import Container, Ref, Value
from migrator.plan.methods.helpers import Helpers
from migrator.plan.methods.locals import Locals, Wish
from migrator.plan.models.attributes import Attributes
from migrator.plan.replay.recording import Replay


class Statements:
    """Answers questions, and changes nothing."""

    def __init__(
        self, flow: Dataflow, replay: Replay, attributes: Attributes, ordering: Ordering, helpers: Helpers
    ) -> None:
        self.flow, self.facts, self.attributes, self.recorded = flow, flow.facts, attributes, replay.recorded
        self._vanished, self._arguments = ordering.vanished, helpers.arguments
        self.reshaped = {change.node for change in ordering.changes}.union(replay.first_only)
        self.emptied = {one.node for one in ordering.changes if isinstance(one, Expand) and not one.lines}
        self.operands, self.written = cache(self._operands), cache(self._written)

    def _all_operands(self, unit: Unit) -> list[Operand]:
        return [operand for execution in unit.executions for operand in self.flow.deps.operands[execution]]

    def _operands(self, unit: Unit) -> list[Operand]:
        """Those that the method must have as locals."""
        return [one for one in self._all_operands(unit) if one.kind != "host" and one.node not in self._vanished]

    def _written(self, unit: Unit) -> dict[Symbol, list[Definition]]:
        """The locals that its own text sets."""
        local = ((symbol, made) for symbol, listed in self.facts.written(unit).items() for made in listed)
        return dict(paired(pair for pair in local if pair[0].kind == "local" and pair[1].node not in self._vanished))

    def always_sets(self, unit: Unit, symbol: Symbol) -> bool:
        targets = {definition.node for definition in self.written(unit)[symbol]}
        return unit not in self.attributes.flags and (isinstance(unit.node, ast.Assign) or assigns(unit.node, targets))

    def announce(self, names: Locals, unit: Unit, reads: list[Wish], writes: list[Wish]) -> None:
        """Tells `names` of the statement, and of the names in it that no local may take."""
        names.statement(reads, writes, compound=hasattr(unit.node, "body") or unit in self.attributes.flags)
        renamed = {node for operand in self.operands(unit) if operand.in_own_text for node in walk(operand.node)}
        for operand in self._all_operands(unit):
            node, is_owned = operand.node, self.attributes.kind(operand.symbol) == "owned"
            stays = node not in renamed and node not in self.attributes.mentions and not is_owned
            if operand.kind == "host" and operand.in_own_text and stays and isinstance(node, ast.Name):
                names.reserved.add(node.id)
        # An attribute or an element becomes a plain name, beside the names that the statement has.
        reads_attribute = any(not isinstance(operand.node, ast.Name) for operand in self.operands(unit))
        if reads_attribute or any(symbol.is_attribute for symbol in self.written(unit)):
            names.reserved |= (names_in(unit.node) - self._outer_names(unit)) | _inner_names(unit.node)

    def _outer_names(self, unit: Unit) -> set[str]:
        """The names that it shares with other statements."""
        facts, taken = self.facts, {operand.read for operand in self._all_operands(unit)}
        mentions: list[Definition | Read] = [made for one in unit.executions for made in facts.definitions[one]]
        mentions += [read for execution in unit.executions for read in facts.reads[execution]]
        return {one.name for one in mentions if one in taken or self.attributes.kind(facts.symbols.of(one)) != "host"}

    def rename(
        self, mentions: dict[ast.AST, Value], unit: Unit, read: Mapping[Operand, str], written: Mapping[Symbol, str]
    ) -> None:
        """Adds to a method's `mentions` those by which the statement uses these locals."""
        for operand in (operand for operand in read if not operand.part):
            mentions[operand.node if operand.in_own_text else self._arguments[operand]] = Ref(read[operand])
        for node, pairs in paired((one.node, (one.part[0], name)) for one, name in read.items() if one.part).items():
            parts, container = dict(pairs), self.flow.deps.containers[node]
            items = tuple(map(Ref, parts.values()))
            if isinstance(container, Map):
                mentions[node] = Container("dict", items, tuple(parts))
            elif isinstance(container, Seq):
                mentions[node] = Container("tuple" if container.kind == "tuple" else "list", items)
        for symbol, name in written.items():
            for node, file in symbol.mentions.items():
                if isinstance(node, ast.Name | ast.Attribute) and unit.spans(node, file):
                    mentions.setdefault(node, Ref(name))

    def frozen(self, mentions: dict[ast.AST, Value]) -> Mapping[ast.AST, Value]:
        """An expression that finds a tensor by its name becomes what the tensor's plain name becomes."""
        found = (pair for pair in self.facts.trace.stand_ins.items() if getattr(pair[0], "attr", "") != "initializer")
        return MappingProxyType({site: mentions[name] for site, name in found if name in mentions} | mentions)

    def move(self, unit: Unit, unset: list[str]) -> list[Line]:
        assert isinstance(unit.node, ast.stmt)
        _, flag = self.attributes.flags.get(unit, (None, ""))
        return [Unset(tuple(unset)), Move(unit.node, flag)] if unset else [Move(unit.node, flag)]

    def returning(self, body: list[Line], values: list[Value], mentions: Mapping[ast.AST, Value]) -> list[Line]:
        """The body with its end. The last statement's value is returned directly, if that is all that it gives."""
        last = body[-1] if body else None
        if isinstance(last, Move) and self._only_sets(last.statement, values, mentions):
            if not last.only_if:
                return [*body[:-1], replace(last, returned=True)]
            if isinstance(unset := body[-2:][0], Unset) and [*map(Ref, unset.names)] == values and len(values) == 1:
                return [*body[:-2], replace(last, returned=True)]  # It gives None anyway where the flag is off.
        return [*body, Return(tuple(values))] if values else body

    def _only_sets(self, statement: ast.stmt, values: list[Value], mentions: Mapping[ast.AST, Value]) -> bool:
        if not isinstance(statement, ast.Assign) or statement in self.reshaped or len(statement.targets) > 1:
            return False
        target = statement.targets[0]
        if isinstance(target, ast.Tuple) and len(values) > 1:
            return list(map(mentions.get, target.elts)) == values and self._gives_tuple(statement.value)
        return [mentions.get(target)] == values

    def _gives_tuple(self, call: ast.expr) -> bool:
        """Whether it calls a function of the author's whose every result is written out as a tuple."""
        frames = self.facts.callees[call]
        is_own = bool(frames) and call not in self.facts.trace.foreign_calls and call not in self.reshaped
        return is_own and all(frame.direct and _returns_tuples(frame.node) for frame in frames)


def _returns_tuples(function: ast.AST) -> bool:
    if not isinstance(function, ast.FunctionDef) or function.decorator_list or function.name == "__init__":
        return False
    exits = [one for one in statements_in(function.body, enter_scopes=False) if isinstance(one, ast.Return)]
    return bool(exits) and all(isinstance(one.value, ast.Tuple) for one in exits)


def _inner_names(statement: ast.AST) -> set[str]:
    """What its comprehensions and lambdas bind, which would hide a local of that name."""
    nodes = walk(statement)
    looped = {name for node in nodes if isinstance(node, ast.comprehension) for name in names_in(node.target)}
    return looped | {node.arg for node in nodes if isinstance(node, ast.arg)}
