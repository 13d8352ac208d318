"""Functions that return a tuple which every caller unpacks. Such a tuple can lose an element."""

from __future__ import annotations

import ast

from migrator.analyse.sources import statements_in
from migrator.analyse.trace import Frame
from migrator.dataflow.facts import Facts
from migrator.dataflow.syntax import elements


def unpacked_results(function: ast.AST, facts: Facts) -> list[ast.Tuple | ast.List]:
    """The one tuple that it returns, and what each call unpacks that into. Nothing if a call may do anything else."""
    body = function.body if isinstance(function, ast.FunctionDef) else []
    results = [one.value for one in statements_in(body, enter_scopes=False) if isinstance(one, ast.Return)]
    if len(results) != 1 or not (returned := elements(results[0])):
        return []
    for frame in facts.calls_of[function]:
        statement = around_call(frame)
        if not isinstance(statement, ast.Assign) or any(
            other.node is not function for other in facts.callees[frame.call]
        ):
            return []
        if len(statement.targets) > 1 or len(elements(statement.targets[0]) or ()) != len(returned):
            return []
        results.append(statement.targets[0])
    return [display for display in dict.fromkeys(results) if isinstance(display, ast.Tuple | ast.List)]


def around_call(frame: Frame) -> ast.AST | None:
    """The node that holds the call, if that call names the frame's function."""
    return frame.call_file.parents.get(frame.call) if frame.call and frame.call_file and frame.direct else None
