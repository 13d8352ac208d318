"""What the analysis could not settle, and the running program can."""

from __future__ import annotations

import ast

from migrator.analyse.causes import NEUTRAL, builds_graphs, is_from_a_library
from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Problem, Run, Trace
from migrator.analyse.values import Map, Seq, Value, leaves
from migrator.findings import OF_STRUCTURE, Code

# With these, the plain and replayed forms only say that they do not fit.
DECLINING = (*OF_STRUCTURE, Code.GRAPH_API, Code.CHECK)


def _takes_from_a_library(run: Run) -> bool:
    """A name that holds a tensor under one setting may hold a library's object under another, with no run of it."""
    foreign = any(map(is_from_a_library, leaves(run.fetch, *run.keys)))
    return foreign and (
        not run.nodes or _is_exactly_listed(run.fetch) or any(map(is_from_a_library, leaves(*run.keys)))
    )


def _is_exactly_listed(fetch: Value) -> bool:
    """Whether a library's value is surely among the fetches."""
    if isinstance(fetch, Seq):
        return fetch.exact and any(map(_is_exactly_listed, fetch.items))
    if isinstance(fetch, Map):
        return any(_is_exactly_listed(entry.value) for entry in fetch.entries)
    return is_from_a_library(fetch)


def settled_at_run_time(trace: Trace) -> set[Problem]:
    """The problems that the general form does not have."""
    if not trace.problems:
        return set()
    runs = {run.node for run in trace.runs}
    lookups = {found.node for found in trace.inspections if found.how.endswith("_by_name")}
    packages = {name.partition(".")[0] for _, name in trace.externals.values()}
    builds_elsewhere = any(map(builds_graphs, packages))
    from_libraries = {run.node for run in trace.runs if _takes_from_a_library(run)}

    def is_settled(problem: Problem) -> bool:
        node, parents = problem.node, problem.file.parents
        if problem.code in (Code.UNKNOWN_FETCH, Code.UNKNOWN_FEED):
            around = set(problem.file.ancestors(node))
            is_foreign = builds_elsewhere or not around.isdisjoint(from_libraries)
            return not is_foreign and (node in lookups or not around.isdisjoint(runs))
        if problem.code is Code.ESCAPE:
            _, name = trace.externals.get(getattr(node, "func", node), (None, "builtins"))
            return not builds_elsewhere and (name.partition(".")[0] in NEUTRAL or "." not in name)
        if problem.code in (Code.UNNAMED_DATASET, Code.GROUPED_INITIALIZER):
            return True
        is_counted = dotted_parts(getattr(parents.get(node), "func", node)) == ["len"]
        is_asked = isinstance(node, ast.Attribute) and (node.attr == "type" or (node.attr == "inputs" and is_counted))
        return problem.code is Code.GRAPH_API and is_asked

    return set(filter(is_settled, trace.problems))
