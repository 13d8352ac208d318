"""Ways in which planning asks to start again."""

from __future__ import annotations

import ast

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Execution

_SCOPES = ("name_scope", "variable_scope", "device")


class Split(Exception):
    """The statements of this block serve different steps, so each must be a unit of its own."""

    def __init__(self, block: ast.AST) -> None:
        self.block = block


def split_if_scope(execution: Execution | None) -> None:
    node = execution.node if execution else None
    if isinstance(node, ast.With):
        calls = [item.context_expr.func for item in node.items if isinstance(item.context_expr, ast.Call)]
        if len(calls) == len(node.items) and all((dotted_parts(func) or [""])[-1] in _SCOPES for func in calls):
            raise Split(node)
