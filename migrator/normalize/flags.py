"""`if self.loss is None:` asks about an attribute that goes away, so it asks a flag instead."""

from __future__ import annotations

import ast

from migrator.analyse.sources import File
from migrator.analyse.trace import Definition, Trace
from migrator.analyse.values import Node, Seq, Value, is_none, leaves
from migrator.normalize.text import Batch, Positioned, Rewording, replacing, separator, source_of


def with_flag(definitions: list[Definition], trace: Trace, batch: Batch) -> Rewording | None:
    """`definitions` are all that set one name or attribute. They and its tests must be in one file."""
    first, values = definitions[0], [made.value for made in definitions]
    file, tests = first.file, _tests_of(definitions, trace)
    if not any(map(_is_built, values)) or not all(_is_built(value) or is_none(value) for value in values):
        return None
    if not tests or any(made.file is not file for made in definitions) or not tests <= file.parents.keys():
        return None
    flag = batch.fresh(file, f"has_{first.name.strip('_')}")
    edits: dict[Positioned, str] = {}
    for made in definitions:
        statement = file.parents[made.node]
        if not isinstance(statement, ast.Assign) or not isinstance(made.node, ast.Name | ast.Attribute):
            return None
        line = f"{_beside(made.node, flag, file)} = {not is_none(made.value)}"
        edits[statement] = f"{line}{separator(file, statement)}{source_of(file, statement)}"
    for test in tests:
        negation = "not " if isinstance(test.ops[0], ast.Is | ast.Eq) else ""
        edits[test] = negation + _beside(test.left, flag, file)
    is_nested = any(file.contains(outer, test) for test in tests for outer in edits if outer is not test)
    return None if is_nested else replacing(file, edits, flag)


def _is_built(value: Value) -> bool:
    tensors = [leaf for leaf in leaves(value) if isinstance(leaf, Node) and leaf.kind in ("tensor", "effect")]
    return isinstance(value, Node | Seq) and bool(tensors) and "optional" not in tensors[0].traits


def _tests_of(definitions: list[Definition], trace: Trace) -> set[ast.Compare]:
    name, tests = definitions[0].name, set()
    for read in trace.reads:
        if read.name == name and any(made in definitions for made in read.definitions):
            match test := read.file.parents.get(read.node):
                case ast.Compare(left, [ast.Is() | ast.IsNot() | ast.Eq() | ast.NotEq()], [ast.Constant(None)]) if (
                    left is read.node
                ):
                    tests.add(test)
    return tests


def _beside(mention: ast.expr, flag: str, file: File) -> str:
    """The flag, on the object that has the attribute."""
    return f"{source_of(file, mention.value)}.{flag}" if isinstance(mention, ast.Attribute) else flag
