"""What a queue pipeline did that its dataset or thread cannot."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from migrator.analyse.trace import Problem, Trace
from migrator.analyse.values import Node
from migrator.dataflow.lists import grouped
from migrator.findings import Code
from migrator.plan.data.changes import Change, Remove

_AFTER = "move it after the call that makes the batch"


def check_pipelines(trace: Trace) -> Iterator[Change | Problem]:
    yield from _summaries_of_examples(trace)
    yield from _restarted_runners(trace)
    yield from _shared_prefetching(trace)


def _at(node: Node, code: Code, message: str) -> Problem:
    return Problem(node.execution.file, node.site, code, message, node.execution)


def _summaries_of_examples(trace: Trace) -> Iterator[Change | Problem]:
    """Such a summary took an example away from the batches, whichever came next."""
    summaries = [node for node in trace.nodes if "adds:summaries" in node.traits]
    written = [node for node in summaries if "unwritten" not in node.traits and not node.execution.frame.speculative]
    merging = {node.graph for node in trace.nodes if node.op.endswith("merge_all")}
    for site, nodes in grouped((one for one in summaries if "unwritten" in one.traits), lambda one: one.site).items():
        if any(one.site is site for one in written):
            yield _at(nodes[0], Code.QUEUE, f"this summary is also made for single examples; {_AFTER}")
        elif merging.intersection(one.graph for one in nodes) - {one.graph for one in written}:
            yield _at(nodes[0], Code.QUEUE, f"the program's only summaries are those of single examples; {_AFTER}")
        else:
            yield Remove(nodes[0].execution.file.statement_of(site))
            yield _at(nodes[0], Code.DROPPED, f"this summary of one example is no longer written; {_AFTER}")


def _restarted_runners(trace: Trace) -> Iterator[Problem]:
    for call in (call for call in trace.api_calls if call.row.name == "tf.train.QueueRunner"):
        sessions = [one for one in trace.specials if one.kind == "session" and one.graph is call.graph]
        made = [one.execution for one in sessions if one.execution and not one.execution.frame.speculative]
        if any(not one.excludes(other) for one, other in itertools.combinations(made, 2)):
            message = "this runner's queue cannot be opened again for a second session; use one session"
            yield call.problem(Code.QUEUE, message)


def _shared_prefetching(trace: Trace) -> Iterator[Problem]:
    """Each `dequeue` took another batch."""
    takers = (node for node in trace.nodes if node.op == "prefetched.dequeue")
    for nodes in grouped(takers, lambda node: frozenset(node.inputs)).values():
        if any(not one.execution.excludes(other.execution) for one, other in itertools.combinations(nodes, 2)):
            yield _at(
                nodes[-1], Code.QUEUE, "this takes several batches from one `prefetch_queue`; take one, and split it"
            )
