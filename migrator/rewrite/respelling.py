"""Finds and replaces names in code that the passes have written, parts of which are still text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import libcst as cst

from migrator.rewrite.nodes import Expression, transformed, walk
from migrator.rewrite.printing import Verbatim
from migrator.rewrite.trees import Trees

CONSTANTS = ("None", "True", "False")
MODULE_MEMBERS = {"name", "name_scope", "variables", "trainable_variables", "non_trainable_variables", "submodules"}


def plain_names(roots: Iterable[cst.CSTNode], trees: Trees) -> list[str]:
    """One for each mention. Names that new imports will bind are left out."""
    names = (one.value for one in walk(roots) if type(one) is cst.Name and one not in trees.imported)
    return [name for name in names if name not in CONSTANTS]


def attributes_of(owner: str, root: cst.CSTNode) -> set[str]:
    attributes = (one for one in walk([root]) if isinstance(one, cst.Attribute))
    return {one.attr.value for one in attributes if getattr(one.value, "value", None) == owner}


def methods_of(cls: cst.ClassDef) -> list[cst.FunctionDef]:
    return [one for one in cls.body.body if isinstance(one, cst.FunctionDef)]


def last_name(function: Any) -> object:
    return getattr(getattr(function, "attr", function), "value", None)


def respelled(root: Any, spellings: Mapping[str, Expression], trees: Trees) -> Any:
    texts = (one for one in walk([root]) if isinstance(one, Verbatim))
    root = replaced(root, {one: parsed(one) for one in texts if spellings.keys() & plain_names([one], trees)}, trees)
    names = (one for one in walk([root]) if type(one) is cst.Name and one not in trees.imported)
    found = (one for one in names if one.value in spellings)
    return replaced(
        root, {one: spellings[one.value].with_changes(lpar=one.lpar, rpar=one.rpar) for one in found}, trees
    )


def parsed(small: Any) -> Any:
    return cst.parse_statement(small.text).body[0] if isinstance(small, Verbatim) else small  # type: ignore[index]


class _Replacer(cst.CSTTransformer):
    """Enters only what holds a node to replace, so that all else stays the same object."""

    def __init__(self, new: Mapping[Any, Any], trees: Trees) -> None:
        self.new, self.trees = new, trees

    def on_visit(self, node: cst.CSTNode) -> bool:
        return node not in self.new and any(one in self.new for one in walk([node]))

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        return self.new.get(original_node) or self.trees.carry(original_node, updated_node)


def replaced(root: Any, new: Mapping[Any, Any], trees: Trees) -> Any:
    return transformed(root, _Replacer(new, trees))
