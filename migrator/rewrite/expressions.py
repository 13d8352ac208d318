"""Renders a node: its own text, with the edits of the nodes inside it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping

from migrator.analyse.sources import FunctionNode
from migrator.plan.edits import END_MARK, NODE_MARK, Edits, ListEdit
from migrator.rewrite.text import Text

_NODE = re.compile(f"{NODE_MARK}(\\d+)([!^]?){END_MARK}")
Names = Mapping[ast.AST, str]
Span = tuple[int, int, str]


def positioned_children(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if hasattr(child, "lineno") and not isinstance(child, ast.keyword) or isinstance(child, ast.withitem):
            yield child
        else:
            yield from positioned_children(child)


class Expressions:
    def __init__(self, texts: Mapping[ast.AST, Text], edits: Edits, touched: set[ast.AST]) -> None:
        self.texts, self.edits = texts, edits
        self.touched = touched  # the edited nodes, and all nodes around them
        self.rendered: set[ast.AST] = set()
        self.renamed: set[ast.AST] = set()
        self.own_model = ""  # the mark that reads `self` just now

    def expand(self, template: str, names: Names, quote: str) -> str:
        return _NODE.sub(
            lambda found: self.render(
                self.edits.nodes[int(found[1])], {} if found[2] == "^" else names, bool(found[2])
            ),
            self._localized(template, quote),
        )

    def _localized(self, template: str, quote: str) -> str:
        return (template.replace(self.own_model, "self") if self.own_model else template).replace('"', quote)

    def render(self, node: ast.AST, names: Names, bare: bool = False) -> str:
        text = self.texts.get(node)
        self.rendered.add(node)
        quote = text.quote if text else '"'
        if node in names:
            self.renamed.add(node)
            result = self.expand(names[node], {}, quote)
        elif node in self.edits.replaced:
            result = self.expand(self.edits.replaced[node], names, quote)
        elif (
            text is None
            or not hasattr(node, "end_lineno")
            and not isinstance(node, ast.withitem)
            or _is_stand_in(node, text)
        ):
            result = ast.unparse(node)
        else:
            result = self.splice(text, text.start(node), text.end(node), self.spans(node, names))
        for prefix, suffix in () if bare else self.edits.wrapped.get(node, ()):
            result = self.expand(prefix, names, quote) + result + self.expand(suffix, names, quote)
        return result

    def operand_of_return(self, statement: ast.stmt, names: Names) -> str:
        """The right side of an assignment, with any parentheses around it."""
        assert isinstance(statement, ast.Assign)
        text = self.texts[statement]
        start = re.compile(r"[\s)]*=[\s\\]*").match(text.source, text.end(statement.targets[0]))
        assert start
        return self.splice(
            text, start.end(), text.end(statement), self.spans(statement, names, frozenset(statement.targets))
        )

    def splice(self, text: Text, start: int, end: int, spans: list[Span]) -> str:
        pieces, at = [], start
        for first, last, new in sorted(spans, key=lambda span: span[:2]):
            pieces += [text.source[at:first], new]
            at = max(at, last)
        return "".join([*pieces, text.source[at:end]])

    def spans(self, node: ast.AST, names: Names, skip: frozenset[ast.AST] = frozenset()) -> list[Span]:
        """The changes within a node, apart from those in its blocks."""
        if node not in self.touched:
            return []
        text = self.texts[node]
        edit = self.edits.lists.get(node)
        spans = self._list_spans(node, edit, text, names) if edit else []
        gone = [(first, last) for first, last, _ in spans if first < last]
        for child in positioned_children(node):
            if child in self.touched and child not in skip and not isinstance(child, ast.stmt | ast.ExceptHandler):
                start = text.start(child)
                if isinstance(child, ast.FormattedValue) and isinstance(node, ast.JoinedStr):
                    spans += self.spans(child, names)  # Before Python 3.12 it has the position of the whole string.
                elif (
                    isinstance(child, ast.JoinedStr)
                    and isinstance(node, ast.FormattedValue)
                    and child is node.format_spec
                ):
                    spans += self.spans(child, names)
                elif not any(first <= start < last for first, last in gone):
                    spans.append((start, text.end(child), self.render(child, names)))
        return spans

    def _list_spans(self, node: ast.AST, edit: ListEdit, text: Text, names: Names) -> list[Span]:
        entries = _entries(node, text)
        spans: list[Span] = []
        kept = [entry for entry in entries if entry[0] not in edit.dropped]
        for at, (key, start, end) in enumerate(entries):
            if key in edit.dropped:
                later = any(other in kept for other in entries[at + 1 :])
                spans.append(
                    (start, entries[at + 1][1], "") if later else (entries[at - 1][2] if at else start, end, "")
                )
            elif key in edit.keywords:
                parent = text.file.parents[key]
                length = len(parent.arg or "") if isinstance(parent, ast.keyword) else 0
                spans.append((start, start + length, edit.keywords[key] + "=" * (not length)))
        if not kept and entries and isinstance(node, ast.Call | ast.FunctionDef):  # A trailing comma cannot stay alone.
            comma = re.compile(r"\s*,").match(text.source, entries[-1][2])
            spans += [(comma.start(), comma.end(), "")] if comma else []
        added = ", ".join(self.expand(one, names, text.quote) for one in dict.fromkeys(edit.added))
        if added:
            spans.append(_addition(node, text, kept, entries, added))
        return spans


def _is_stand_in(node: ast.AST, text: Text) -> bool:
    """A name that the analysis made up has the position of what it stands for."""
    return (
        isinstance(node, ast.Name) and text.source[text.start(node) : text.end(node)] != node.id and node.id.isascii()
    )


Entry = tuple[ast.AST, int, int]


def _with_parentheses(text: Text, start: int, end: int, floor: int) -> tuple[int, int]:
    while True:
        before = text.source[floor:start].rstrip()
        after = re.compile(r"\s*\)").match(text.source, end)
        if not before.endswith("(") or not after:
            return start, end
        start, end = floor + len(before) - 1, after.end()


def _opening(text: Text, start: int) -> int:
    """Just after the first parenthesis from `start` on."""
    return text.source.index("(", start) + 1


def _entries(node: ast.AST, text: Text) -> list[Entry]:
    """The comma-separated parts of a node, each with the node by which edits know it."""
    entries: list[Entry] = []
    if isinstance(node, ast.Call | ast.ClassDef):
        floor = _opening(text, text.end(node.func)) if isinstance(node, ast.Call) else 0
        for one in node.args if isinstance(node, ast.Call) else node.bases:
            is_sole_generator = isinstance(one, ast.GeneratorExp) and text.start(one) < floor
            span = (
                (text.start(one), text.end(one))
                if not floor
                else _with_parentheses(text, text.start(one), text.end(one), floor)
            )
            entries.append((one, span[0] + is_sole_generator, span[1] - is_sole_generator))
        entries += [(one.value, text.start(one), text.end(one)) for one in node.keywords]
    elif isinstance(node, FunctionNode):
        spec = node.args
        positional = [*spec.posonlyargs, *spec.args]
        defaults = dict(zip(positional[::-1], spec.defaults[::-1], strict=False)) | dict(
            zip(spec.kwonlyargs, spec.kw_defaults, strict=True)
        )
        for one in [*positional, *spec.kwonlyargs]:
            default = defaults.get(one)
            end = (
                _with_parentheses(text, text.start(default), text.end(default), text.end(one))[1]
                if default
                else text.end(one)
            )
            entries.append((one, text.start(one), end))
        for starred in filter(None, (spec.vararg, spec.kwarg)):
            entries.append(
                (starred, text.source.rindex("*", 0, text.start(starred)) - (starred is spec.kwarg), text.end(starred))
            )
    else:
        entries += [
            (one, text.start(one), text.end(one))
            for one in getattr(node, "items", None) or getattr(node, "targets", None) or node.names
        ]  # type: ignore[attr-defined]
    return sorted(entries, key=lambda entry: entry[1])


def _addition(node: ast.AST, text: Text, kept: list[Entry], entries: list[Entry], added: str) -> Span:
    is_last = (
        (lambda key: key is node.args.kwarg)
        if isinstance(node, FunctionNode)
        else (lambda key: isinstance(node, ast.ClassDef) and key not in node.bases)
    )
    if closing := next((entry for entry in kept if is_last(entry[0])), None):
        return closing[1], closing[1], f"{added}, "
    if entries:
        end = kept[-1][2] if kept else entries[0][1]
        return end, end, f", {added}" if kept else added
    if isinstance(node, ast.Lambda):
        at = text.start(node) + len("lambda")
        return at, at, f" {added}"
    if isinstance(node, ast.Call):
        return text.end(node) - 1, text.end(node) - 1, added
    header = re.compile(r"(?:def|class)\s+\w+\s*(\()?").search(text.source, text.start(node))
    assert header
    return header.end(), header.end(), added if header[1] else f"({added})"
