"""Tells the nodes that a run needs under every option of the program from those that only some options need."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Set

from migrator.analyse.trace import Execution
from migrator.analyse.values import Choice, Node, nodes_in, upstream
from migrator.dataflow.facts import Facts

_Way = tuple[str | int, int]  # the test of an `if` or the time of another choice, and the way that it went


def needed_once_made(roots: Set[Node], among: Set[Node], facts: Facts) -> set[Node]:
    """The nodes that the roots need whenever the program makes them. In `if flag: loss += penalty`, the sum is such a
    node. The penalty is not, since it is made whatever the flag says."""
    ways = {node: _ways_to(node.execution) for node in among}
    all_ways = set().union(*ways.values())
    added_at_times = {
        node
        for change in facts.trace.mutations
        for node in among & set(nodes_in(*change.added))
        if not _ways_to(change.execution) <= ways[node]
    }
    taken: dict[Node, set[frozenset[_Way]]] = defaultdict(set)  # for each user, the further ways that lead to it
    found, pending = set(roots), [root for root in roots if root in among]
    for user in pending:
        uses = [use.value for use in facts.between(facts.trace.uses, user.execution)]
        choices = [value for value in uses if isinstance(value, Choice)]
        for node in (one for one in user.inputs if one in among and one not in found):
            if node in added_at_times and node not in uses:
                continue
            # A choice that may give a node from under an option is taken to follow that option.
            if ways[node] <= ways[user] and any(_may_leave_out(choice, node) for choice in choices):
                continue
            # A placeholder that only one kind of model takes can be None for the others, with no guard.
            further = (way for way in ways[user] - ways[node] if node.kind != "input" or isinstance(way[0], str))
            taken[node].add(frozenset(further))
            if _leave_no_way_out(taken[node], all_ways):
                found.add(node)
                pending.append(node)
    return found


def _ways_to(execution: Execution) -> frozenset[_Way]:
    """Tests that read alike are one choice, and a loop is expected to run."""
    found: set[_Way] = set()
    for choice, way in execution.branches:
        maker = next((outer for outer in execution.chain() if outer.covers(choice)), execution)
        if not maker.repeats:
            found.add((ast.dump(maker.node.test) if isinstance(maker.node, ast.If) else choice, way))
    return frozenset(found)


def _leave_no_way_out(paths: Set[frozenset[_Way]], all_ways: Set[_Way]) -> bool:
    """Whether one path is always taken, or there is one for each way of some choice."""
    of_choices = ([way for way in all_ways if way[0] == choice] for path in paths for choice, _ in path)
    return not all(paths) or any(len(ways) > 1 and all({way} in paths for way in ways) for ways in of_choices)


def _may_leave_out(choice: Choice, node: Node) -> bool:
    held = [nodes_in(option) for option in choice.options]
    return any(node in nodes for nodes in held) and not all(node in upstream(nodes) for nodes in held)
