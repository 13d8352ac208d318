"""Spares libcst's nodes work that cannot change a result. This file alone changes libcst's classes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import libcst as cst
from libcst._nodes.expression import _BaseParenthesizedNode
from libcst._nodes.internal import CodegenState

# It takes any arguments and does nothing, in a third of the time that a function written in Python needs for that.
IGNORE: Any = "".format

_NODE: Any = cst.CSTNode
_EXPRESSION: Any = _BaseParenthesizedNode
_VALIDATE, _HASH, _PARENTHESIZE = _NODE.__post_init__, _NODE.__hash__, _EXPRESSION._parenthesize


@contextmanager
def unvalidated() -> Iterator[None]:
    """For parsing a text that Python has accepted. Checking each new node takes a quarter of that time."""
    _NODE.__post_init__ = IGNORE
    try:
        yield
    finally:
        _NODE.__post_init__ = _VALIDATE


def _hash_in_c(kind: Any) -> None:
    """Nodes hash by identity, but through a method in Python, which takes several times as long."""
    if kind.__hash__ is _HASH:
        kind.__hash__ = object.__hash__
    for subclass in kind.__subclasses__():
        _hash_in_c(subclass)


def _parenthesize(node: _BaseParenthesizedNode, state: CodegenState) -> Any:
    """libcst starts a generator for each expression that it prints, though few have parentheses."""
    return _PARENTHESIZE(node, state) if node.lpar or node.rpar else state.record_syntactic_position(node)


_hash_in_c(_NODE)
_EXPRESSION._parenthesize = _parenthesize
