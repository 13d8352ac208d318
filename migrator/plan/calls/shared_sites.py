"""One expression may reach TensorFlow in one call and something else in the next. An edit would change both."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import File
from migrator.analyse.trace import Problem, Trace
from migrator.findings import Code
from migrator.plan.edits import Edits

_MESSAGE = "this reaches TensorFlow in one call and other code in another, and only the first changes; write both out"


def shared_site_problems(trace: Trace, edits: Edits) -> list[Problem]:
    own_calls = {frame.call for frame in trace.frames if frame.direct and not frame.speculative}
    shared = {node: file for node, file in _edited_calls(trace, edits) if node in own_calls}
    for node, (file, _) in trace.references.items():
        if node in trace.externals and (node in edits.replaced or _has_new_arguments(_call_of(node, file), edits)):
            shared[node] = file
    of_tensors = {found.node for found in trace.inspections if found.how == getattr(found.node, "attr", None)}
    shared |= {read.node: read.file for read in trace.reads if read.node in of_tensors and read.node in edits.replaced}
    return [Problem(file, node, Code.STRUCTURE, _MESSAGE) for node, file in shared.items()]


def _edited_calls(trace: Trace, edits: Edits) -> Iterator[tuple[ast.AST, File]]:
    yield from ((run.node, run.file) for run in trace.runs)
    for call in trace.api_calls:
        if call.node in edits.replaced or _has_new_arguments(call.node, edits):
            yield call.node, call.file
    for found in trace.uses:
        if getattr(found.value, "kind", "") in ("session", "saver"):
            method = found.file.parents.get(found.node)
            if isinstance(method, ast.Attribute) and (outer := _call_of(method, found.file)):
                yield outer, found.file


def _call_of(callee: ast.AST, file: File) -> ast.Call | None:
    parent = file.parents[callee]
    return parent if isinstance(parent, ast.Call) and parent.func is callee else None


def _has_new_arguments(call: ast.AST | None, edits: Edits) -> bool:
    edit = edits.lists.get(call) if isinstance(call, ast.Call) else None
    return edit is not None and bool(edit.dropped or edit.added or edit.keywords)
