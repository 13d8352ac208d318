"""The method of a region: code that several steps share."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Set
from dataclasses import dataclass

from migrator.analyse.sources import dotted_parts
from migrator.dataflow.dependencies import Operand
from migrator.dataflow.lists import paired
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.units import Unit
from migrator.plan.data.models import Line, Method
from migrator.plan.data.values import Ref, Value
from migrator.plan.methods.locals import Locals, Wish
from migrator.plan.methods.regions import Region
from migrator.plan.methods.statements import Statements
from migrator.plan.models.receivers import maker_of


@dataclass(frozen=True)
class Signature:
    """What a region takes and gives. A parameter is known by the mentions that it serves."""

    parameters: dict[Hashable, list[Operand]]
    passed_through: list[Symbol]  # set only under a condition, so the earlier value is a parameter too
    outputs: list[Symbol]


def is_no_longer_than_a_call(region: Region, statements: Statements) -> bool:
    """Each step says `b = a`, `b = f(a)` or `optimizer.minimize(loss)` itself, where nothing ties it to one."""
    unit, statement = region.units[0], region.units[0].node
    is_shared = len(region.units) == 1 and len(region.users) > 1 and region.is_only_for_own_steps
    if not is_shared or not isinstance(statement, ast.Assign | ast.Expr) or statement.lineno != statement.end_lineno:
        return False
    is_training = region.is_late and getattr(getattr(statement.value, "func", None), "attr", "") == "minimize"
    is_wrapped = statement in statements.flow.guards.tested or statement in statements.flow.schedule.labels
    if is_wrapped or unit in statements.recorded:
        return False
    if not (dotted_parts(statement.value) or is_training):
        return _only_calls_a_helper(region, statement.value, statements)
    above = "\n".join(unit.file.text.split("\n", statement.lineno - 1)[:-1]).rstrip().rpartition("\n")[2]
    return all(node.op == "minimize" for node in statements.facts.nodes_of(unit)) and not above.lstrip().startswith("#")


def is_empty(region: Region, statements: Statements) -> bool:
    """Whether it only grouped effects, which statement order now does."""
    return region.is_only_for_own_steps and all(unit.node in statements.emptied for unit in region.units)


def _only_calls_a_helper(region: Region, call: ast.expr, statements: Statements) -> bool:
    """Whether it passes nothing but tensors to a function of the author's. A build needs a method to trace."""
    if not isinstance(call, ast.Call) or not statements.facts.callees[call] or call.keywords or region.is_late:
        return False
    unit = region.units[0]
    tensors = {operand.node for operand in statements.operands(unit)}
    is_built = any(step.subgraphs[0].run is None for step, _ in region.users)
    is_plain = unit not in statements.attributes.flags and unit.node not in statements.reshaped
    return is_plain and not is_built and bool(dotted_parts(call.func)) and bool(call.args) and tensors == {*call.args}


def find_signatures(regions: list[Region], exported: Set[Symbol], statements: Statements) -> dict[Region, Signature]:
    units = (unit for unit in statements.facts.units.by_node.values() if unit.in_step)
    readers = paired((operand.symbol, unit) for unit in units for operand in statements.operands(unit))
    signatures = {}
    for region in regions:
        inside, parameters = set(region.units), dict[Hashable, list[Operand]]()
        is_set: dict[Symbol, bool] = {}  # for each symbol that the region writes, whether it always does
        for unit in region.units:
            for operand in statements.operands(unit):
                if (key := _own_key(unit, operand, statements)) not in is_set:
                    parameters.setdefault(key, []).append(operand)
            for symbol in statements.written(unit):
                is_set[symbol] = is_set.get(symbol, False) or statements.always_sets(unit, symbol)
        outputs = [symbol for symbol in is_set if symbol in exported or not inside.issuperset(readers[symbol])]
        if not region.users and not outputs:
            outputs = [symbol for symbol in statements.written(region.units[-1]) if not symbol.reads]
        unsure = (symbol for symbol in outputs if not is_set[symbol] and symbol not in parameters)
        by_age = dict(sorted(parameters.items(), key=lambda pair: pair[1][0].origin.definitions[0].time))
        signatures[region] = Signature(
            by_age, [one for one in unsure if _is_set_before(one, inside, statements)], outputs
        )
    return signatures


def _own_key(unit: Unit, operand: Operand, statements: Statements) -> Hashable:
    """A value as the region itself knows it, whichever step calls."""
    maker, model_of = maker_of(operand, statements.flow), statements.flow.deps.model
    is_own = maker is None or any(model_of[one] == maker for one in unit.executions if one.covers(operand.read.time))
    is_whole = operand.kind == "computed" or operand.node is operand.read.node
    return operand.symbol if is_own and is_whole else (ast.dump(operand.node), operand.part)


def _is_set_before(symbol: Symbol, inside: set[Unit], statements: Statements) -> bool:
    """Whether a value from outside the region, or a placeholder, may still hold where the region ends."""
    facts = statements.facts
    own = [made for unit in inside for made in statements.written(unit).get(symbol, ())]
    others = [made for made in symbol.definitions if facts.units.of(made.execution) not in inside]
    is_input = any(facts.holds_input(other.value) and not facts.units.in_step(other.execution) for other in others)
    return is_input or any(other.owner is made.owner and other.time < made.time for other in others for made in own)


def region_method(region: Region, name: str, signature: Signature, statements: Statements) -> Method:
    names = _name_locals(region, signature, statements)
    given = [*signature.parameters, *signature.passed_through]
    mentions: dict[ast.AST, Value] = dict(statements.attributes.mentions)
    body: list[Line] = []
    unbound = set(signature.outputs).difference(given)
    for unit in region.units:
        written = statements.written(unit)
        read = {operand: names[_own_key(unit, operand, statements)] for operand in statements.operands(unit)}
        statements.rename(mentions, unit, read, {symbol: names[symbol] for symbol in written})
        unset = [symbol for symbol in written if symbol in unbound and not statements.always_sets(unit, symbol)]
        body += statements.move(unit, [names[symbol] for symbol in unset])
        unbound.difference_update(written)
    body = statements.returning(body, [Ref(names[symbol]) for symbol in signature.outputs], mentions)
    creates = not statements.recorded.isdisjoint(region.units)
    return Method(name, tuple(names[key] for key in given), tuple(body), statements.frozen(mentions), creates)


def _name_locals(region: Region, signature: Signature, statements: Statements) -> Locals:
    names = Locals()
    parameters = [_wish(key, first.symbol, _spellings(first)) for key, (first, *_) in signature.parameters.items()]
    names.statement([*parameters, *(_wish(symbol, symbol) for symbol in signature.passed_through)])
    for unit in region.units:
        written = statements.written(unit)
        new = [symbol for symbol in written if symbol in signature.outputs and symbol not in names]
        if unset := [symbol for symbol in new if not statements.always_sets(unit, symbol)]:
            names.statement([], (_wish(symbol, symbol) for symbol in unset))  # A line of its own binds these first.
        reads = [_wish(_own_key(unit, operand, statements), operand.symbol) for operand in statements.operands(unit)]
        statements.announce(names, unit, reads, [_wish(symbol, symbol) for symbol in written])
    names.statement(_wish(symbol, symbol) for symbol in signature.outputs)
    return names


def _wish(key: Hashable, symbol: Symbol, spellings: list[str] | None = None) -> Wish:
    return Wish(key, spellings or [symbol.name], ("" if key is symbol else key, symbol.namespace))


def _spellings(operand: Operand) -> list[str]:
    """A parameter is named after the expression that it replaces."""
    parts = [] if operand.part else dotted_parts(operand.node)
    return [parts[-1], "_".join(parts[-2:])] if len(parts) > 1 and parts[-2] != "self" else parts[-1:]
