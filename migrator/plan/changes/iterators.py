"""A one-shot iterator started anew in each session."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.trace import Run, Trace
from migrator.analyse.values import Special, upstream
from migrator.dataflow.lists import paired
from migrator.dataflow.obstacles import refuse
from migrator.findings import Code
from migrator.plan.data.changes import Change, Insert
from migrator.plan.data.models import Reset

_READS = ("get_next", "read", "dequeue", "dequeue_many", "dequeue_up_to")


def restart_iterators(trace: Trace) -> Iterator[Change]:
    """All restart where a session opens that reads one which an earlier session has read."""
    reads = {use.node: use.value for use in trace.inspections if use.how in _READS and _is_one_shot(use.value)}
    reads |= {one.site: one for one in trace.specials if one.kind == "producer" and one.site}  # Some read at once.
    readers = paired(
        (reads[node.site], run)
        for run in (trace.runs if reads else ())
        for node in upstream(run.nodes, run.fed)
        if node.site in reads and run.session and run.session.graph is node.graph
    )
    runs = [run for listed in readers.values() for run in listed]
    restarting = {
        later.session: None
        for listed in readers.values()
        for later in listed
        if later.session and any(_precedes_in_another_session(one, later) for one in listed)
    }
    for queue, listed in readers.items():
        if getattr(queue, "kind", "") == "queue" and (
            run := next((one for one in listed if one.session in restarting), None)
        ):
            refuse(run, "this session began with an empty queue; make one queue for each", Code.SESSIONS)
    for session in restarting:
        overlapping = (run for run in runs if run.session and run.session.time < session.time < run.time)
        if run := next(overlapping, None):
            cause = "two sessions each have their own position in a one-shot iterator at once"
            refuse(run, f"{cause}; make one iterator for each", Code.SESSIONS)
        around = session.execution.chain() if session.execution else ()
        for statement in [one for one in around if isinstance(one.node, ast.stmt)][:1]:
            if run := next((one for one in runs if statement.start < one.time < session.time), None):
                refuse(run, "a later session of this statement starts its iterator anew; split it", Code.SESSIONS)
            yield Insert(statement.node, (Reset("iterators"),))


def _is_one_shot(iterator: object) -> bool:
    if not isinstance(iterator, Special) or iterator.row is None:
        return False
    return "one_shot" in iterator.row.name or iterator.kind in ("producer", "reader", "queue")


def _precedes_in_another_session(earlier: Run, later: Run) -> bool:
    is_same_graph = getattr(earlier.session, "graph", None) is getattr(later.session, "graph", None)
    is_other = earlier.session is not later.session and is_same_graph
    return is_other and earlier.time < later.time and not earlier.execution.excludes(later.execution)
