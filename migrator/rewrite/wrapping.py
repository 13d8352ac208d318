"""Keeps changed lines readable: continuation lines stay under their bracket, and long new lines are broken."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import libcst as cst

from migrator.plan.data.plan import Plan
from migrator.rewrite.nodes import PARENTHESES, copied, transformed, walk
from migrator.rewrite.notes import is_note
from migrator.rewrite.printing import Break, Printed, Verbatim, code_of, printed
from migrator.rewrite.sparse import split_line
from migrator.rewrite.trees import Trees

WIDTH = 120
_NARROW_WIDTH = 100  # for a statement that its author broke
_SHORTEST_BROKEN = 20  # Breaking a shorter pair of brackets gains nothing.


class Fitter:
    def __init__(self, plan: Plan, trees: Trees, module: cst.Module, step: str) -> None:
        self.plan, self.trees, self.module, self.step = plan, trees, module, step
        self._code = partial(code_of, module=module)
        # How each break of the source was indented: under its bracket (None), or so far beyond that bracket's line.
        self._styles: dict[cst.CSTNode, int | None] = {}

    def fit(self, line: Any, source: Any, indent: str) -> Any:
        old: Any = self.trees.pristine.get(source)
        old, was_at = (
            (old, indentation(source, self.plan)) if isinstance(old, cst.SimpleStatementLine) else (None, indent)
        )
        unshifted = line
        if old and source.lineno != source.end_lineno and was_at != indent:
            line = _shifted(line, is_note(source), was_at, indent)
        if old and old.body[0] is unshifted.body[0]:
            return _final(line, self._as_it_was(old, source).text) if source.lineno == source.end_lineno else line
        (text, breaks), (was, old_breaks) = printed(unshifted.body[0]), self._as_it_was(old, source)
        if text == was:
            return _final(line, text)
        if "\n" in text:
            self._note_styles(old_breaks)
            enclosed = line if all(one.bracket for one in breaks) else _enclosed(line)
            aligned = self._realigned(enclosed, breaks if enclosed is unshifted else printed(enclosed.body[0]).breaks)
            line, text = aligned, text if aligned is line else self._code(aligned.body[0])
        lost_lines, own_width = was.count("\n") > text.count("\n"), _widest(was, was_at)
        limit = min(max(own_width, _NARROW_WIDTH), WIDTH) if lost_lines else WIDTH
        if _widest(text, indent) <= limit or (own_width > WIDTH and not lost_lines):  # The author likes long lines.
            return _final(line, text)
        broken = line.with_changes(body=[self._broken(line.body[0], indent, limit, lost_lines)])
        return self._realigned(broken, printed(broken.body[0]).breaks) if "\n" in text else broken

    def _as_it_was(self, old: Any, source: ast.stmt) -> Printed:
        if old and source.lineno == source.end_lineno and (file := self.plan.file_of(source)):
            return Printed(split_line(source, file)[1], [])
        return printed(old.body[0]) if old else Printed("", [])

    def fit_loop(self, loop: cst.For, indent: str) -> cst.For:
        """A new one."""
        is_short = _widest(f"for {self._code(loop.target)} in {self._code(loop.iter)}:", indent) <= WIDTH
        return loop if is_short else loop.with_changes(iter=self._broken(loop.iter, indent))

    def fit_header(self, function: cst.FunctionDef, indent: str) -> cst.FunctionDef:
        """Of a new method."""
        marks = [
            self._broken(one, indent) if _widest(self._code(one), indent) > WIDTH else one
            for one in function.decorators
        ]
        if _widest(f"def {function.name.value}({self._code(function.params)}):", indent) > WIDTH:
            parameters = self._packed(function.params.params, self.step, WIDTH - len(indent))
            parameters[-1] = parameters[-1].with_changes(whitespace_after_param=_new_line(""))
            function = function.with_changes(
                params=cst.Parameters(parameters), whitespace_before_params=_new_line(self.step)
            )
        return function.with_changes(decorators=marks)

    def _broken(self, node: Any, indent: str, limit: int = WIDTH, one_each: bool = False) -> Any:
        """Breaks it inside its widest outermost bracket. If the author broke it, each entry may get a line."""
        if isinstance(node, cst.ImportFrom) and node.module and not isinstance(node.names, cst.ImportStar):
            names = self._packed(node.names, " " * len(f"from {self._code(node.module)} import ("), WIDTH)
            return node.with_changes(names=names, lpar=cst.LeftParen(), rpar=cst.RightParen())
        has_room = (
            isinstance(node, cst.Assign) and _widest(self._code(node.targets[0]), indent) < limit - 2 * _SHORTEST_BROKEN
        )
        candidates = _outermost(node.value if has_room else node)
        widths = {one: sum(len(self._code(entry)) + 2 for entry in _entries(one)) for one in candidates}
        widest, step = max(widths, key=widths.__getitem__, default=None), self.step
        has_comment = any(isinstance(part, cst.Comment) for part in walk([node], with_layout=True))
        if widest is None or widths[widest] < _SHORTEST_BROKEN or has_comment:
            return node
        while (inner := _wrapped_call(widest)) and _widest(self._code(inner), indent + step) > limit:
            widest = inner  # A line of its own would not hold it, so the break goes within it.
        packed = self._packed(_entries(widest), step, limit - len(indent.expandtabs(4)))
        if one_each and any("\n" in self._code(one) for one in packed):
            packed = self._packed(_entries(widest), step, 0)
        new: cst.CSTNode = cst.Tuple([], [cst.LeftParen(_new_line(step))], [cst.RightParen(_new_line(""))])
        if isinstance(widest, cst.Call):
            packed[-1] = packed[-1].with_changes(whitespace_after_arg=_new_line(""))
            new = widest.with_changes(args=packed, whitespace_before_args=_new_line(step))
        elif isinstance(widest, cst.List):
            new = cst.List(packed, cst.LeftSquareBracket(_new_line(step)), cst.RightSquareBracket(_new_line("")))
        elif isinstance(widest, cst.Dict):
            new = cst.Dict(packed, cst.LeftCurlyBrace(_new_line(step)), cst.RightCurlyBrace(_new_line("")))
        return _swapped(node, {widest: new.with_changes(elements=packed) if isinstance(new, cst.Tuple) else new})

    def _packed(self, entries: Sequence[Any], indent: str, limit: int) -> list[Any]:
        """In as few lines as hold them."""
        spaces = {"whitespace_after_arg": cst.SimpleWhitespace("")} if isinstance(entries[0], cst.Arg) else {}
        packed, column = [entry.with_changes(comma=cst.MaybeSentinel.DEFAULT, **spaces) for entry in entries], 0
        for at, width in enumerate([len(self._code(entry)) for entry in packed]):
            if at and len(indent.expandtabs(4)) + column + width + 1 > limit:
                packed[at - 1], column = (
                    packed[at - 1].with_changes(comma=cst.Comma(whitespace_after=_new_line(indent))),
                    0,
                )
            column += width + 2
        return packed

    def _note_styles(self, breaks: list[Break]) -> None:
        starts = {0: 0}
        for one in breaks:
            starts[one.line] = one.column
            if one.bracket:
                row, column = one.bracket
                self._styles[one.node] = None if one.column == column else one.column - starts.get(row, 0)

    def _realigned(self, line: Any, breaks: list[Break]) -> Any:
        starts, shifts, changes = {0: 0}, dict[int, int](), dict[cst.CSTNode, Any]()
        for one in breaks:
            starts[one.line] = one.column
            if one.bracket and one.node in self._styles and one.node.indent and "\t" not in one.node.last_line.value:
                (row, column), style = one.bracket, self._styles[one.node]
                starts[one.line] = column + shifts.get(row, 0) if style is None else max(starts.get(row, 0) + style, 0)
                shifts[one.line] = starts[one.line] - one.column
                changes[one.node] = one.node.with_changes(last_line=cst.SimpleWhitespace(" " * starts[one.line]))
                self._styles[changes[one.node]] = style
        return _swapped(line, changes) if any(shifts.values()) else line


class _Swap(cst.CSTTransformer):
    def __init__(self, changes: dict[cst.CSTNode, Any]) -> None:
        self.changes = changes

    def on_visit(self, node: cst.CSTNode) -> bool:
        return node not in self.changes and type(node) not in (cst.ParenthesizedWhitespace, cst.EmptyLine)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        return self.changes.get(original_node, updated_node)


def _swapped(root: Any, changes: dict[cst.CSTNode, Any]) -> Any:
    return transformed(root, _Swap(changes), with_layout=True)


def _final(line: Any, text: str) -> Any:
    """It need not be printed again, unless it has a line break, which is still to be indented."""
    return line if "\n" in text or line.body[1:] else copied(line, {"body": [Verbatim(text, ())]})


def _enclosed(line: Any) -> Any:
    """A value whose line break relied on brackets that are gone gets its own."""
    small = line.body[0]
    if not hasattr(small, "value"):
        return line
    return line.with_changes(body=[small.with_changes(value=small.value.with_changes(**PARENTHESES))])


def indentation(statement: Any, plan: Plan) -> str:
    """Of the line on which it started."""
    file = plan.file_of(statement)
    text = file.lines[statement.lineno - 1].lstrip("\f") if file else ""
    return text[: len(text) - len(text.lstrip())]


def _shifted(line: Any, is_docstring: bool, old: str, new: str) -> Any:
    """libcst moves lines within brackets with their statement, but not those of a docstring or after a backslash."""
    kinds = (cst.SimpleWhitespace, cst.SimpleString) if is_docstring and old else (cst.SimpleWhitespace,)
    changes: dict[cst.CSTNode, Any] = {}
    for node in (node for node in walk([line], with_layout=True) if type(node) in kinds and "\n" in node.value):
        first, *rest = node.value.split("\n")
        moved = (
            new + text.removeprefix(old) if text.startswith(old) and (text or not is_docstring) else text
            for text in rest
        )
        changes[node] = node.with_changes(value="\n".join([first, *moved]))
    return _swapped(line, changes) if changes else line


def _widest(text: str, indent: str) -> int:
    return max(len((indent + one).expandtabs(4)) for one in text.split("\n"))


def _new_line(indent: str) -> cst.ParenthesizedWhitespace:
    return cst.ParenthesizedWhitespace(indent=True, last_line=cst.SimpleWhitespace(indent))


def _entries(node: Any) -> Sequence[Any]:
    return node.args if isinstance(node, cst.Call) else node.elements


def _wrapped_call(node: Any) -> cst.Call | None:
    only = node.args[0].value if isinstance(node, cst.Call) and len(node.args) == 1 else None
    return only if isinstance(only, cst.Call) and only.args else None


def _outermost(node: Any) -> Iterator[Any]:
    """The calls and displays that no other one holds."""
    is_display = isinstance(node, cst.List | cst.Dict | cst.Tuple)
    if is_display or isinstance(node, cst.Call):
        yield node
    if not is_display and not isinstance(node, cst.FormattedString):
        for child in [node.func] if isinstance(node, cst.Call) else node.children:
            yield from _outermost(child)
