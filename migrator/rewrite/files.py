"""Applies a plan's edits to each file that they touch."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator

from migrator.analyse.sources import File
from migrator.analyse.trace import Problem, Refusal
from migrator.findings import Code
from migrator.plan.edits import Block, Edits, Line, Method, NewClass
from migrator.rewrite.blocks import Blocks
from migrator.rewrite.expressions import Expressions
from migrator.rewrite.imports import with_imports
from migrator.rewrite.text import Text


def _renamed_in(lines: Iterable[Line]) -> Iterator[ast.AST]:
    for line in lines:
        if isinstance(line, Method):
            yield from line.names
        elif isinstance(line, NewClass):
            yield from _renamed_in(line.members)
        elif isinstance(line, Block):
            yield from _renamed_in(line.body)


def _edited(edits: Edits) -> set[ast.AST]:
    placed = [edits.before, edits.instead, edits.after, edits.members]
    tables = [edits.replaced, edits.wrapped, edits.lists, edits.unwrapped, edits.expanded, edits.guarded, edits.stubbed]
    nodes: set[ast.AST] = {*edits.removed, *edits.moved, *(node for table in tables for node in table)}  # type: ignore[attr-defined]
    for table in placed:
        for node, lines in table.items():  # type: ignore[attr-defined]
            nodes.update([node, *_renamed_in(lines)] if lines else ())
    return nodes


def rewrite(
    files: list[File], edits: Edits, support_module: str, star_names: dict[File, set[str]]
) -> dict[File, tuple[str, set[str]]]:
    """The new text of each changed file, and the support names that it imports."""
    edited = _edited(edits)
    touched: set[ast.AST] = set()
    texts: dict[ast.AST, Text] = {}
    changed = []
    for file in files:
        own = edited & file.parents.keys()
        if own:
            text = Text(file)
            changed.append(text)
            texts.update(dict.fromkeys(file.parents, text))
            for node in own:
                while node not in touched and node is not file.tree:
                    touched.add(node)
                    node = file.parents[node]
    expressions = Expressions(texts, edits, touched)
    results = {}
    for text in changed:
        file = text.file
        stem = file.path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        is_shared = any(re.search(rf"{re.escape(stem)}(\.tf\b| import (\*|.*\btf\b))", other.text) for other in files)
        new, names = with_imports(
            Blocks(expressions, text).module(), file, support_module, star_names.get(file, set()), text.step, is_shared
        )
        if new != file.text:
            results[file] = new, names
    _check_all_applied(expressions)
    return results


def _check_all_applied(expressions: Expressions) -> None:
    """An edit that the rendering passed over would leave code that runs, and computes something else."""
    edits = expressions.edits
    dropped = {node for edit in edits.lists.values() for node in edit.dropped}
    gone = {*edits.replaced, *edits.removed, *edits.stubbed, *edits.expanded, *dropped, *expressions.renamed}
    for node in [*edits.replaced, *(node for node, wraps in edits.wrapped.items() if wraps)]:
        if node not in expressions.rendered and node not in dropped and node in expressions.texts:
            file = expressions.texts[node].file
            if not any(
                one in gone or one in edits.unwrapped
                for one in (*file.ancestors(node), node if isinstance(node, ast.stmt) else None)
            ):
                raise Refusal(
                    Problem(
                        file,
                        node,
                        Code.CHECK,
                        "an edit here was not applied, so the file is unchanged; please report this",
                    )
                )
