"""What host code does with tensors besides running them."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Container

from migrator.analyse.sources import is_tested
from migrator.analyse.values import Node, is_none, nodes_in, options
from migrator.dataflow.dependencies import Dependencies
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse

EXISTENCE_TESTS = frozenset({"none", "test"})
ADVICE_TO_KEEP_A_FLAG = "keep the answer in a plain flag, and test that"


def host_inspections(facts: Facts, ignored: Container[ast.AST] = ()) -> dict[Node, set[str]]:
    inspected: dict[Node, set[str]] = defaultdict(set)
    for found in facts.trace.inspections:
        if not facts.units.in_step(found.execution) and found.node not in ignored and found.how != "member":
            for node in nodes_in(found.value):
                inspected[node].add(found.how)
    for node in facts.trace.nodes:
        if not facts.units.in_step(node.execution):  # Host code takes it apart, as for the keys of a feed.
            for tensor in node.inputs:
                inspected[tensor].add("part")
    return inspected


def check_questions(facts: Facts, deps: Dependencies) -> None:
    """Host code cannot ask any more whether a tensor was built, or which one it has."""
    inspected = host_inspections(facts)
    for node in (node for node, uses in inspected.items() if "shape" in uses):
        maker = facts.outermost(node.execution)
        for marker in (one for one in node.inputs if one.op == "set_shape"):
            if facts.outermost(marker.execution) is not maker:
                refuse(marker, "host code asks for the shape that this sets; use `tf.ensure_shape` where it is made")
    for read in deps.escapes:
        uses = {how for node in nodes_in(read.value) for how in inspected[node]}
        values = (value for made in facts.symbols.of(read).definitions for value in options(made.value))
        if "same" in uses or (
            (is_tested(read.node, read.file) or uses & EXISTENCE_TESTS) and any(map(is_none, values))
        ):
            refuse(read, f"this asks which tensor `{read.name}` is, or whether it was built; {ADVICE_TO_KEEP_A_FLAG}")
