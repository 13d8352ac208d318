"""Which nodes must be computed anew by each step. The others are constants, and can stay eager."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import replace

from migrator.analyse.trace import Problem, Run, Trace
from migrator.analyse.values import Node, upstream
from migrator.dataflow.obstacles import problem_at

_CHANGING = frozenset({"random", "stateful", "gradient", "transient"})
_STEP_BOUND = ("collected", "collection")  # What a step adds to a collection lasts only for that step.


def is_fed_at_start(variable: Node) -> bool:
    """Whether its initial value is a placeholder, which the run of the initializer feeds."""
    return variable.op == "tf.Variable" and [one.op for one in variable.initial] == ["tf.placeholder"]


def find_live(trace: Trace) -> tuple[Trace, set[Node]]:
    """Also gives a trace in which a run that feeds a recurrent state piece by piece feeds that state."""
    fetched = upstream(node for run in trace.runs for node in run.nodes)
    unfetched = {node: _whole_of(node) for run in trace.runs for node in run.fed if node not in fetched}
    wholes = {piece: whole for piece, whole in unfetched.items() if "nest" in whole.traits}
    trace = replace(trace, runs=[_feeding_wholes(run, wholes) for run in trace.runs])
    states = set(wholes.values())
    pinned = {node for run in trace.runs for node in run.fed}
    pinned |= {source for node in trace.nodes for source in node.sources}
    initial = upstream(first for node in trace.nodes for first in node.initial)
    fed: set[Node] = set()
    changing: set[Node] = set()
    for node in trace.nodes:
        if node.kind == "variable" or (node.op == "part" and node not in fetched and _whole_of(node) in states):
            continue  # Such a piece is only the key of a feed.
        if node.kind == "input" or not fed.isdisjoint(node.inputs):
            fed.add(node)
        elif "inner" not in node.traits and (node in pinned or _changes(node, changing)):
            changing.add(node)
    return trace, fed | {node for node in changing if node.kind == "effect" or node not in initial or node in fetched}


def _whole_of(node: Node) -> Node:
    while node.op == "part" and node.inputs:
        node = node.inputs[0]
    return node


def _feeding_wholes(run: Run, wholes: dict[Node, Node]) -> Run:
    return replace(
        run,
        keys=[wholes.get(key, key) if isinstance(key, Node) else key for key in run.keys],
        fed=[wholes.get(node, node) for node in run.fed],
        surely_fed=[*run.surely_fed, *(wholes[node] for node in run.fed if node in wholes)],
    )


def _changes(node: Node, changing: set[Node]) -> bool:
    """Whether it may give or do something else each time, though nothing is fed."""
    if node.kind == "effect" or node.op in _STEP_BOUND:
        return True
    if any(trait in _CHANGING or trait.startswith("adds:") for trait in node.traits):
        return True
    return any(operand in changing or operand.kind == "variable" for operand in node.inputs)


def computed_too_late(trace: Trace, live: Set[Node]) -> Iterator[Problem]:
    """What is made once, before any step, cannot come from a live node."""
    for node in trace.nodes:
        is_variable = node.kind == "variable"
        sources = upstream(node.initial) if is_variable else [one for one in node.initial if one.kind != "input"]
        is_computed = any(source in live for source in sources)
        if is_computed and not is_fed_at_start(node):
            what = "this initial value" if is_variable else "this placeholder's default or shape"
            yield problem_at(node, f"{what} comes from a tensor that steps compute; give it an expression of its own")
    message = "a one-shot iterator's dataset is made from this changing tensor; use an initializable iterator"
    for iterator in trace.specials:
        if iterator.row and "one_shot" in iterator.row.name:
            yield from [problem_at(node, message) for node in iterator.nodes if node in live][:1]
