"""Renders a node: its own text, with the edits of the nodes inside it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping

from migrator.plan.edits import END_MARK, NODE_MARK, Edits
from migrator.rewrite.lists import list_spans
from migrator.rewrite.text import Span, Text

_NODE = re.compile(f"{NODE_MARK}(\\d+)([!^]?){END_MARK}")
_EQUALS = re.compile(r"[\s)]*=[\s\\]*")
Names = Mapping[ast.AST, str]
Touched = dict[ast.AST, list[ast.AST]]  # the edited nodes and all around them, each with its children of that kind


def _has_position(node: ast.AST) -> bool:
    return hasattr(node, "lineno") or isinstance(node, ast.withitem)


class Expressions:
    def __init__(self, texts: Mapping[ast.AST, Text], edits: Edits, touched: Touched) -> None:
        self.texts, self.edits = texts, edits
        self.touched = touched
        self.rendered: set[ast.AST] = set()
        self.renamed: set[ast.AST] = set()
        self.own_model = ""  # the mark that reads `self` just now

    def expand(self, template: str, names: Names, quote: str) -> str:
        """New code, in the file's own quotes, with the text of each node that it marks."""

        def render_mark(found: re.Match[str]) -> str:
            node, style = self.edits.nodes[int(found[1])], found[2]
            return self.render(node, {} if style == "^" else names, bare=bool(style))

        if template.isidentifier():
            return template
        if self.own_model:
            template = template.replace(self.own_model, "self")
        return _NODE.sub(render_mark, template.replace('"', quote))

    def render(self, node: ast.AST, names: Names, bare: bool = False) -> str:
        text = self.texts.get(node)
        self.rendered.add(node)
        quote = text.quote if text else '"'
        if node in names:
            self.renamed.add(node)
            result = self.expand(names[node], {}, quote)
        elif node in self.edits.replaced:
            result = self.expand(self.edits.replaced[node], names, quote)
        elif text is None or not _has_position(node) or _is_stand_in(node, text):
            result = ast.unparse(node)
        else:
            result = text.spliced(text.start(node), text.end(node), self.spans(node, names))
        if not bare:
            for prefix, suffix in self.edits.wrapped.get(node, ()):
                result = self.expand(prefix, names, quote) + result + self.expand(suffix, names, quote)
        return result

    def operand_of_return(self, statement: ast.stmt, names: Names) -> str:
        """The right side of an assignment, with any parentheses around it."""
        assert isinstance(statement, ast.Assign)
        text = self.texts[statement]
        start = _EQUALS.match(text.source, text.end(statement.targets[0]))
        assert start
        spans = self.spans(statement, names, frozenset(statement.targets))
        return text.spliced(start.end(), text.end(statement), spans)

    def spans(self, node: ast.AST, names: Names, skip: frozenset[ast.AST] = frozenset()) -> list[Span]:
        """The changes within a node, apart from those in its blocks."""
        if node not in self.touched:
            return []
        text = self.texts[node]
        spans: list[Span] = []
        if edit := self.edits.lists.get(node):
            added = ", ".join(self.expand(entry, names, text.quote) for entry in dict.fromkeys(edit.added))
            spans = list_spans(node, edit, added, text)
        gone = [(first, last) for first, last, _ in spans if first < last]
        for child in self._touched_parts(node):
            if child in skip or isinstance(child, ast.stmt | ast.ExceptHandler):
                continue
            start = text.start(child)
            if _is_part_of_fstring(child, node):
                spans += self.spans(child, names)
            elif not any(first <= start < last for first, last in gone):
                spans.append((start, text.end(child), self.render(child, names)))
        return spans

    def _touched_parts(self, node: ast.AST) -> Iterator[ast.AST]:
        for child in self.touched[node]:
            if _has_position(child) and not isinstance(child, ast.keyword):
                yield child
            else:
                yield from self._touched_parts(child)


def _is_part_of_fstring(child: ast.AST, parent: ast.AST) -> bool:
    """Before Python 3.12 such a part has the position of the whole string."""
    if isinstance(parent, ast.FormattedValue):
        return child is parent.format_spec
    return isinstance(child, ast.FormattedValue)


def _is_stand_in(node: ast.AST, text: Text) -> bool:
    """A name that the analysis made up has the position of what it stands for."""
    return isinstance(node, ast.Name) and node.id.isascii() and text.of(node) != node.id
