"""Ways in which planning asks to start again."""

from __future__ import annotations

import ast

from migrator.analyse.sources import File
from migrator.analyse.trace import Execution


class Split(Exception):
    """The statements within these serve different steps, so each must be a unit of its own."""

    def __init__(self, *nodes: ast.AST) -> None:
        self.nodes = nodes


class Restate(Exception):
    """The file must first say the same thing in a plainer way."""

    def __init__(self, file: File, text: str) -> None:
        self.file, self.text = file, text


def split_if_scope(execution: Execution | None) -> None:
    if execution and execution.only_names:
        raise Split(execution.node)


def split_around(inner: Execution, unit: Execution) -> None:
    """Opens the unit's outermost call or block that holds `inner`, if it is of a kind that can be opened."""
    path = [execution for execution in inner.chain() if execution.start >= unit.start]
    split_if_scope(unit)
    callee = next((execution.frame for execution in reversed(path) if execution.frame is not unit.frame), None)
    is_simple = not hasattr(unit.node, "body")
    if is_simple and callee and callee.direct and isinstance(callee.node, ast.FunctionDef):
        raise Split(callee.node)
