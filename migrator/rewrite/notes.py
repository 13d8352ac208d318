"""Strings that serve as comments, and comments that are more than that."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Set
from typing import TYPE_CHECKING

from migrator.analyse.sources import File, statements_in

if TYPE_CHECKING:  # The check imports this file, and a refusal must not wait for libcst.
    import libcst as cst

Notes = dict[ast.AST, ast.AST]

_PLUMBING = re.compile(r"sess|launch|initiali[sz]|\binit\b|default graph|queue|coordinator|thread")
_WORDS_OF_PLUMBING = re.compile(
    r"sess(ion)?s?|launch(es|ing)?|initiali[sz]\w+|init|var(iable)?s?|graph|default|tf|tensorflow|op(eration)?s?"
    r"|start(ing)?|create|creating|make|open|close|prepare|reset|set|up|run(ning)?|first|now|before|new|global|model"
    r"|queues?|runners?|coordinator|threads?|enqueue|populating|filename|input|stop|finish|wait|ask|when|done|to"
    r"|weights|biases|assign|their|values?|an?|the|all|and|in|of|for|our|we|will|this|i|e"
)


def is_note(statement: ast.AST | None) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(getattr(statement.value, "value", None), str)


def is_cell_border(line: cst.EmptyLine) -> bool:
    """Reading a notebook puts these between its cells. They must not move."""
    return line.comment is not None and line.comment.value.startswith("# %%tf2-migrate")


def is_about_plumbing(comment: str) -> bool:
    """Whether it says no more than that a session opens or that variables are initialized."""
    text = comment.lower()
    return bool(_PLUMBING.search(text)) and all(map(_WORDS_OF_PLUMBING.fullmatch, re.findall(r"\w+", text)))


def notes_that_follow(moved: Set[ast.AST], files: Iterable[File]) -> tuple[Notes, Notes]:
    """For statements that move: the strings that go above them, and those that go below.

    A string is about the statement that it touches from below, or else about the next one.
    """
    above: Notes = {}
    below: Notes = {}
    for file in files if moved else ():
        for note in (one for one in statements_in(file.tree.body) if is_note(one) and one not in moved):
            block = file.block_of(note)
            at = block.index(note)
            is_about_previous = note is block[-1] or note.lineno - (block[at - 1].end_lineno or 0) <= 1
            subject = block[at - 1] if is_about_previous else block[at + 1]
            if at and subject in moved:
                (below if is_about_previous else above)[subject] = note
    return above, below
