"""Carries the rows of the API table over to arguments: which are renamed, dropped, converted and added."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import File
from migrator.analyse.trace import ApiCall, Problem, Trace
from migrator.analyse.values import nodes_in, upstream
from migrator.api.row import Row
from migrator.dataflow.syntax import has_spread
from migrator.findings import Code
from migrator.plan.data.changes import Change, ChangeArguments, ConvertArgument, Remove


def changed_keywords(row: Row) -> set[str]:
    return {*row.renamed, *row.dropped, *row.rejected}


def changes_arguments(row: Row) -> bool:
    return bool(changed_keywords(row) or row.wrapped or row.defaults) or row.same_positions < len(row.params)


def change_arguments(
    call: ast.Call, file: File, row: Row, executed: list[ApiCall], trace: Trace
) -> Iterator[Change | Problem]:
    if not changes_arguments(row):
        return
    hidden = {word for one in executed for word in one.keywords} - {given.arg for given in call.keywords}
    if has_spread(call) and (row.wrapped or hidden & changed_keywords(row)):
        message = f"the arguments of `{row.name}` change, and these are passed with `*` or `**`; write them out"
        yield Problem(file, call, Code.ARGUMENT, message)
        return
    given = [(row.params[at] if at < len(row.params) else "", node) for at, node in enumerate(call.args)]
    given += [(keyword.arg or "", keyword.value) for keyword in call.keywords]
    keywords = []
    for at, (name, node) in enumerate(given):
        is_default = isinstance(node, ast.Constant) and node.value in (None, False)
        if name in row.rejected and not is_default:
            message = f"`{name}` of `{row.name}` is not supported; remove it, or port this call by hand"
            yield Problem(file, node, Code.ARGUMENT, message)
        elif name in row.dropped or name in row.rejected:
            yield Remove(node)
        elif name and not name.startswith("*"):
            if at >= row.same_positions if at < len(call.args) else name in row.renamed:
                keywords.append((node, row.renamed.get(name, name)))
            if name in row.wrapped and not is_default and not _is_constant_label(node, file, trace):
                yield ConvertArgument(node, row.wrapped[name])
    defaults = tuple(
        (row.renamed.get(name, name), value) for name, value in row.defaults.items() if name not in dict(given)
    )
    if keywords or defaults:
        yield ChangeArguments(call, tuple(keywords), defaults)


def _is_constant_label(node: ast.expr, file: File, trace: Trace) -> bool:
    """Whether no variable and no gradient source reaches it, so that `stop_gradient` would only be noise."""
    if getattr(file.parents[node], "arg", "") != "labels":
        return False
    uses = [found for found in trace.uses if found.node is node]
    reached = upstream(nodes_in(*(found.value for found in uses)))
    varies = any(one.kind == "variable" for one in reached) or any(
        reached.intersection(one.sources) for one in trace.nodes
    )
    return bool(uses) and not varies and not any(found.frame.speculative for found in uses)
