"""Rewordings as changes to the source text, and how a batch of them is applied."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count

from migrator.analyse.sources import File
from migrator.dataflow.lists import grouped

Positioned = ast.stmt | ast.expr | ast.keyword
Splice = tuple[int, int, str]  # the start and end of a piece of text, and what takes its place


@dataclass(frozen=True)
class Rewording:
    """Its splices are made together or not at all."""

    file: File
    splices: tuple[Splice, ...]
    new_name: str = ""


def replacing(file: File, texts: Mapping[Positioned, str], new_name: str = "") -> Rewording:
    """The nodes must not overlap."""
    return Rewording(file, tuple((*span(file, node), text) for node, text in texts.items()), new_name)


class Batch:
    """Rewordings that do not touch each other. One that does is left for the next analysis to ask for again."""

    def __init__(self) -> None:
        self.rewordings: list[Rewording] = []

    def fresh(self, file: File, *wishes: str) -> str:
        """A name that neither the file nor an earlier rewording uses."""
        attributes = (node.attr for node in file.parents if isinstance(node, ast.Attribute) and "has_" in node.attr)
        taken = {*file.identifiers, *attributes, *(one.new_name for one in self.rewordings if one.file is file)}
        numbered = (f"{wishes[0]}_{number}" for number in count(2))
        return next((wish for wish in wishes if wish not in taken), None) or next(n for n in numbered if n not in taken)

    def add(self, rewordings: Iterable[Rewording]) -> None:
        for new in rewordings:
            earlier = [splice for other in self.rewordings if other.file is new.file for splice in other.splices]
            if not any(_overlap(one, other) for one in new.splices for other in earlier):
                self.rewordings.append(new)

    def texts(self) -> dict[str, str]:
        """The new text of each file."""
        texts = {}
        for file, rewordings in grouped(self.rewordings, lambda rewording: rewording.file).items():
            pieces, at = [], 0
            for start, end, text in sorted((one for each in rewordings for one in each.splices), key=lambda s: s[:2]):
                pieces += [file.text[at:start], text]
                at = end
            texts[file.path] = "".join([*pieces, file.text[at:]])
        return texts


def _overlap(one: Splice, other: Splice) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def span(file: File, node: Positioned) -> tuple[int, int]:
    """Offsets into the text. Those of the syntax tree count bytes."""
    assert node.end_lineno is not None and node.end_col_offset is not None
    lines = file.lines

    def offset(line: int, column: int) -> int:
        return sum(map(len, lines[: line - 1])) + line - 1 + len(lines[line - 1].encode()[:column].decode())

    return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)


def source_of(file: File, node: Positioned) -> str:
    return file.text[slice(*span(file, node))]


def separator(file: File, statement: ast.stmt) -> str:
    """What goes between simple statements that take this one's place."""
    indent = file.lines[statement.lineno - 1][: statement.col_offset]
    return "; " if indent.strip() else f"\n{indent}"


def name_of_tensorflow(file: File) -> str | None:
    aliases = (alias for statement in file.tree.body if isinstance(statement, ast.Import) for alias in statement.names)
    named = [one for one in aliases if one.name == "tensorflow" or one.name == "tensorflow.compat.v1" and one.asname]
    return (named[-1].asname or named[-1].name) if named else None
