"""An optimizer that is constructed in the statement that trains becomes an attribute of the model."""

from __future__ import annotations

import ast

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Read
from migrator.plan.flow.facts import Facts
from migrator.plan.flow.units import Unit, encloses
from migrator.plan.models.captures import Captures

# Words in the name of a training op that do not say what it trains.
_FILLERS = ("", "op", "opt", "optim", "optimizer", "solver", "step", "train", "trainer", "training")


def find_hoistable(units: list[Unit], facts: Facts) -> dict[ast.AST, Unit]:
    """The constructor calls that run unconditionally, from host values alone."""
    found = {}
    for unit in units:
        for special in facts.specials[unit.executions[0]] if unit.executions else ():
            site, execution = special.site, special.execution
            if special.kind != "optimizer" or not site or not execution or not unit.spans(site, execution.frame.file):
                continue
            if not _is_used_at_once(site, unit) or any(map(facts.holds_traced, special.held)):
                continue
            if all(_is_host_value(read, facts) for read in _reads_in(site, unit, facts)):
                found[site] = unit
    return found


def _is_used_at_once(site: ast.AST, unit: Unit) -> bool:
    """Whether the unit takes a method of the new object, under no condition and in no loop."""
    file = unit.file
    around = [node for node in file.ancestors(site) if encloses(unit.node, node) and file.contains(unit.node, node)]
    is_plain = all(isinstance(node, ast.Attribute | ast.Call | ast.Assign | ast.With) for node in around)
    return is_plain and isinstance(file.parents[site], ast.Attribute)


def _reads_in(site: ast.AST, unit: Unit, facts: Facts) -> list[Read]:
    reads = (read for execution in unit.executions for read in facts.reads[execution])
    return [read for read in reads if read.file is unit.file and encloses(site, read.node)]


def _is_host_value(read: Read, facts: Facts) -> bool:
    if facts.slots.of(read).kind != "host" or facts.units.in_step(read.definitions[-1].execution):
        return False
    return not facts.held_nodes(read.value, "input")


def hoist(sites: dict[ast.AST, Unit], captures: Captures) -> None:
    for site, unit in sites.items():
        home = captures.homes.of_unit(unit.executions[0])
        stem = _stem(unit.file.statement_of(site))
        wish = f"{stem}_optimizer" if stem and len(sites) > 1 else "optimizer"
        name = home.names.fresh(wish, f"{stem or 'train'}_optimizer")
        captures.before[unit.node].append(f"{home.this}.{name} = {captures.edits.code(site)}")
        method = unit.file.parents[site]
        assert isinstance(method, ast.Attribute)
        captures.names[method] = f"self.{name}.{method.attr}"
        captures.capturing.add(unit)


def _stem(statement: ast.stmt) -> str:
    """`critic`, of `critic_train_op = ...`."""
    target = dotted_parts(statement.targets[0]) if isinstance(statement, ast.Assign) else []
    words = target[-1].split("_") if target else []
    return "_".join(word for word in words if word.lower() not in _FILLERS)
