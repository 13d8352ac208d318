"""Warnings about code that nothing in the project runs, so that its callers elsewhere could not be changed."""

from __future__ import annotations

import ast

from migrator.analyse.trace import Problem
from migrator.findings import Code
from migrator.plan.flow.facts import Facts
from migrator.plan.flow.units import Unit
from migrator.plan.models.groups import Group

_CONSEQUENCES = {
    "effect": "acts when it is called, under `gradient_tape()` if it trains",
    "variable": "creates variables, so call it under `@creates_variables`",
}


def warnings_for_callers(groups: dict[Unit, Group], facts: Facts) -> list[Problem]:
    """At most one for each model and each function."""
    found: dict[ast.AST, Problem] = {}
    for unit, group in groups.items():
        if not group.users and unit.frame.speculative and unit.frame.node not in found:
            message = (
                f"nothing here runs this model; its tensors are now methods such as `{group.name}`, "
                "which callers must use instead of a session"
            )
            found.setdefault(group.home.node, Problem(unit.file, unit.node, Code.CALLERS, message))
    for node in facts.trace.nodes:
        maker = facts.units.of(node.execution)
        if maker and maker.role == "loose" and node.kind in _CONSEQUENCES:
            outermost = [execution.frame for execution in node.execution.chain() if execution.frame.function][-1]
            message = f"nothing here calls this function; it now {_CONSEQUENCES[node.kind]}"
            found.setdefault(outermost.node, Problem(outermost.file, outermost.node, Code.CALLERS, message))
    return list(found.values())
