"""A file's text, with the positions of its nodes, strings and comments."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left
from collections import Counter
from functools import cached_property
from itertools import accumulate

from migrator.analyse.sources import File, inner_blocks, statements_in

# Stands for a line break inside a string, which no change of indentation may touch.
STRING_BREAK = "\U000f0005"
STRING_OR_COMMENT = re.compile(
    r"""\#[^\n]*|\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'""", re.DOTALL
)
Span = tuple[int, int, str]  # the start and end of a piece of text, and what takes its place


def comments_of(text: str) -> list[str]:
    if "#" not in text:
        return []
    return [found.rstrip() for found in STRING_OR_COMMENT.findall(text) if found.startswith("#")]


def may_hold_code(string_or_comment: str) -> bool:
    return "{" in string_or_comment and not string_or_comment.startswith("#")


def is_bare_string(statement: ast.AST) -> bool:
    return (
        isinstance(statement, ast.Expr)
        and isinstance(statement.value, ast.Constant)
        and isinstance(statement.value.value, str)
    )


def indentation_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def shift_line(line: str, old: str, new: str) -> str:
    return new + line[len(old) :] if line.startswith(old) and line.strip() else line


def shift(text: str, old: str, new: str) -> str:
    """Moves every line but the first from one indentation to another."""
    if old == new or "\n" not in text:
        return text
    first, *rest = text.split("\n")
    return "\n".join([first, *(shift_line(line, old, new) for line in rest)])


class Text:
    def __init__(self, file: File) -> None:
        self.file = file
        self._comments: list[tuple[int, str]] = []
        quotes: Counter[str] = Counter()

        def protect(match: re.Match[str]) -> str:
            found = match[0]
            if found[0] == "#":
                self._comments.append((match.start(), found.rstrip()))
                return found
            if not found.startswith(('"""', "'''")):
                quotes[found[0]] += 1
            # A docstring is indented with the code around it.
            return found if match.start() in notes else found.replace("\n", STRING_BREAK)

        self._lines = file.text.split("\n")
        self._is_ascii = file.text.isascii()
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._line_heads: dict[ast.AST, str] = {}
        self._statements = list(statements_in(file.tree.body))
        self.bare_strings = list(filter(is_bare_string, self._statements))
        notes = {self.start(note) for note in self.bare_strings if note.col_offset}
        self.source = STRING_OR_COMMENT.sub(protect, file.text)
        self.quote = "'" if quotes["'"] > quotes['"'] else '"'

    def _offset(self, line: int, column: int) -> int:
        if self._is_ascii:
            return self._line_starts[line - 1] + column
        text = self._lines[line - 1]
        return self._line_starts[line - 1] + len(text.encode()[:column].decode())

    def start(self, node: ast.AST) -> int:
        if isinstance(node, ast.withitem):
            return self.start(node.context_expr)
        if decorators := getattr(node, "decorator_list", None):
            return self.source.rindex("@", 0, self.start(decorators[0]))
        return self._offset(node.lineno, node.col_offset)  # type: ignore[attr-defined]

    def end(self, node: ast.AST) -> int:
        if isinstance(node, ast.withitem):
            return self.end(node.optional_vars or node.context_expr)
        return self._offset(node.end_lineno, node.end_col_offset)  # type: ignore[attr-defined]

    def of(self, node: ast.AST) -> str:
        return self.source[self.start(node) : self.end(node)]

    def spliced(self, start: int, end: int, spans: list[Span]) -> str:
        pieces, at = [], start
        for first, last, new in sorted(spans, key=lambda span: span[:2]):
            pieces += [self.source[at:first], new]
            at = max(at, last)
        return "".join([*pieces, self.source[at:end]])

    def end_with_tail(self, statement: ast.stmt) -> int:
        return self.end(statement) + len(self.tail(statement))

    def line_start(self, offset: int) -> int:
        return self.source.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        end = self.source.find("\n", offset)
        return len(self.source) if end < 0 else end

    def begins_line(self, node: ast.AST) -> bool:
        return not self._before(node).strip()

    def indentation(self, node: ast.AST) -> str:
        """Of the line on which the node starts."""
        return indentation_of(self._before(node).lstrip("\f"))

    def _before(self, node: ast.AST) -> str:
        if node not in self._line_heads:
            start = self.start(node)
            self._line_heads[node] = self.source[self.line_start(start) : start]
        return self._line_heads[node]

    def lead_start(self, statement: ast.stmt) -> int:
        """Where the comments and blank lines above a statement begin."""
        at = self.line_start(self.start(statement))
        while at > 0:
            above = self.line_start(at - 1)
            line = self.source[above : at - 1].strip()
            if line and not line.startswith("#"):
                break
            at = above
        return at

    def tail(self, statement: ast.stmt) -> str:
        """The comment after a statement on its last line, with the space before it."""
        end = self.end(statement)
        rest = self.source[end : self.line_end(end)]
        return rest if not rest.strip(" \t;") or rest.lstrip(" \t;").startswith("#") else ""

    def comments_between(self, start: int, end: int) -> list[str]:
        first, last = (bisect_left(self._comments, (offset, "")) for offset in (start, end))
        return [comment for _, comment in self._comments[first:last]]

    @cached_property
    def step(self) -> str:
        """One level of indentation."""
        steps: Counter[str] = Counter()
        for statement in filter(lambda statement: statement.end_lineno != statement.lineno, self._statements):
            for block in inner_blocks(statement):
                outer, inner = self.indentation(statement), self.indentation(block[0])
                if self.begins_line(block[0]) and inner.startswith(outer) and inner != outer:
                    steps[inner[len(outer) :]] += 1
        return steps.most_common(1)[0][0] if steps else "    "
