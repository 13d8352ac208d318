"""Variables that one run both updates and uses, where the planner's own search for races does not look."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from migrator.analyse.trace import Problem
from migrator.analyse.values import Node, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import grouped
from migrator.dataflow.obstacles import place_of
from migrator.findings import Code
from migrator.plan.sessions import name_of

_INITIALIZE_ALL = ("tf.global_variables_initializer", "tf.initialize_all_variables")
_ORDER = "in no set order; the step now does both in source order"


def shared_by_reuse(facts: Facts) -> Iterator[Problem]:
    """A layer that updates its own variable is applied twice. With computed names, the analysis sees two variables."""
    reusing = {
        one.execution
        for one in facts.trace.specials
        if one.kind == "scope" and "reuse" in one.keywords and getattr(one.keywords["reuse"], "value", True)
    }
    switches = [use.time for use in facts.trace.inspections if use.how == "reuse_variables"]  # as between towers

    def is_shared(first: Node, second: Node) -> bool:
        if first.site is not second.site or first.op != "tf.get_variable":
            return False
        if first is second or first.name is not None or second.name is not None:
            return first is second or first.name == second.name
        is_reused = not reusing.isdisjoint(second.execution.chain()) and _way_to(first) != _way_to(second)
        return is_reused or any(first.time < time < second.time for time in switches)

    for run in facts.distinct_runs if reusing or switches else ():
        effects = _awaited(upstream(run.nodes, run.fed), facts)
        for first, second in itertools.combinations(effects, 2):
            is_twin = first.site is second.site and not first.execution.excludes(second.execution)
            pairs = itertools.product(first.writes, second.writes) if is_twin else ()
            if any(itertools.starmap(is_shared, pairs)) and not _is_ordered(first, second):
                message = f"a variable that {place_of(second)} updates is used twice by this run, {_ORDER}"
                yield run.problem(Code.RACE, message)
                break


def _is_ordered(first: Node, second: Node) -> bool:
    """Not where the analysis has two variables for one: the second use may have read it before the first update."""
    return first.writes == second.writes and first in upstream([second])


def read_beside_training(facts: Facts) -> Iterator[Problem]:
    """A fetched value that reads a trained variable, by a way that the gradient does not wait for."""
    for run in facts.distinct_runs:
        fetched = [node for node in run.nodes if node.kind == "tensor" and not _is_summary(node)]
        nodes = upstream(run.nodes, run.fed) if fetched and len(fetched) < len(run.nodes) else set()
        steps = {node for node in nodes if node.op in ("minimize", "apply_gradients")}
        steps -= upstream(fetched) if steps else set()
        before = upstream(steps, run.fed)  # Of several steps, the run may pick one, with its loss.
        for step in sorted(steps, key=lambda node: node.time):
            trained = {node for node in step.writes if node in before and not _counts_steps(node)}
            if any(_reads_apart(upstream([node], run.fed), trained, before) for node in fetched):
                cause = f"this run fetches a value of a variable that {place_of(step)} updates, in no set order"
                yield run.problem(Code.RACE, f"{cause}; the step computes it before the update")
                break


def _is_summary(node: Node) -> bool:
    return ".summary" in node.op or node.op.endswith("_summary")


def _counts_steps(variable: Node) -> bool:
    return "step" in variable.op or "untrainable" in variable.traits


def _reads_apart(needed: set[Node], trained: set[Node], before: set[Node]) -> bool:
    """Either the update does not need the reader, or the value is a penalty: only its gradient is needed."""
    readers = [node for node in needed if not trained.isdisjoint(node.inputs) and "gradient" not in node.traits]
    is_penalty = not any(
        node.kind == "input" or "gradient" in node.traits or node.traits & {"random", "stateful"} for node in needed
    )
    return any(is_penalty or (node not in before and "collect" not in node.op) for node in readers)


def initialized_again(facts: Facts) -> Iterator[Problem]:
    """A variable that starts from another one read it at any moment, once that one had a value."""
    trace = facts.trace
    copies = [node for node in trace.nodes if node.op == "average.apply" or node.kind == "variable"]
    copies = [node for node in copies if _starts_from_variable(node)]
    wholesale = (run for run in trace.runs if copies and any(name_of(one) in _INITIALIZE_ALL for one in run.actions))
    for session, runs in grouped(wholesale, lambda run: run.session).items():
        for first, later in itertools.pairwise(runs if session else ()):
            copy = next(
                (node for node in copies if node.time < first.time and node.graph is later.execution.graph), None
            )
            if copy and not first.execution.excludes(later.execution):
                cause = f"{place_of(copy)} starts a variable from one that this run initializes again, in no set order"
                yield later.problem(Code.RACE, f"{cause}; now it always starts from the new value")


def _starts_from_variable(node: Node) -> bool:
    if node.kind == "effect":
        return any(one.kind == "variable" for one in node.inputs)
    return any(one.kind == "variable" or one.op == "initialized_value" for one in node.initial)


def _way_to(variable: Node) -> list[object]:
    """It is the same for the rounds of one loop, which make variables of their own."""
    return [(one.node, one.frame.call) for one in variable.execution.chain()]


def in_general_form(facts: Facts) -> Iterator[Problem]:
    for run in facts.distinct_runs:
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
