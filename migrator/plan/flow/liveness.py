"""Which nodes must be computed anew by each step. The others are constants, and can stay eager."""

from __future__ import annotations

from migrator.analyse.trace import Problem, Trace
from migrator.analyse.values import Node, upstream
from migrator.findings import Code

_CHANGING = frozenset({"random", "stateful", "gradient"})
_STEP_BOUND = ("collected", "collection")  # What a step adds to a collection lasts only for that step.


def problem_at(node: Node, code: Code, message: str) -> Problem:
    return Problem(node.execution.frame.file, node.site, code, message, node.execution)


def is_fed_at_start(variable: Node) -> bool:
    """Whether its initial value is a placeholder, which the run of the initializer feeds."""
    return variable.op == "tf.Variable" and [one.op for one in variable.initial] == ["tf.placeholder"]


def _whole_of(node: Node) -> Node:
    while node.op == "part" and node.inputs:
        node = node.inputs[0]
    return node


def _feed_whole_states(trace: Trace, fetched: set[Node]) -> set[Node]:
    """Code that feeds a recurrent state piece by piece feeds that state. Gives the pieces, which are only keys."""
    states = set()
    for run in trace.runs:
        wholes = {n: _whole_of(n) for n in run.fed if n not in fetched and "nest" in _whole_of(n).traits}
        states.update(wholes.values())
        run.keys = [wholes.get(key, key) if isinstance(key, Node) else key for key in run.keys]
        run.fed = [wholes.get(node, node) for node in run.fed]
        run.surely_fed = [*run.surely_fed, *wholes.values()]
    return {node for node in trace.nodes if node.op == "part" and node not in fetched and _whole_of(node) in states}


def live_nodes(trace: Trace) -> set[Node]:
    fetched = upstream(node for run in trace.runs for node in run.nodes)
    pieces = _feed_whole_states(trace, fetched)
    pinned = {node for run in trace.runs for node in run.fed}
    pinned |= {source for node in trace.nodes for source in node.sources}
    initial = upstream(first for node in trace.nodes for first in node.initial)
    fed: set[Node] = set()
    changing: set[Node] = set()
    for node in trace.nodes:
        if node.kind == "variable" or node in pieces:
            continue
        if node.kind == "input" or not fed.isdisjoint(node.inputs):
            fed.add(node)
        elif "inner" not in node.traits and (
            node.kind == "effect"
            or node in pinned
            or node.op in _STEP_BOUND
            or node.traits & _CHANGING
            or any(trait.startswith("adds:") for trait in node.traits)
            or any(one in changing or one.kind == "variable" for one in node.inputs)
        ):
            changing.add(node)
    live = fed | {node for node in changing if node.kind == "effect" or node not in initial or node in fetched}
    for node in trace.nodes:
        computed = [one for one in node.initial if one in live and (one.kind != "input" or node.kind == "variable")]
        if computed and not is_fed_at_start(node):
            what = "this initial value" if node.kind == "variable" else "this placeholder's default or shape"
            message = f"{what} comes from a tensor that steps compute; give it an expression of its own"
            trace.problems.append(problem_at(node, Code.STRUCTURE, message))
    for iterator in trace.specials:
        if iterator.row and "one_shot" in iterator.row.name and not live.isdisjoint(iterator.nodes):
            message = "a one-shot iterator's dataset is made from this changing tensor; use an initializable iterator"
            trace.problems.append(
                problem_at(next(one for one in iterator.nodes if one in live), Code.STRUCTURE, message)
            )
    return live
