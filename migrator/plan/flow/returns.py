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
    result = results[0] if len(results) == 1 else None
    return (
        result if isinstance(result, Display) and not any(isinstance(one, ast.Starred) for one in result.elts) else None
    )


def unpacking_targets(
    frames: list[Frame], size: int, callees: Mapping[ast.AST | None, list[Frame]]
) -> list[Display] | None:
    targets: dict[Display, None] = {}
    for frame in frames:
        statement = frame.call_file.parents.get(frame.call) if frame.call and frame.call_file and frame.direct else None
        target = statement.targets[0] if isinstance(statement, ast.Assign) and len(statement.targets) == 1 else None
        if (
            not isinstance(target, Display)
            or len(target.elts) != size
            or any(isinstance(one, ast.Starred) for one in target.elts)
        ):
            return None
        if any(other.node is not frame.node for other in callees[frame.call]):
            return None
        targets[target] = None
    return list(targets)
