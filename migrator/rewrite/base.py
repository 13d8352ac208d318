"""What the passes share: they visit only the paths to their changes, and keep track of what each node stands for."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import libcst as cst

from migrator.analyse.sources import File, FunctionNode
from migrator.dataflow.lists import grouped
from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change, Replacement, Wrapping
from migrator.plan.data.plan import Concern, Plan
from migrator.rewrite.lists import thinned
from migrator.rewrite.nodes import BARE, Expression, Kinds, call, function_of, transformed, walk
from migrator.rewrite.statements import NOTHING, Statement, as_gaps, block, is_nothing, lost_comments, nothing
from migrator.rewrite.trees import Origin, Trees, with_ancestors
from migrator.rewrite.writer import Writer

_LISTS = (ast.Call, ast.ClassDef, FunctionNode, ast.With, ast.Import, ast.ImportFrom, ast.Delete)
# The changes to one node are made in this order.
_ORDER = (Replacement, Wrapping, change.Remove, change.Insert | change.DefineModel)
_IS_LEAF = Kinds(cst.BaseParenthesizableWhitespace, cst.EmptyLine, cst.TrailingWhitespace, cst.Name, cst.Comma, cst.Dot)
_IS_STATEMENT = Kinds(cst.SimpleStatementLine, cst.BaseCompoundStatement)


@dataclass(frozen=True)
class _Thin(Change):
    """Some entries of this node's list are removed."""


class Walker(cst.CSTTransformer):
    """Visits the nodes that stand for `wanted` ones, and new code."""

    def __init__(self, plan: Plan, trees: Trees) -> None:
        self.plan, self.trees, self.wanted = plan, trees, set[ast.AST]()
        self.file = plan.files[0]

    def run(self) -> None:
        for file, module in list(self.trees.modules.items()):
            self.file = file
            self.trees.modules[file] = self.transform(module)

    def transform(self, module: cst.Module) -> cst.Module:
        return self.walked(module)

    def walked(self, root: cst.CSTNode) -> Any:
        return transformed(root, self, concerns=self.concerns)

    def concerns(self, node: cst.CSTNode) -> bool:
        """Whether the pass may change it, or anything within it."""
        # In libcst a default lies within its parameter, and in `ast` beside it.
        if type(node) is not cst.Param and (origin := self.trees.origins.get(node)):
            return origin.node in self.wanted or origin.node in self.trees.hosts or not self.trees.is_tracked
        return node is not NOTHING and not _IS_LEAF[type(node)]

    def on_visit(self, node: cst.CSTNode) -> bool:
        return True

    def on_visit_attribute(self, node: cst.CSTNode, attribute: str) -> None:
        """libcst's lookup of a method for each attribute would take a third of the time."""

    on_leave_attribute = on_visit_attribute  # type: ignore[assignment]


class PlanPass(Walker, Writer):
    """Makes one concern's changes. A subclass adds its own kinds to `expression` and `statements`."""

    concern: ClassVar[Concern]

    def __init__(self, plan: Plan, trees: Trees) -> None:
        super().__init__(plan, trees)
        own = plan.changes[self.concern]
        self._removed = {
            one.node for one in own if isinstance(one, change.Remove) and not isinstance(one.node, ast.stmt)
        }
        thinning = [_Thin(parent) for parent in {_list_around(node, plan) for node in self._removed}]
        whole = (one for one in own if not (isinstance(one, change.Remove) and one.node in self._removed))
        self.changes = grouped(sorted([*thinning, *whole], key=_rank), lambda one: one.node)
        self.wanted = with_ancestors(self.changes, plan.files)
        self.new_class = ""  # the instance name of the one that this pass is writing
        self._open: list[cst.CSTNode] = []
        self._context: Sequence[cst.CSTNode] = ()  # what is being changed

    def run(self) -> None:
        if self.wanted:
            super().run()

    def on_visit(self, node: cst.CSTNode) -> bool:
        self._open.append(node)
        return True

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = updated_node if updated_node is original_node else self.trees.carry(original_node, updated_node)
        if (origin := self.trees.origins.get(node)) and (origin.node in self.wanted or node is not original_node):
            if isinstance(origin.node, ast.stmt) and _IS_STATEMENT[type(node)]:
                node = self._leave_statement(original_node, node, origin)
            else:
                node = self.leave_expression(node, origin)
        self._open.pop()
        return node

    def is_within(self, kind: type) -> bool:
        return any(isinstance(node, kind) for node in self._open)

    def own_model(self) -> str:
        return self.new_class or next((self.trees.models[node] for node in self._open if node in self.trees.models), "")

    def open_sources(self) -> list[ast.AST]:
        return [self.trees.origins[node].node for node in self._open if node in self.trees.origins]

    def source(self, node: ast.AST, bare: bool = False) -> Any:
        """A part of the source as it reads now; if `bare`, without what was wrapped around it."""
        origins = self.trees.origins
        found = [
            one for one in walk(self._context) if one in origins and node in (origins[one].node, origins[one].replaces)
        ]
        if not found:  # It lies elsewhere, so this pass has yet to see it.
            if self.concern not in (Concern.MODELS, Concern.RUNS):
                raise LookupError(f"{self.concern.value} cannot copy code that earlier passes may have changed")
            self.trees.hosts.update(self.open_sources())
            twin = self.trees.twin_of(node, self.plan.file_of(node))
            context, copy = self._context, self.walked(twin)
            found = [one for one in walk([copy]) if one is copy or self.trees.source_of(one) is node]
            self._context = context
        if not bare:
            return found[0]
        inner = next((one for one in found if origins[one].is_inner), found[-1])
        copy = self.trees.changed(inner, **BARE) if isinstance(inner, cst.Name) else self.trees.changed(inner)
        return self.trees.tag(copy, Origin(node, origins[inner].is_inner, is_outer=False))

    def changes_at(self, origin: Origin) -> list[Change]:
        if not (changes := self.changes.get(origin.node)):
            return []
        return [one for one in changes if (origin.is_inner if _rank(one) < 2 else origin.is_outer)]

    def leave_expression(self, node: Any, origin: Origin) -> Any:
        for one in self.changes_at(origin):
            node = self._changed(one, node, self.trees.origins[node])
        return node

    def _changed(self, one: Change, node: Any, origin: Origin) -> Any:
        self._context, trees = [node], self.trees
        # Parentheses stay where they were, unless they are a part of the expression.
        outside = {"lpar": node.lpar, "rpar": node.rpar} if _has_outer_parentheses(node) and _rank(one) else {}
        if outside or isinstance(one, Wrapping):
            inner = trees.changed(node, **BARE) if outside else trees.changed(node)
            node = trees.tag(inner, origin._replace(is_outer=False)) if isinstance(one, Wrapping) else inner
            self._context = [node]
        new = self.expression(one, node)
        new = trees.changed(new, **outside) if outside and not new.lpar else new
        if new in trees.origins:  # A part of it has taken its place.
            return trees.tag(trees.changed(new), trees.origins[new]._replace(replaces=origin.replaces or origin.node))
        return trees.tag(new, origin._replace(is_inner=origin.is_inner and not _rank(one)))

    def expression(self, one: Change, node: Any) -> Any:
        """What takes the place of a node that is no statement."""
        match one:
            case _Thin():
                return thinned(node, self._is_removed)
            case change.Substitute(value=value) if isinstance(node, cst.Param):
                return node.with_changes(name=self.value(value))
            case change.Substitute(value=value):
                return self.value(value)
            case change.Rename(target=target):
                return self.api(target)
            case change.CallInstead(target=target, arguments=arguments):
                return call(self.api(target), *map(self.value, arguments))
            case change.DoNothing():
                function = function_of(cst.Name("None"))
                is_alone = isinstance(self._open[-2], cst.Arg | cst.Assign | cst.Return)
                return function if is_alone else function.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
            case change.Convert(target=target):
                builtin = target.removeprefix("builtins.")
                return call(self.api(target), node) if builtin == target else self.builtin(builtin, node)
            case change.RenameImport(name=name, alias=alias):
                return node.with_changes(name=cst.Name(name), asname=cst.AsName(cst.Name(alias)) if alias else None)
        raise TypeError(f"{type(self).__name__} cannot make the change {type(one).__name__} to an expression")

    def _is_removed(self, node: cst.CSTNode) -> bool:
        return self.trees.place_of(node) in self._removed

    def _leave_statement(self, original: Statement, node: Statement, origin: Origin) -> Any:
        lines = [node]
        if node is not original and _has_comment(origin.node, self.plan, within=True):  # It may have gone with a part.
            lines = self.with_lead(lines, [*node.leading_lines, *lost_comments([original], lines, in_blocks=False)])
        lines = self.leave_statement(lines[0], origin)
        if len(lines) == 1 and (type(lines[0]) is type(node) or not self._is_elif(original)):
            return lines[0]
        return cst.Else(block(lines)) if self._is_elif(original) else cst.FlattenSentinel(lines)

    def _is_elif(self, node: Statement) -> bool:
        return isinstance(parent := self._open[-2], cst.If) and parent.orelse is node

    def leave_statement(self, node: Statement, origin: Origin) -> list[Statement]:
        changes, trees = self.changes_at(origin), self.trees
        lines = [node]
        if own := [one for one in changes if _rank(one) < 4]:
            lines = [trees.changed(node, leading_lines=())]
            for one in own:
                self._context, inner = lines, trees.origins.get(lines[0], origin)
                if isinstance(one, Wrapping):
                    trees.tag(lines[0], inner._replace(is_outer=False))
                lines = self.statements(one, lines)
                if not lines or trees.source_of(lines[0]) not in (None, origin.node):
                    lines = [nothing(), *lines]
                trees.tag(
                    lines[0], inner._replace(is_inner=inner.is_inner and not _rank(one) and not is_nothing(lines[0]))
                )
            lead = as_gaps(node.leading_lines) if is_nothing(lines[0]) else list(node.leading_lines)
            lines = self.with_lead(lines, [*lead, *lines[0].leading_lines])
            if _has_comment(origin.node, self.plan):
                lines = self.with_lead(lines, [*lines[0].leading_lines, *lost_comments([node], lines)])
        return self.with_inserts(lines, changes, node)

    def with_inserts(self, lines: list[Statement], changes: list[Change], old: Statement) -> list[Statement]:
        inserts = [one for one in changes if _rank(one) == 4]
        self._context = [old]
        for one in inserts:
            lines = [*lines, *self.lines(one.lines)] if isinstance(one, change.Insert) and one.after else lines
        for one in reversed(inserts):
            lines = lines if getattr(one, "after", False) else self.statements(one, lines)
        return lines

    def statements(self, one: Change, lines: list[Statement]) -> list[Statement]:
        """What takes the place of a statement, which earlier changes may have turned into several."""
        match one:
            case _Thin():
                kept = thinned(lines[0], self._is_removed)
                return [kept] if kept else self.unwrapped(lines[0].body) if isinstance(lines[0], cst.With) else []
            case change.Remove():
                return []
            case change.Insert(lines=planned):  # The comments above the statement are about these lines too.
                new = self.lines(planned)
                lead = [*lines[0].leading_lines, *(new[0].leading_lines if new else ())]
                return [*self.with_lead(new, lead), *self.with_lead(lines, ())] if new else lines
            case change.Expand(lines=planned):
                new = self.lines(planned)
                if (
                    new
                    and isinstance(new[-1], cst.SimpleStatementLine)
                    and isinstance(lines[0], cst.SimpleStatementLine)
                ):
                    new[-1] = new[-1].with_changes(trailing_whitespace=lines[0].trailing_whitespace)
                return new
        raise TypeError(f"{type(self).__name__} cannot make the change {type(one).__name__} to a statement")

    def with_lead(self, lines: list[Statement], lead: Iterable[cst.EmptyLine]) -> list[Statement]:
        return [self.trees.changed(lines[0], leading_lines=list(lead)), *lines[1:]]

    def unwrapped(self, body: Any) -> list[Statement]:
        """The statements of a block, in place of its header."""
        if isinstance(body, cst.SimpleStatementSuite):
            return [nothing(), cst.SimpleStatementLine(body.body, trailing_whitespace=body.trailing_whitespace)]
        return [nothing(), *self.with_lead(list(body.body), as_gaps(body.body[0].leading_lines)), nothing(body.footer)]


def _rank(one: Change) -> int:
    kind: type = type(one)
    return _rank_of(kind)


@cache
def _rank_of(kind: type) -> int:
    return next((at for at, group in enumerate(_ORDER, 1) if issubclass(kind, group)), 0)


def _list_around(entry: ast.AST, plan: Plan) -> ast.AST:
    file = plan.file_of(entry)
    assert file
    return next(node for node in file.ancestors(entry) if isinstance(node, _LISTS))


def _has_outer_parentheses(node: Any) -> bool:
    return (
        bool(getattr(node, "lpar", ()))
        and isinstance(node, Expression)
        and not isinstance(node, cst.Tuple | cst.GeneratorExp)
    )


def _has_comment(statement: Any, plan: Plan, within: bool = False) -> bool:
    """Whether it may have one. Looking for them takes long. One on its last line is not `within` it."""
    file: File | None = plan.file_of(statement)
    return file is None or "#" in "".join(file.lines[statement.lineno - 1 : statement.end_lineno - within])
