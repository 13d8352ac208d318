"""Tests of TensorFlow's version that are no plain `if`. They must go on to choose what they chose on 1.15."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.imports import TF1_VERSION
from migrator.analyse.sources import File, walk
from migrator.analyse.trace import Trace
from migrator.analyse.values import Const, Value
from migrator.normalize.text import Batch, Rewording, replacing


def write_out_version(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    settled = {node for shim in trace.shims for node in walk(getattr(shim, "test", shim))}
    for node, file in dict(_versions(trace)).items():
        if node not in settled and _may_choose_otherwise(node, file):
            yield replacing(file, {node: f'"{TF1_VERSION}"'})


def _versions(trace: Trace) -> Iterator[tuple[ast.expr, File]]:
    for node, (file, _) in trace.references.items():
        member = file.parents.get(node)
        if isinstance(member, ast.Attribute) and member.attr in ("__version__", "VERSION"):
            yield member, file
    is_version = {read.node: read.file for read in trace.reads if _is_version(read.value)}
    others = {read.node for read in trace.reads if read.node in is_version and not _is_version(read.value)}
    for node, file in is_version.items():
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load) and node not in others:
            yield node, file


def _is_version(value: Value) -> bool:
    return type(value) is Const and value.shim and value.value == TF1_VERSION


def _may_choose_otherwise(version: ast.expr, file: File) -> bool:
    """Not if it is only shown, or held against the oldest release that the program takes."""
    if isinstance(file.parents[version], ast.Attribute | ast.Subscript):  # It is taken apart.
        return not any(isinstance(outer, ast.JoinedStr) for outer in file.ancestors(version))
    test = next((outer for outer in file.ancestors(version) if isinstance(outer, ast.Compare)), None)
    texts = (str(part.value) for part in (walk(test) if test else ()) if isinstance(part, ast.Constant))
    is_ordered = not test or isinstance(test.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)
    return not is_ordered or any(text.startswith("2") for text in texts)
