"""An optimizer that is constructed in the statement that trains becomes an attribute of the model."""

from __future__ import annotations

import ast

from migrator.analyse.sources import dotted_parts
from migrator.plan.flow.facts import Facts
from migrator.plan.flow.units import Unit, encloses
from migrator.plan.models.captures import Captures


def find_hoistable(units: list[Unit], facts: Facts) -> dict[ast.AST, Unit]:
    """The constructor calls that run unconditionally, from host values alone."""
    found = {}
    for unit in units:
        for execution in unit.executions[:1]:
            for special in facts.specials[execution]:
                site = special.site
                if special.kind != "optimizer" or not site or not unit.spans(site, special.execution.frame.file):  # type: ignore[union-attr]
                    continue
                around = [
                    one
                    for one in unit.file.ancestors(site)
                    if encloses(unit.node, one) and unit.file.contains(unit.node, one)
                ]
                is_plain = all(isinstance(one, ast.Attribute | ast.Call | ast.Assign | ast.With) for one in around)
                reads = [
                    read
                    for one in unit.executions
                    for read in facts.reads[one]
                    if read.file is unit.file and encloses(site, read.node)
                ]
                is_host = all(
                    facts.slots.of(read).kind == "host"
                    and not facts.units.in_step(read.definitions[-1].execution)
                    and not facts.held_nodes(read.value, "input")
                    for read in reads
                )
                if (
                    is_plain
                    and is_host
                    and not any(facts.holds_traced(value) for value in special.held)
                    and isinstance(unit.file.parents[site], ast.Attribute)
                ):
                    found[site] = unit
    return found


def hoist(sites: dict[ast.AST, Unit], captures: Captures) -> None:
    several = len(sites) > 1
    for site, unit in sites.items():
        home = captures.homes.of_unit(unit.executions[0])
        statement = unit.file.statement_of(site)
        target = (dotted_parts(statement.targets[0]) or [""])[-1] if isinstance(statement, ast.Assign) else ""
        stem = "_".join(word for word in target.split("_") if word.lower() not in _FILLERS)
        name = home.names.fresh(
            f"{stem}_optimizer" if stem and several else "optimizer", f"{stem or 'train'}_optimizer"
        )
        captures.before[unit.node].append(f"{home.this}.{name} = {captures.edits.code(site)}")
        method = unit.file.parents[site]
        assert isinstance(method, ast.Attribute)
        captures.names[method] = f"self.{name}.{method.attr}"
        captures.capturing.add(unit)


_FILLERS = ("", "op", "opt", "optim", "optimizer", "solver", "step", "train", "trainer", "training")
