"""Questions about syntax that the passes over calls share."""

from __future__ import annotations

import ast


def has_spread(call: ast.Call) -> bool:
    """Whether it passes arguments with `*` or `**`."""
    return any(isinstance(node, ast.Starred) for node in call.args) or any(not given.arg for given in call.keywords)


def has_call(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Call) for part in ast.walk(node))


def is_literal(node: ast.AST | None, value: bool | None) -> bool:
    """Whether it is this very `True`, `False` or `None`."""
    return isinstance(node, ast.Constant) and node.value is value
