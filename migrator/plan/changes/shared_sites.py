"""One expression may reach TensorFlow in one call and something else in the next. A change would alter both."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from migrator.analyse.trace import Problem, Trace
from migrator.dataflow.syntax import call_of
from migrator.findings import Code
from migrator.plan.data.changes import Change, ChangeArguments, PassTape, PassTensor, Remove, Replacement

_MESSAGE = "this reaches TensorFlow in one call and other code in another, and only the first changes; write both out"


def shared_site_problems(changes: Iterable[Change], trace: Trace) -> list[Problem]:
    kinds = [(change.node, change) for change in changes]
    replaced = {node for node, change in kinds if isinstance(change, Replacement)}
    removed = {node for node, change in kinds if isinstance(change, Remove)}
    extended = {node for node, change in kinds if isinstance(change, ChangeArguments | PassTape | PassTensor)}

    def has_new_arguments(call: ast.AST | None) -> bool:
        given = [*call.args, *(keyword.value for keyword in call.keywords)] if isinstance(call, ast.Call) else []
        return call in extended or not removed.isdisjoint(given)

    edited = {run.node: run.file for run in trace.runs}
    edited |= {
        call.node: call.file for call in trace.api_calls if call.node in replaced or has_new_arguments(call.node)
    }
    for found in (found for found in trace.uses if getattr(found.value, "kind", "") in ("session", "saver")):
        method = found.file.parents.get(found.node)
        if isinstance(method, ast.Attribute) and (call := call_of(method, found.file)):
            edited[call] = found.file
    own_calls = {frame.call for frame in trace.frames if frame.direct and not frame.speculative}
    shared = {node: file for node, file in edited.items() if node in own_calls}
    for node, (file, _) in trace.references.items():
        if node in trace.externals and (node in replaced or has_new_arguments(call_of(node, file))):
            shared[node] = file
    of_tensors = replaced & {
        found.node for found in trace.inspections if found.how == getattr(found.node, "attr", None)
    }
    shared |= {read.node: read.file for read in trace.reads if read.node in of_tensors}
    return [Problem(file, node, Code.SHARED_CALL, _MESSAGE) for node, file in shared.items()]
