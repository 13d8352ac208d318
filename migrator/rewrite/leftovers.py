"""What a move takes along or leaves without a purpose: strings that serve as comments, and emptied headers."""

from __future__ import annotations

import ast

from migrator.analyse.sources import File, inner_blocks
from migrator.plan.edits import Edits
from migrator.rewrite.text import Text


class Leftovers:
    def __init__(self, text: Text, edits: Edits) -> None:
        self.text, self.edits = text, edits
        self.heading: dict[ast.stmt, ast.stmt] = {}  # for a statement that moves, the string that goes above it
        self.note: dict[ast.stmt, ast.stmt] = {}  # and the one that goes below
        for string in text.bare_strings:
            self._attach(string)
        self.moving_along = {*self.heading.values(), *self.note.values()}

    def _attach(self, string: ast.stmt) -> None:
        """A string is about the statement that it touches from below, or else about the next one."""
        block = self.text.file.block_of(string)
        at = block.index(string)
        if at == 0 or string in self.edits.moved:
            return
        previous, following = block[at - 1], block[at + 1] if at + 1 < len(block) else None
        if following is None or string.lineno - (previous.end_lineno or 0) <= 1:
            if previous in self.edits.moved:
                self.note[previous] = string
        elif following in self.edits.moved:
            self.heading[following] = string

    def is_hollow(self, statement: ast.stmt, new: str) -> bool:
        """Whether only a scope, a plain condition or an idle loop is left of it. `new` is its text now."""
        if not all(self._leaves_nothing(inner) for block in inner_blocks(statement) for inner in block):
            return False
        if isinstance(statement, ast.With):
            return not any(item.optional_vars for item in statement.items) and "variable_scope" not in new
        if isinstance(statement, ast.For):
            return _only_counts(statement.iter) and not _is_target_read_outside(statement, self.text.file)
        return isinstance(statement, ast.If) and new.startswith("if") and not _has_call(statement.test)

    def _leaves_nothing(self, statement: ast.stmt) -> bool:
        edits = self.edits
        is_gone = statement in edits.moved or statement in edits.removed or statement in self.moving_along
        return is_gone and not edits.instead.get(statement) and not edits.after.get(statement)


def _has_call(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Call) for part in ast.walk(node))


def _only_counts(iterable: ast.expr) -> bool:
    """A name will not do: it may be an iterator, which the loop uses up."""
    if isinstance(iterable, ast.Call) and getattr(iterable.func, "id", "") == "range":
        return not any(map(_has_call, iterable.args))
    return isinstance(iterable, ast.List | ast.Tuple) and not _has_call(iterable)


def _is_target_read_outside(loop: ast.For, file: File) -> bool:
    """A read within the body of any loop over that name gets that loop's value."""
    if not isinstance(loop.target, ast.Name):
        return True
    name = loop.target.id
    for node in file.parents:
        if isinstance(node, ast.Name) and node.id == name and not isinstance(node.ctx, ast.Store):
            loops = (outer for outer in file.ancestors(node) if isinstance(outer, ast.For))
            own = (outer for outer in loops if getattr(outer.target, "id", "") == name)
            if not any(file.contains(inner, node) for outer in own for inner in outer.body):
                return True
    return False
