"""Functions that return a tuple which every caller unpacks. Such a tuple can lose an element."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from migrator.analyse.sources import statements_in
from migrator.analyse.trace import Frame

Display = ast.Tuple | ast.List


def sole_returned_tuple(function: ast.AST) -> Display | None:
    body = function.body if isinstance(function, ast.FunctionDef) else []
    results = [one.value for one in statements_in(body, enter_scopes=False) if isinstance(one, ast.Return)]
    return _plain_display(results[0]) if len(results) == 1 else None


def unpacking_targets(
    frames: list[Frame], size: int, callees: Mapping[ast.AST | None, list[Frame]]
) -> list[Display] | None:
    """What each of these calls unpacks its `size` results into, if all do, and none may reach another function."""
    targets: dict[Display, None] = {}
    for frame in frames:
        target = _unpacking_target(frame)
        if target is None or len(target.elts) != size:
            return None
        if any(other.node is not frame.node for other in callees[frame.call]):
            return None
        targets[target] = None
    return list(targets)


def around_call(frame: Frame) -> ast.AST | None:
    """The node that holds the call, if that call names the frame's function."""
    return frame.call_file.parents.get(frame.call) if frame.call and frame.call_file and frame.direct else None


def _unpacking_target(frame: Frame) -> Display | None:
    statement = around_call(frame)
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
        return _plain_display(statement.targets[0])
    return None


def _plain_display(node: ast.expr | None) -> Display | None:
    if isinstance(node, Display) and not any(isinstance(element, ast.Starred) for element in node.elts):
        return node
    return None
