"""Variables that one run both updates and uses, where the planner's own search for races does not look."""

from __future__ import annotations

from collections.abc import Iterator

from migrator.analyse.trace import Problem
from migrator.analyse.values import Node, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import place_of
from migrator.findings import Code

_ORDER = "in no set order; the step now does both in source order"


def shared_by_reuse(facts: Facts) -> Iterator[Problem]:
    """A layer that updates its own variable is applied twice. With computed names, the analysis sees two variables."""
    reusing = {
        one.execution
        for one in facts.trace.specials
        if one.kind == "scope" and "reuse" in one.keywords and getattr(one.keywords["reuse"], "value", True)
    }
    for run in facts.trace.runs if reusing else ():
        effects = _awaited(upstream(run.nodes, run.fed), facts)
        unnamed = [(effect, one) for effect in effects for one in effect.writes if one.name is None]
        for effect, variable in unnamed:
            is_reused = variable.op == "tf.get_variable" and not reusing.isdisjoint(variable.execution.chain())
            twins = (one for _, one in unnamed if one.site is variable.site and one is not variable)
            if is_reused and any(_way_to(twin) != _way_to(variable) for twin in twins):
                message = f"a variable that {place_of(effect)} updates is used twice by this run, {_ORDER}"
                yield run.problem(Code.RACE, message)
                break


def _way_to(variable: Node) -> list[object]:
    """It is the same for the rounds of one loop, which make variables of their own."""
    return [(one.node, one.frame.call) for one in variable.execution.chain()]


def in_general_form(facts: Facts) -> Iterator[Problem]:
    for run in facts.trace.runs:
        nodes = upstream(run.nodes, run.fed)
        for effect in sorted((node for node in nodes if node.writes), key=lambda node: node.time):
            if any(variable in run.nodes for variable in effect.writes):
                message = "is also fetched by this run, in no set order; the step reads it last"
            elif effect in _awaited([effect], facts) and _has_unordered_reader(effect, nodes, facts):
                message = f"is also used by this run, {_ORDER}"
            else:
                continue
            yield run.problem(Code.RACE, f"a variable that {place_of(effect)} updates {message}")
            break


def _awaited(nodes: set[Node] | list[Node], facts: Facts) -> list[Node]:
    """The updates that act in place, since a tensor is computed from or after them."""
    updates = (node for node in nodes if node.writes)
    found = (node for node in updates if any(user.kind == "tensor" for user in facts.consumers[node]))
    return sorted(found, key=lambda node: node.time)


def _has_unordered_reader(effect: Node, nodes: set[Node], facts: Facts) -> bool:
    readers = {user for one in effect.writes for user in facts.consumers[one] if user in nodes}
    later = {user for user in readers if user.time > effect.time and not effect.execution.excludes(user.execution)}
    return bool(later and later - facts.downstream([effect]))
