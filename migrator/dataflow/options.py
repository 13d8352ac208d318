"""Tells the nodes that a run needs under every option of the program from those that only some options need."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Set
from itertools import pairwise

from migrator.analyse.sources import COMPREHENSIONS, File, per_node
from migrator.analyse.trace import Execution, Run, Use
from migrator.analyse.values import Choice, Node, nodes_in, options, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.syntax import DISPLAYS

_Way = tuple[str | int, int]  # the test of an `if` or the time of another choice, and the way that it went
_spelling = per_node(ast.dump)


def needed_once_made(
    roots: Set[Node], among: Set[Node], facts: Facts, runs: Iterable[Run], is_wary: bool = False
) -> set[Node]:
    """The nodes that the roots need whenever the program makes them. In `if flag: loss += penalty`, the sum is such a
    node. The penalty is not, since it is made whatever the flag says. An option that all `runs` stand under
    is taken to hold. If it `is_wary`, a container that host code thins out may lose any item."""
    ways = [_ways_to(run.execution) for run in runs]
    search = _Search(among, facts, set.intersection(*ways), is_wary)
    found, pending = set(roots), [root for root in roots if root in among]
    while pending:
        for user in pending:
            pending += (taken := [node for node in search.always_taken(user) if node not in found])
            found.update(taken)
        pending = list(set(search.shared_by_options(found)) - found) if not among <= found else []
        found.update(pending)
    return found


class _Search:
    def __init__(self, among: Set[Node], facts: Facts, given: Set[_Way], is_wary: bool) -> None:
        self.facts, self.given, self.is_wary = facts, given, is_wary
        self.ways = {
            node: (_ways_to(node.execution) | _arms_around(node.site, node.execution.file)) - given for node in among
        }
        self.added_at_times = {
            node
            for change in facts.trace.mutations
            for node in nodes_in(*change.added)
            if node in among and self._is_optional(change.execution, node)
        }

    def always_taken(self, user: Node) -> Iterator[Node]:
        """The inputs whose being made means that the user is made too, and takes them."""
        uses = self.facts.between(self.facts.uses_and_targets, user.execution)
        values = [use.value for use in uses]
        for node in filter(self.ways.__contains__, user.inputs):
            further = self.ways[user] - self.ways[node]
            # A placeholder that only one kind of model takes can be None for the others, with no guard.
            if any(node.kind != "input" or isinstance(choice, str) for choice, _ in further):
                continue
            if node in self.added_at_times and node not in values:
                continue
            is_picked = any(_may_leave_out(value, node) for value in values if isinstance(value, Choice))
            is_picked |= self.is_wary and "selected" in node.traits and not any(_is_direct(use, node) for use in uses)
            # A choice mostly gives a node that is made at times, if it exists.
            if not is_picked or (self._is_made_at_times(node, user) and not self._is_named_at_times(node, user)):
                yield node

    def _is_optional(self, execution: Execution, node: Node) -> bool:
        """Whether the statement stands under an option where the node does not."""
        return not _ways_to(execution) - self.given <= self.ways[node]

    def _is_named_at_times(self, node: Node, user: Node) -> bool:
        """Whether the user has it only from statements like `if flag: out = node`."""
        reads = self.facts.between(self.facts.trace.reads, user.execution)
        namings = [made for read in reads for made in read.definitions if node in nodes_in(made.value)]
        return bool(namings) and all(self._is_optional(made.execution, node) for made in namings)

    def _is_made_at_times(self, node: Node, user: Node) -> bool:
        """Whether it stands under an option, in a loop, or after a `return`, where its user does not."""
        own = (one for one in node.execution.chain() if not one.covers(user.time))
        is_item = any(hasattr(outer, "generators") for outer in node.execution.file.ancestors(node.site))
        return is_item or not self.ways[node] <= self.ways[user] or any(one.repeats or one.skippable for one in own)

    def shared_by_options(self, needed: Set[Node]) -> Iterator[Node]:
        """What each of several needed alternatives builds on, as the models of an `elif` chain do on one batch."""
        for nodes in self.facts.alternatives:
            if nodes <= needed and nodes <= self.ways.keys():
                sources = [upstream([node]) for node in nodes]
                shared, around = set.intersection(*sources), set.intersection(*(self.ways[node] for node in nodes))
                taken = shared.intersection(*({one for user in own - shared for one in user.inputs} for own in sources))
                yield from (node for node in taken if node in self.ways and around <= self.ways[node])


def _ways_to(execution: Execution) -> set[_Way]:
    """Tests that read alike are one choice, and a loop is expected to run."""
    found: set[_Way] = set()
    for choice, way in execution.branches:
        maker = next((outer for outer in execution.chain() if outer.covers(choice)), execution)
        if not maker.repeats:
            found.add((_spelling(maker.node.test) if isinstance(maker.node, ast.If) else choice, way))
    return found


@per_node
def _arms_around(site: ast.AST, file: File) -> set[_Way]:
    pairs = pairwise([site, *file.ancestors(site)])
    arms = ((outer, inner) for inner, outer in pairs if isinstance(outer, ast.IfExp) and inner is not outer.test)
    return {(_spelling(outer.test), int(arm is outer.orelse)) for outer, arm in arms}


def _is_direct(use: Use, node: Node) -> bool:
    """Whether the expression gives the node itself, and not to a container."""
    return node in options(use.value) and not isinstance(use.file.parents.get(use.node), DISPLAYS + COMPREHENSIONS)


def _may_leave_out(choice: Choice, node: Node) -> bool:
    held = [nodes_in(option) for option in choice.options]
    return any(node in nodes for nodes in held) and not all(node in upstream(nodes) for nodes in held)
