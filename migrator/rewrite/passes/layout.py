"""Closes up behind the other passes: stand-ins and emptied blocks go, blank lines merge, and lines are fitted."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, groupby
from typing import Any

import libcst as cst

from migrator.analyse.sources import File, inner_blocks, statements_in
from migrator.dataflow.syntax import has_call, is_elif
from migrator.plan.data.plan import Plan
from migrator.rewrite.base import Walker
from migrator.rewrite.nodes import Kinds, walk
from migrator.rewrite.statements import (
    GAP,
    MARKERS,
    WIDE_GAP,
    NewIndent,
    Statement,
    as_gaps,
    is_nothing,
    line,
    lost_comments,
    nothing,
)
from migrator.rewrite.trees import Trees
from migrator.rewrite.wrapping import Fitter, indentation

_IS_COMPOUND = Kinds(cst.BaseCompoundStatement)
_IS_ENTERED = Kinds(
    cst.BaseCompoundStatement,
    cst.Module,
    cst.IndentedBlock,
    cst.Else,
    cst.ExceptHandler,
    cst.ExceptStarHandler,
    cst.Finally,
    cst.MatchCase,
)


class Layout(Walker):
    def __init__(self, plan: Plan, trees: Trees) -> None:
        super().__init__(plan, trees)
        self._indents = [""]
        self._filler = line(cst.Pass()).body[0]

    def transform(self, module: cst.Module) -> cst.Module:
        self._fitter = Fitter(self.plan, self.trees, module, _usual_indent(self.file) or module.default_indent)
        return super().transform(module)

    def concerns(self, node: cst.CSTNode) -> bool:
        return type(node) is cst.SimpleStatementLine or _IS_ENTERED[type(node)]

    def on_visit(self, node: cst.CSTNode) -> bool:
        if type(node) is cst.SimpleStatementLine:
            return False
        if type(node) is cst.IndentedBlock:
            step = self._fitter.step if isinstance(node.indent, NewIndent) else node.indent
            self._indents.append(self._indents[-1] + (step or self._fitter.module.default_indent))
        source = self.trees.source_of(node)
        if _IS_COMPOUND[type(node)] and source and self.trees.pristine[source] is node:
            return self._indents[-1] != indentation(source, self.plan)
        return True

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        source = self.trees.source_of(original_node)
        match node := self.trees.carry(original_node, updated_node):
            case cst.SimpleStatementLine():
                fitted = node if is_nothing(node) else self._fitter.fit(node, source, self._indents[-1])
                return self.trees.carry(node, fitted)
            case cst.Module():
                body, rest = _closed_up(node.body)
                first = (
                    body[0].leading_lines if body and node.header else _trimmed(body[0].leading_lines) if body else ()
                )
                body[:1] = [one.with_changes(leading_lines=first) for one in body[:1]]
                return node.with_changes(body=body, footer=_merged([*_trimmed(rest[::-1])[::-1], *node.footer]))
            case cst.IndentedBlock():
                self._indents.pop()
                return self._block(node)
            case cst.FunctionDef() if source is None:
                return self._fitter.fit_header(node, self._indents[-1])
            case cst.For() if not isinstance(source, ast.For):
                return self._fitter.fit_loop(node, self._indents[-1])
            case cst.With() | cst.For() | cst.If() if source:
                return self._unless_hollow(node, source)
        return node

    def _block(self, node: Any) -> cst.BaseSuite:
        body, rest = _closed_up(node.body)
        rest = [*_trimmed(rest[::-1])[::-1], *node.footer]
        if not body:
            body, rest = [cst.SimpleStatementLine([self._filler], leading_lines=_merged(_trimmed(rest)))], []
        if (
            lead := next((one.leading_lines for one in node.body if one.leading_lines or not is_nothing(one)), ())
        ) and lead[0] in MARKERS:
            body[0] = self.trees.changed(
                body[0], leading_lines=_trimmed(body[0].leading_lines)
            )  # It starts with no gap.
        only: Any = body[0]
        is_one_liner = len(node.body) == 1 and self.trees.source_of(node.body[0]) in self.trees.one_liners
        if is_one_liner and isinstance(only, cst.SimpleStatementLine) and not only.leading_lines:
            return cst.SimpleStatementSuite(only.body, trailing_whitespace=only.trailing_whitespace)
        indent = self._fitter.step if isinstance(node.indent, NewIndent) else node.indent
        return node.with_changes(body=body, footer=_merged(rest), indent=indent)

    def _unless_hollow(self, node: Any, source: ast.AST) -> Any:
        """A scope, a plain condition or an idle loop goes when all its statements have."""
        orelse = getattr(node, "orelse", None)
        if isinstance(node, cst.If) and isinstance(orelse, cst.Else) and self._is_emptied(orelse.body):
            node, left = node.with_changes(orelse=None), [nothing(lost_comments([orelse], []))]
        else:
            left = []
        is_emptied = self._is_emptied(node.body) and not getattr(node, "orelse", None)
        if is_emptied and _does_nothing(node, source, self.file) and not is_elif(source, self.file):
            lead = as_gaps(node.leading_lines)
            return nothing([*lead, *lost_comments([node, *left], [nothing(lead)])])
        if left and is_elif(source, self.file):  # Its comments have no other place.
            return node.with_changes(orelse=orelse) if left[0].leading_lines else node
        return cst.FlattenSentinel([node, *left]) if left else node

    def _is_emptied(self, body: Any) -> bool:
        return getattr(body.body[0], "body", body.body) == [self._filler]


def _closed_up(body: Sequence[Any]) -> tuple[list[Statement], list[cst.EmptyLine]]:
    """The statements without stand-ins, whose comments go to the next one; and those that have no next one."""
    closed: list[Statement] = []
    pending: list[cst.EmptyLine] = []
    for statement in body:
        lead = statement.leading_lines
        if is_nothing(statement):
            # The two blank lines below a definition must not leave with the statement after it.
            is_wide = (
                closed
                and not pending
                and isinstance(closed[-1], cst.FunctionDef | cst.ClassDef)
                and lead[:2] == [GAP, GAP]
            )
            pending += [WIDE_GAP, *lead] if is_wide else lead
        else:
            is_settled = not pending and GAP not in lead and WIDE_GAP not in lead
            closed.append(statement if is_settled else statement.with_changes(leading_lines=_merged([*pending, *lead])))
            pending = []
    return closed, pending


def _merged(lead: Sequence[cst.EmptyLine]) -> list[cst.EmptyLine]:
    """Blank lines that a gap parts were not together in the source, so they do not add up."""
    result = []
    for has_comment, group in groupby(lead, key=lambda one: bool(one.comment)):
        lines = list(group)
        if not has_comment and (GAP in lines or WIDE_GAP in lines):
            wanted = 1 + (WIDE_GAP in lines)
            stretches = groupby(lines, key=lambda one: one is GAP or one is WIDE_GAP)
            lines = max((list(blanks) for is_gap, blanks in stretches if not is_gap), key=len, default=[])
            lines += [cst.EmptyLine(indent=False)] * (wanted - len(lines))
        result += lines
    return result


def _trimmed(lead: Sequence[cst.EmptyLine]) -> list[cst.EmptyLine]:
    return list(dropwhile(lambda one: not one.comment, lead))


def _usual_indent(file: File) -> str:
    steps: Counter[str] = Counter()
    for statement in (one for one in statements_in(file.tree.body) if one.lineno != one.end_lineno):
        for first in (block[0] for block in inner_blocks(statement) if block[0].lineno > statement.lineno):
            outer, inner = (file.lines[one.lineno - 1][: one.col_offset] for one in (statement, first))
            if inner.isspace() and inner != outer and inner.startswith(outer):
                steps[inner.removeprefix(outer)] += 1
    return max(steps, key=steps.__getitem__, default="")


def _does_nothing(node: Any, source: ast.AST, file: File) -> bool:
    """Whether the header alone has no effect."""
    if isinstance(node, cst.With):  # Entering a variable scope counts towards the names of later ones.
        names = (part.value for part in walk(node.items, with_layout=True) if isinstance(part, cst.Name))
        return not any(one.asname for one in node.items) and not any("variable_scope" in name for name in names)
    if isinstance(node, cst.For) and isinstance(source, ast.For):
        # A name will not do: it may be an iterator, which the loop uses up.
        is_range = isinstance(source.iter, ast.Call) and getattr(source.iter.func, "id", "") == "range"
        only_counts = (is_range or isinstance(source.iter, ast.List | ast.Tuple)) and not any(
            map(has_call, ast.iter_child_nodes(source.iter))
        )
        return (
            only_counts and isinstance(source.target, ast.Name) and not _is_read_outside_loops(source.target.id, file)
        )
    return isinstance(source, ast.If) and not has_call(source.test)


def _is_read_outside_loops(name: str, file: File) -> bool:
    """A read within the body of any loop over that name gets that loop's value."""
    loops = [node for node in file.parents if isinstance(node, ast.For) and getattr(node.target, "id", "") == name]
    reads = (
        node
        for node in file.parents
        if isinstance(node, ast.Name) and node.id == name and not isinstance(node.ctx, ast.Store)
    )
    return any(not any(file.contains(inner, read) for loop in loops for inner in loop.body) for read in reads)
