"""With `tf.function` off only one branch runs, so what the others use would have no gradient, where it had zeros."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.trace import Frame
from migrator.analyse.values import Node, nodes_in, upstream
from migrator.dataflow.facts import Facts
from migrator.plan.data.changes import Apply


def keep_both_branches(facts: Facts) -> Iterator[Apply]:
    nodes = facts.trace.nodes
    choices = [node for node in nodes if node.op in ("tf.cond", "tf.case")]
    differentiated = upstream(node for node in nodes if "gradient" in node.traits) if choices else set()
    for choice in (node for node in choices if node in differentiated):
        branches = [one for one in facts.callees[choice.site] if choice.started <= one.start <= choice.time]
        if isinstance(choice.site, ast.Call) and len({_variables(branch, choice) for branch in branches}) > 1:
            yield Apply(choice.site.func, "support.both_ways")


def _variables(branch: Frame, choice: Node) -> frozenset[object]:
    """Batch normalization in each branch is taken to be one layer, for training and for testing."""
    found = (node for node in upstream(nodes_in(*branch.results)) if node.kind == "variable")
    found = (node for node in found if "untrainable" not in node.traits and node.op != "average")
    return frozenset(node.op if node.time > choice.started and "batch_norm" in node.op else node for node in found)
