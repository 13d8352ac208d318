"""What belonged to one session or to one run, and the errors that only a session raised."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from functools import cache

from migrator.analyse.trace import Problem, Run
from migrator.analyse.values import Node, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import grouped
from migrator.dataflow.obstacles import place_of, problem_at
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.subgraphs import Subgraph, must_be_fed
from migrator.findings import Code
from migrator.plan.changes.variables import unseeded_draws

_LOOKUPS = ("tf.nn.embedding_lookup", "tf.gather", "tf.gather_nd")


def restarted_draws(facts: Facts) -> Iterator[Problem]:
    """Under a graph seed, each session drew the same numbers."""
    trace, draws = facts.trace, unseeded_draws(facts.trace)
    if not any(special.kind == "seed" for special in trace.specials):
        return
    restoring = {special.source for special in trace.specials if special.kind == "restore"}
    random_starts = {node.graph for node in trace.nodes if node.kind == "variable" and _may_draw(node, draws)}
    drawn_for = cache(lambda *fetched: draws & upstream(fetched))
    first: dict[object, Run] = {}  # to ask for each draw, and for each graph's initial values
    for session, runs in grouped(trace.runs, lambda run: run.session).items():
        for run in runs if session and session.execution else ():
            assert session and session.execution
            starts = (
                [session.graph] if run.actions and session not in restoring and session.graph in random_starts else []
            )
            earlier = [first.setdefault(one, run) for one in [*starts, *drawn_for(*run.nodes)]]
            if any(one.session is not session and not one.execution.excludes(run.execution) for one in earlier):
                cause = "under the graph's seed, each new session repeated the first one's random numbers"
                yield problem_at(
                    session.execution, f"{cause}; now the draws go on, unless they have a `seed=`", Code.ODD_RUN
                )


def _seeded_by_tensorflow(facts: Facts) -> set[ast.AST]:
    """The draws with a `seed=` that stay TensorFlow's own ops. The support module keeps a stream for the usual ones."""
    calls = (call for call in facts.trace.api_calls if call.seeded and "random" in call.row.traits)
    return {call.node for call in calls if call.row.gives == "tensor" and not call.row.target.startswith("support.")}


def reseeded_draws(facts: Facts) -> Iterator[Problem]:
    """Such an op also takes the graph's seed, which a step may replace so that its other draws are its own."""
    has_graph_seed = any(special.kind == "seed" for special in facts.trace.specials)
    sites = _seeded_by_tensorflow(facts) if has_graph_seed else set()
    for node in (node for node in facts.trace.nodes if node.site in sites):
        message = "this draw stays repeatable, but under the graph's seed it may give other numbers than TensorFlow 1's"
        yield problem_at(node, message, Code.SEED)


def split_streams(facts: Facts) -> Iterator[Problem]:
    """TensorFlow's own ops keep a stream in each step."""
    sites = _seeded_by_tensorflow(facts)
    first: dict[Node, Run] = {}
    for run in facts.trace.runs if sites else ():
        for node in (node for node in upstream(run.nodes, run.fed) if node.site in sites):
            earlier = first.setdefault(node, run)
            if earlier.nodes != run.nodes and not earlier.execution.excludes(run.execution):
                cause = "all runs drew from one stream of this seed, and now each step starts its own"
                yield problem_at(node, f"{cause}, so they repeat each other; leave `seed=` out", Code.ODD_RUN)


def _may_draw(variable: Node, draws: set[Node]) -> bool:
    is_layer = variable.op != "tf.Variable" and "step" not in variable.op and not variable.initial
    return is_layer or not draws.isdisjoint(upstream(variable.initial))


def unfetched_ops(flow: Dataflow) -> Iterator[Problem]:
    """A step executes a helper whole, and TensorFlow 2 drops only the unused ops that read no state."""
    seeded = flow.facts.trace.seeded_calls()
    evaluated = {node for subgraph in flow.subgraphs for node in subgraph.nodes}
    for subgraph in flow.subgraphs:
        made = (node for execution in subgraph.executions for node in flow.facts.nodes[execution])
        for node in (node for node in made if node in evaluated and node not in subgraph.nodes):
            is_draw = node.site in seeded and "random" in node.traits
            if (is_draw or _looks_up_fed_ids(node, subgraph)) and _is_computed(node, subgraph, flow):
                effect = "its later numbers shift" if is_draw else "it needs valid ids"
                cause = f"the run at {place_of(subgraph.its_run)} did not need this, but its step computes it"
                yield problem_at(node, f"{cause}, so {effect}; build it in a statement of its own", Code.ODD_RUN)


def _looks_up_fed_ids(node: Node, subgraph: Subgraph) -> bool:
    if node.op not in _LOOKUPS or not any(one.kind == "variable" for one in node.inputs):
        return False
    return any(one.kind == "input" and one not in subgraph.nodes for one in upstream([node]))


def _is_computed(node: Node, subgraph: Subgraph, flow: Dataflow) -> bool:
    """Not if it waits with an effect, or a guard passes over it."""
    is_fed = all(one in subgraph.its_run.fed for one in upstream([node]) if must_be_fed(one))
    return is_fed and not flow.schedule.is_in_postponed(node)


def caught_errors(flow: Dataflow) -> Iterator[Problem]:
    for subgraph in flow.subgraphs:
        run = subgraph.its_run
        caught = " ".join(_caught_around(run))
        if "FailedPreconditionError" in caught and any(node.kind == "variable" for node in subgraph.nodes):
            cause = "a variable always has a value now, so this raises no FailedPreconditionError"
            yield run.problem(Code.ODD_ERROR, f"{cause}; ask `tf.is_variable_initialized` instead")
        elif "InvalidArgumentError" in caught and any(must_be_fed(one) for one in subgraph.nodes - {*run.surely_fed}):
            cause = "without one of its inputs this now raises a TypeError or a ValueError, not InvalidArgumentError"
            yield run.problem(Code.ODD_ERROR, f"{cause}; test the feed instead")


def _caught_around(run: Run) -> Iterator[str]:
    for inner, outer in itertools.pairwise(run.execution.chain()):
        if isinstance(outer.node, ast.Try) and inner.node in outer.node.body:
            yield from (ast.unparse(handler.type) for handler in outer.node.handlers if handler.type)
