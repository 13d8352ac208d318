"""Which nodes must be computed anew by each step. The others are constants, and can stay eager."""

from __future__ import annotations

from migrator.analyse.trace import Problem, Trace
from migrator.analyse.values import Node, upstream
from migrator.findings import Code

_CHANGING = frozenset({"random", "stateful", "gradient", "transient"})
_STEP_BOUND = ("collected", "collection")  # What a step adds to a collection lasts only for that step.


def _problem_at(node: Node, code: Code, message: str) -> Problem:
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
    states: set[Node] = set()
    for run in trace.runs:
        unfetched = {node: _whole_of(node) for node in run.fed if node not in fetched}
        wholes = {piece: whole for piece, whole in unfetched.items() if "nest" in whole.traits}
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
        elif "inner" not in node.traits and (node in pinned or _changes(node, changing)):
            changing.add(node)
    live = fed | {node for node in changing if node.kind == "effect" or node not in initial or node in fetched}
    _check_initial_values(trace, live)
    _check_one_shot_iterators(trace, live)
    return live


def _changes(node: Node, changing: set[Node]) -> bool:
    """Whether it may give or do something else each time, though nothing is fed."""
    if node.kind == "effect" or node.op in _STEP_BOUND:
        return True
    if any(trait in _CHANGING or trait.startswith("adds:") for trait in node.traits):
        return True
    return any(operand in changing or operand.kind == "variable" for operand in node.inputs)


def _check_initial_values(trace: Trace, live: set[Node]) -> None:
    for node in trace.nodes:
        is_variable = node.kind == "variable"
        is_computed = any(first in live and (is_variable or first.kind != "input") for first in node.initial)
        if is_computed and not is_fed_at_start(node):
            what = "this initial value" if is_variable else "this placeholder's default or shape"
            message = f"{what} comes from a tensor that steps compute; give it an expression of its own"
            trace.problems.append(_problem_at(node, Code.STRUCTURE, message))


def _check_one_shot_iterators(trace: Trace, live: set[Node]) -> None:
    message = "a one-shot iterator's dataset is made from this changing tensor; use an initializable iterator"
    for iterator in trace.specials:
        if iterator.row and "one_shot" in iterator.row.name:
            changing = next((node for node in iterator.nodes if node in live), None)
            if changing:
                trace.problems.append(_problem_at(changing, Code.STRUCTURE, message))
