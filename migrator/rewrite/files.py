"""Applies a plan's edits to each file that they touch."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from migrator.analyse.sources import File
from migrator.analyse.trace import Problem, Refusal
from migrator.findings import Code
from migrator.plan.edits import Block, Edits, Line, Method, NewClass
from migrator.rewrite.blocks import Blocks
from migrator.rewrite.expressions import Expressions, Touched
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
    nodes: set[ast.AST] = {*edits.replaced, *edits.wrapped, *edits.lists, *edits.removed, *edits.moved}
    nodes.update(edits.unwrapped, edits.expanded, edits.guarded, edits.stubbed)
    for table in (edits.before, edits.instead, edits.after, edits.members):
        for node, lines in table.items():
            if lines:
                nodes.update([node], _renamed_in(lines))
    return nodes


def _with_ancestors(nodes: Iterable[ast.AST], file: File) -> Touched:
    found: Touched = {file.tree: []}
    for node in nodes:
        below: list[ast.AST] = []
        while node not in found:
            found[node], below = below, [node]
            node = file.parents[node]
        found[node] += below
    return found


def rewrite(
    files: list[File], edits: Edits, support_module: str, star_names: dict[File, set[str]]
) -> dict[File, tuple[str, set[str]]]:
    """The new text of each changed file, and the support names that it imports."""
    edited = _edited(edits)
    touched: Touched = {}
    texts: dict[ast.AST, Text] = {}
    changed = []
    for file in files:
        if own := edited & file.parents.keys():
            text = Text(file)
            changed.append(text)
            texts.update(dict.fromkeys(file.parents, text))
            touched |= _with_ancestors(own, file)
    expressions = Expressions(texts, edits, touched)
    results = {}
    for text in changed:
        file = text.file
        marked = Blocks(expressions, text).module()
        new, names = with_imports(marked, file, files, support_module, star_names.get(file, set()))
        if new != file.text:
            results[file] = new, names
    _check_all_applied(expressions)
    return results


def _check_all_applied(expressions: Expressions) -> None:
    """An edit that the rendering passed over would leave code that runs, and computes something else."""
    edits = expressions.edits
    dropped = {node for edit in edits.lists.values() for node in edit.dropped}
    gone = dropped.union(edits.replaced, edits.removed, edits.stubbed, edits.expanded, edits.unwrapped)
    gone |= expressions.renamed
    for node in [*edits.replaced, *(node for node, wraps in edits.wrapped.items() if wraps)]:
        if node in expressions.rendered or node in dropped or node not in expressions.texts:
            continue
        file = expressions.texts[node].file
        is_gone = isinstance(node, ast.stmt) and node in gone
        if not is_gone and gone.isdisjoint(file.ancestors(node)):
            message = "an edit here was not applied, so the file is unchanged; please report this"
            raise Refusal(Problem(file, node, Code.CHECK, message))
