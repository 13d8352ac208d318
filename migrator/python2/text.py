"""A text that remembers on which line of the user's file each of its lines stood."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from migrator.passes.text import Splices


@dataclass(frozen=True)
class Traced:
    text: str
    origins: tuple[int, ...]  # for each line

    @classmethod
    def of(cls, text: str) -> Traced:
        return cls(text, tuple(range(1, text.count("\n") + 2)))

    def then(self, text: str, lines: Sequence[int]) -> Traced:
        """A later text. `lines` says where each of its lines stood in this one."""
        return Traced(text, tuple(self.origins[min(line, len(self.origins)) - 1] for line in lines))


class OnlyRenamed(Traced):
    """It had `async` or `await` as a name, which Python 3.6 allowed too. So it is no sign of Python 2."""


class Edits(Splices):
    """Changes to single tokens, and text around nodes, so that edits inside each other do not clash."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._wraps: list[tuple[int, int, str, str]] = []

    def put(self, node: ast.expr | ast.stmt, text: str) -> None:
        self.replace(*self.span(node), text)

    def wrap(self, node: ast.expr, before: str, after: str) -> None:
        self._wraps.append((*self.span(node), before, after))

    def rename(self, node: ast.Attribute, name: str) -> None:
        end = self.span(node)[1]
        self.replace(end - len(node.attr), end, name)

    def remove(self, statement: ast.stmt, block: Sequence[ast.stmt]) -> None:
        """`block` has the statements that stay beside it."""
        start, end = self.line_start(statement.lineno), self.line_start((statement.end_lineno or 0) + 1)
        if block and self.data[start:end].partition(b"#")[0].strip().decode() == self.source(statement):
            self.replace(start, end, "")
        else:
            self.put(statement, "pass")

    def after(self, earlier: Traced) -> Traced:
        while self._wraps:  # From the inside out, since edits at one place keep their order.
            start, end, before, after = inner = min(self._wraps, key=lambda wrap: wrap[1] - wrap[0])
            self._wraps.remove(inner)
            self._edits = [(start, start, before), *self._edits, (end, end, after)]
        lines, position = [1], 0
        for start, end, text in [*sorted(self._edits, key=lambda edit: edit[:2]), (len(self.data), len(self.data), "")]:
            lines += range(lines[-1] + 1, lines[-1] + 1 + self.data.count(b"\n", position, start))
            lines += [lines[-1]] * text.count("\n")
            lines[-1] += self.data.count(b"\n", start, end)
            position = end
        return earlier.then(self.result(), lines)
