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
    path = [one for one in inner.chain() if one.start >= unit.start][::-1]
    split_if_scope(unit)
    callee = next((one.frame for one in path if one.frame is not unit.frame), None)
    if callee and callee.direct and isinstance(callee.node, ast.FunctionDef) and not hasattr(unit.node, "body"):
        raise Split(callee.node)
