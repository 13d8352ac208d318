"""Names that TensorFlow 1 took from its graph's ops, which the support module does not see."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import argument
from migrator.analyse.trace import Execution, Problem
from migrator.analyse.values import Node
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import place_of, problem_at
from migrator.dataflow.syntax import gives_argument
from migrator.findings import Code


def numbered_variables(facts: Facts) -> Iterator[Problem]:
    trace = facts.trace
    is_shown = any(
        found.how == "name" and getattr(found.value, "kind", "") == "variable" for found in trace.inspections
    )
    if not is_shown and not any(special.kind == "saver" for special in trace.specials):
        return
    ops: dict[tuple[object, str], Node] = {}
    for node in (node for node in trace.nodes if node.name):
        key = node.graph, str(node.name).lower()
        if node.kind != "variable":
            ops.setdefault(key, node)
        elif node.op == "tf.Variable" and key in ops and not ops[key].execution.excludes(node.execution):
            cause = f"{place_of(ops[key])} has taken this name, so TensorFlow 1 added a number to it"
            yield problem_at(node, f"{cause}; now it has none, also in checkpoints", Code.ODD_NAME)


def collected_elsewhere(facts: Facts) -> Iterator[Problem]:
    """A tensor in a collection now goes by the scopes in which it was added."""
    trace = facts.trace
    scopes = {special.execution for special in trace.specials if special.kind in ("scope", "name_scope")}

    def around(node: Node) -> list[Execution]:
        return [outer for outer in node.execution.chain() if outer in scopes and hasattr(outer.node, "items")]

    asking = {call.node for call in trace.api_calls if gives_argument(call.node, call.row.params, "scope")}
    lists = (node for node in trace.nodes if node.site in asking and node.op.endswith(("collection", "losses")))
    for added in dict.fromkeys(one for node in lists for one in node.inputs if one.op == "collected"):
        member = added.inputs[0]
        is_own_update = member.kind == "effect" and "postpones" not in member.traits
        if (member.kind == "tensor" or is_own_update) and around(added) != around(member):
            cause = (
                "a lookup by scope now finds this tensor under the scopes around this line, not those it was made in"
            )
            yield problem_at(added, f"{cause}; add it where it is made", Code.ODD_NAME)
        elif is_own_update and not around(added) and _has_name(member.site):
            cause = "a lookup by scope no longer finds this update by its `name`"
            yield problem_at(added, f"{cause}; make and add it under a name scope", Code.ODD_NAME)


def _has_name(call: ast.AST) -> bool:
    return isinstance(call, ast.Call) and argument(call, -1, "name") is not None
