"""Edits lists with commas: arguments, parameters, base classes, and the items of `with`, `del` or `import`."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from migrator.analyse.sources import FunctionNode
from migrator.plan.edits import ListEdit
from migrator.rewrite.text import Span, Text

_COMMA = re.compile(r"\s*,")
_CLOSING = re.compile(r"\s*\)")
_HEADER = re.compile(r"(?:def|class)\s+\w+\s*(\()?")


class Entry(NamedTuple):
    key: ast.AST  # the node by which edits know it
    start: int
    end: int


def list_spans(node: ast.AST, edit: ListEdit, added: str, text: Text) -> list[Span]:
    """The changes that carry out `edit`, where `added` is the text of its new entries."""
    entries = sorted(_entries(node, text), key=lambda entry: entry.start)
    kept = [entry for entry in entries if entry.key not in edit.dropped]
    spans: list[Span] = []
    for at, entry in enumerate(entries):
        if entry.key not in edit.dropped:
            if entry.key in edit.keywords:
                spans.append(_keyword_span(entry, edit.keywords[entry.key], text))
        elif kept and kept[-1] in entries[at + 1 :]:  # The comma after it goes too, or else the one before.
            spans.append((entry.start, entries[at + 1].start, ""))
        else:
            spans.append((entries[at - 1].end if at else entry.start, entry.end, ""))
    is_emptied = entries and not kept and isinstance(node, ast.Call | ast.FunctionDef)
    if is_emptied and (comma := _COMMA.match(text.source, entries[-1].end)):  # A trailing comma cannot stay alone.
        spans.append((comma.start(), comma.end(), ""))
    if added:
        at, new = _addition(node, text, kept, entries, added)
        spans.append((at, at, new))
    return spans


def _keyword_span(entry: Entry, keyword: str, text: Text) -> Span:
    parent = text.file.parents[entry.key]
    if isinstance(parent, ast.keyword) and parent.arg:
        return entry.start, entry.start + len(parent.arg), keyword
    return entry.start, entry.start, f"{keyword}="


def _entries(node: ast.AST, text: Text) -> list[Entry]:
    if isinstance(node, FunctionNode):
        return _parameters(node.args, text)
    if isinstance(node, ast.Call):
        floor = text.source.index("(", text.end(node.func)) + 1
        return [_argument(argument, floor, text) for argument in node.args] + _keywords(node, text)
    if isinstance(node, ast.ClassDef):
        return [_entry(base, text) for base in node.bases] + _keywords(node, text)
    parts = next(getattr(node, field) for field in ("items", "targets", "names") if hasattr(node, field))
    return [_entry(part, text) for part in parts]


def _entry(node: ast.AST, text: Text) -> Entry:
    return Entry(node, text.start(node), text.end(node))


def _keywords(node: ast.Call | ast.ClassDef, text: Text) -> list[Entry]:
    return [Entry(keyword.value, text.start(keyword), text.end(keyword)) for keyword in node.keywords]


def _argument(node: ast.expr, floor: int, text: Text) -> Entry:
    if isinstance(node, ast.GeneratorExp) and text.start(node) < floor:  # Its parentheses are those of the call.
        return Entry(node, text.start(node) + 1, text.end(node) - 1)
    return _with_parentheses(node, floor, text)


def _parameters(spec: ast.arguments, text: Text) -> list[Entry]:
    positional = [*spec.posonlyargs, *spec.args]
    defaults = dict(zip(spec.kwonlyargs, spec.kw_defaults, strict=True))
    defaults.update(zip(reversed(positional), reversed(spec.defaults), strict=False))
    entries = []
    for parameter in (*positional, *spec.kwonlyargs):
        end = text.end(parameter)
        if default := defaults.get(parameter):
            end = _with_parentheses(default, end, text).end
        entries.append(Entry(parameter, text.start(parameter), end))
    for stars, starred in (("*", spec.vararg), ("**", spec.kwarg)):
        if starred:
            entries.append(Entry(starred, text.source.rindex(stars, 0, text.start(starred)), text.end(starred)))
    return entries


def _with_parentheses(node: ast.expr, floor: int, text: Text) -> Entry:
    """The expression and the parentheses around it that open at `floor` or later."""
    start, end = text.start(node), text.end(node)
    while True:
        before = text.source[floor:start].rstrip()
        after = _CLOSING.match(text.source, end)
        if not before.endswith("(") or not after:
            return Entry(node, start, end)
        start, end = floor + len(before) - 1, after.end()


def _stays_last(entry: Entry, node: ast.AST) -> bool:
    if isinstance(node, FunctionNode):
        return entry.key is node.args.kwarg
    return isinstance(node, ast.ClassDef) and entry.key not in node.bases


def _addition(node: ast.AST, text: Text, kept: list[Entry], entries: list[Entry], added: str) -> tuple[int, str]:
    """Where the new entries go, and their text with the punctuation that they need there."""
    for entry in kept:
        if _stays_last(entry, node):
            return entry.start, f"{added}, "
    if kept:
        return kept[-1].end, f", {added}"
    if entries:
        return entries[0].start, added
    if isinstance(node, ast.Lambda):
        return text.start(node) + len("lambda"), f" {added}"
    if isinstance(node, ast.Call):
        return text.end(node) - 1, added
    header = _HEADER.search(text.source, text.start(node))
    assert header
    return header.end(), added if header[1] else f"({added})"
