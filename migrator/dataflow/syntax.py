"""Small questions about syntax."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from migrator.analyse.sources import COMPREHENSIONS, File, argument, names_set_in, walk

DISPLAYS = (ast.Tuple, ast.List, ast.Dict)
# Expressions that may evaluate a part later, many times or never.
LAZY = (ast.Lambda, *COMPREHENSIONS, ast.IfExp, ast.BoolOp)


def has_call(node: ast.AST | None) -> bool:
    return node is not None and any(isinstance(part, ast.Call) for part in walk(node))


def has_spread(call: ast.Call) -> bool:
    """Whether it passes arguments with `*` or `**`."""
    return any(isinstance(node, ast.Starred) for node in call.args) or any(not given.arg for given in call.keywords)


def is_literal(node: ast.AST | None, value: bool | None) -> bool:
    """Whether it is this very `True`, `False` or `None`."""
    return isinstance(node, ast.Constant) and node.value is value


def gives_argument(call: ast.AST, parameters: tuple[str, ...], name: str) -> bool:
    """Whether the call passes something other than None for this parameter."""
    given = argument(call, parameters.index(name), name) if isinstance(call, ast.Call) and name in parameters else None
    return given is not None and not is_literal(given, None)


def elements(node: ast.AST | None) -> list[ast.expr] | None:
    """Those of a list or a tuple that is written out, without a star."""
    if isinstance(node, ast.List | ast.Tuple) and not any(isinstance(element, ast.Starred) for element in node.elts):
        return node.elts
    return None


def call_of(callee: ast.AST, file: File) -> ast.Call | None:
    """The call, where the expression is called at once."""
    parent = file.parents.get(callee)
    return parent if isinstance(parent, ast.Call) and parent.func is callee else None


def is_elif(statement: ast.AST, file: File) -> bool:
    parent = file.parents.get(statement)
    return isinstance(statement, ast.If) and isinstance(parent, ast.If) and parent.orelse == [statement]


def stored_names(statements: Iterable[ast.AST]) -> set[str]:
    return {name for statement in statements for name in names_set_in(statement)}


def assigns(statement: ast.AST, targets: set[ast.AST]) -> bool:
    """Whether every way through `statement` assigns one of `targets`. A loop is taken to run."""
    if isinstance(statement, ast.If):
        return all(any(assigns(one, targets) for one in block) for block in (statement.body, statement.orelse))
    if isinstance(statement, ast.With | ast.For | ast.Try):
        header = [getattr(statement, "target", None), *getattr(statement, "items", ())]
        return any(assigns(one, targets) for one in [*filter(None, header), *statement.body])
    return isinstance(statement, ast.Raise) or not targets.isdisjoint(walk(statement))
