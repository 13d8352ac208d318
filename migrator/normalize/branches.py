"""Separates the host's work from a step's within one `if`."""

from __future__ import annotations

import ast
import re

from migrator.analyse.sources import File, names_in
from migrator.dataflow.facts import Facts
from migrator.dataflow.placement import touches_step
from migrator.dataflow.syntax import stored_names
from migrator.dataflow.units import Unit
from migrator.normalize.text import Batch, Rewording, replacing_lines


def separate_branches(unit: Unit, facts: Facts, batch: Batch) -> Rewording | None:
    """An `if` that both picks fetches and fills a feed becomes two: one for the host, and one for the step."""
    statement, file = unit.node, unit.file
    if not isinstance(statement, ast.If) or not _can_be_repeated(statement, file.lines):
        return None
    children = {*statement.body, *statement.orelse}
    in_step = {child for child in children if any(touches_step(one, facts) for one in facts.executions[child])}
    on_host = children - in_step
    if not in_step or not on_host or stored_names(in_step) & {name for child in on_host for name in names_in(child)}:
        return None
    text = _IfText(statement, file)
    halves = text.with_only(on_host) + text.with_only(in_step)
    return replacing_lines(file, statement, halves) if text.is_plain() else None


def _can_be_repeated(statement: ast.If, lines: list[str]) -> bool:
    """Whether its test gives the same answer twice, and each statement starts a line of its own."""
    children = [*statement.body, *statement.orelse]
    if any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(statement.test)):
        return False
    starts = [one.lineno for one in [statement, *children]]
    if len(set(starts)) < len(starts) or any(lines[start - 1].lstrip().startswith("elif") for start in starts):
        return False
    return not names_in(statement.test) & stored_names(children)


class _IfText:
    """The lines of an `if`, by the statement that they belong to."""

    def __init__(self, statement: ast.If, file: File) -> None:
        self.statement, lines = statement, file.lines
        self.indent = lines[statement.lineno - 1][: statement.col_offset]
        self.header = lines[statement.lineno - 1 : statement.test.end_lineno]
        self.test = ast.get_source_segment(file.text, statement.test)
        self.lines: dict[ast.stmt, list[str]] = {}
        bare_else = re.compile(rf"{self.indent}else\s*:\s*$")
        start = statement.test.end_lineno
        for child in [*statement.body, *statement.orelse]:
            self.lines[child] = [line for line in lines[start : child.end_lineno] if not bare_else.match(line)]
            start = child.end_lineno

    def is_plain(self) -> bool:
        """Whether the header has no comment, and the `else` has its line to itself."""
        has_else = any(re.match(rf"{self.indent}else\b", line) for own in self.lines.values() for line in own)
        return not has_else and "#" not in "".join(self.header)

    def with_only(self, chosen: set[ast.stmt]) -> list[str]:
        body = [line for child in self.statement.body if child in chosen for line in self.lines[child]]
        orelse = [line for child in self.statement.orelse if child in chosen for line in self.lines[child]]
        if not body:
            test = self.test if isinstance(self.statement.test, ast.Name | ast.Attribute) else f"({self.test})"
            return [f"{self.indent}if not {test}:", *orelse]
        if not orelse:
            return [*self.header, *body]
        return [*self.header, *body, f"{self.indent}else:", *orelse]
