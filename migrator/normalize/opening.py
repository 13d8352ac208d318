"""Chooses statements and functions to open, so that each statement within them becomes a unit of its own."""

from __future__ import annotations

import ast

from migrator.analyse.trace import Definition, Execution
from migrator.analyse.values import Node
from migrator.dataflow.facts import Facts
from migrator.dataflow.units import Unit

Opening = frozenset[ast.AST]


def open_statement(subject: Unit | Execution, facts: Facts, _: object) -> Opening:
    return frozenset([subject.node])


def open_around(subject: Node | Definition, facts: Facts, _: object) -> Opening | None:
    """The name scope that is the subject's unit, or else the outermost call in that unit which leads to it."""
    unit = facts.outermost(subject.execution)
    if unit is None or unit.only_names:
        return frozenset([unit.node]) if unit else None
    frames = [one.frame for one in subject.execution.chain() if one.start >= unit.start and one.frame is not unit.frame]
    if frames and frames[-1].direct and isinstance(frames[-1].node, ast.FunctionDef) and not hasattr(unit.node, "body"):
        return frozenset([frames[-1].node])
    return None


def open_own_method(execution: Execution, facts: Facts, _: object) -> Opening | None:
    """The method of its own model that a statement such as `self.add_summaries()` calls."""
    model = execution.frame.instance
    frames = facts.callees[execution.node.value] if isinstance(execution.node, ast.Expr) else []
    own = [frame.node for frame in frames if frame.caller is execution and frame.direct and frame.instance is model]
    return frozenset(own[:1]) if model in facts.units.models else None
