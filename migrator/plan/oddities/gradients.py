"""Gradients that were None, and are zeros now."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import argument
from migrator.analyse.trace import Problem
from migrator.analyse.values import Node, nodes_in, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import place_of, problem_at
from migrator.dataflow.syntax import is_literal
from migrator.findings import Code


def zeros_for_none(facts: Facts) -> Iterator[Problem]:
    """It matters only where the program tests for None."""
    tested = nodes_in(*(found.value for found in facts.trace.inspections if found.how == "none"))
    for gradient in (node for node in dict.fromkeys(tested) if "gradient" in node.traits):
        stops = argument(gradient.site, 7, "stop_gradients") if isinstance(gradient.site, ast.Call) else None
        if stops and not is_literal(stops, None) and _may_be_cut_off(gradient, stops, facts):
            where = "behind `stop_gradients`"
        elif branch := _partly_used_branch(gradient, facts):
            where = f"that reaches only an unused result of {place_of(branch)}"
        else:
            continue
        message = f"the gradient of a variable {where} is now zeros, not None; leave that variable out of the list"
        yield problem_at(gradient, message, Code.ODD_GRADIENT)


def _may_be_cut_off(gradient: Node, stops: ast.expr, facts: Facts) -> bool:
    """Whether some variable of the gradient reaches the loss only through the stops."""
    named = set(stops.elts if isinstance(stops, ast.List | ast.Tuple) else [stops])
    reads = [read for read in facts.between(facts.trace.reads, gradient.execution) if read.node in named]
    cut = nodes_in(*(read.value for read in reads))
    losses = [node for node in gradient.inputs if node.kind != "variable" and node not in cut]
    is_known = bool(gradient.sources) and named == {read.node for read in reads}
    return not is_known or not upstream(losses, cut).issuperset(gradient.sources)


def _partly_used_branch(gradient: Node, facts: Facts) -> Node | None:
    losses = [node for node in gradient.inputs if node.kind != "variable"]
    needed = upstream(losses)
    for branch in sorted((node for node in needed if node.op in ("tf.cond", "tf.case")), key=lambda node: node.time):
        parts = [node for node in facts.consumers[branch] if node.op == "part"]
        if not needed.issuperset(parts) and any(
            node.kind == "variable" for node in needed - upstream(losses, [branch])
        ):
            return branch
    return None
