"""The libcst trees while passes change them, and which node of the source each of their nodes stands for."""

from __future__ import annotations

import ast
import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from functools import cache
from typing import Any, NamedTuple, TypeVar

import libcst as cst

from migrator.analyse.sources import File
from migrator.read.source import split_lines
from migrator.read.syntax import parse
from migrator.rewrite.matching import match
from migrator.rewrite.nodes import copied, transformed
from migrator.rewrite.printing import Verbatim, code_of
from migrator.rewrite.sparse import idle_lines, parse_without, split_line
from migrator.rewrite.statements import block

Node = TypeVar("Node", bound=cst.CSTNode)

# Wider than what libcst is known to drop: a form feed, the space in `except E :` and `{x!r :2}`, a last blank line.
_MAY_BE_DROPPED = re.compile(r"[\f\r]|except[^:]*\s:|(?:![rsa]|=)\s+:|\\\n\s*[\\\n]|\n[ \t]+\Z")


class Origin(NamedTuple):
    """After a wrapping, two nodes stand for one: changes to it go to the inner, and further wrappings to the outer."""

    node: ast.AST
    is_inner: bool = True
    is_outer: bool = True
    replaces: ast.AST | None = None  # the expression around it whose place it has taken


class Trees:
    def __init__(self) -> None:
        self.modules: dict[File, cst.Module] = {}
        self.pristine: dict[ast.AST, cst.CSTNode] = {}
        self.origins: dict[cst.CSTNode, Origin] = {}
        self.imported: dict[cst.CSTNode, str] = {}  # new names that need an import, each with its module
        self.models: dict[cst.CSTNode, str] = {}  # new classes, each with the name of its instance
        self.extra_imports: dict[File, dict[str, str]] = defaultdict(dict)  # that custom passes ask for
        self.hosts: set[ast.AST] = set()  # nodes that now hold code from elsewhere
        self.one_liners: set[ast.AST] = set()  # statements that stood on the line of their header
        self.is_tracked = True  # whether each node still lies below those that stand for its ancestors, or in a host
        self.prefers_single_quotes = cache(_has_more_single_quotes)
        self._printed: dict[File, str] = {}

    def load(self, file: File, touched: Set[ast.AST] = frozenset(), whole: Set[ast.AST] | None = None) -> None:
        """Gives each touched statement a line of its own. With `whole`, idle lines outside those are not parsed."""
        idle = [] if whole is None else list(idle_lines(file.tree.body, file, touched, whole))
        module, pairs = parse_without(idle, file)
        self._printed[file] = code_of(module, module) if _MAY_BE_DROPPED.search(file.text) else file.text
        statements = (node for node in touched if isinstance(node, ast.stmt))
        crowded = {pairs[node]: node for node in statements if isinstance(pairs.get(node), cst.BaseSmallStatement)}
        if crowded:
            splitter = _SplitLines(crowded)
            module = transformed(module, splitter)
            pairs = match(file.tree, module, set(idle))
            self.one_liners |= splitter.one_liners
        self.modules[file] = module
        self._register(pairs)

    def _register(self, pairs: dict[ast.AST, cst.CSTNode]) -> None:
        self.pristine |= pairs
        self.origins.update(zip(pairs.values(), map(Origin, pairs), strict=True))

    def twin_of(self, node: ast.AST, file: File | None) -> cst.CSTNode:
        """A part of the source as it was. Its line is parsed now if it was idle, and a made-up name gets a node."""
        if node not in self.pristine and file in self.modules:
            statement = file.statement_of(node)
            match self.pristine[statement]:
                case cst.SimpleStatementLine(body=[Verbatim(text)]):
                    pairs = match(statement, cst.parse_statement(text))
                    self._register({part: twin for part, twin in pairs.items() if part not in self.pristine})
        return self.pristine.get(node) or self.tag(cst.Name(getattr(node, "id", "")), Origin(node))

    def tag(self, node: Node, origin: Origin | None) -> Node:
        if origin:
            self.origins[node] = origin
        return node

    def changed(self, node: Node, **changes: Any) -> Node:
        """`with_changes` that keeps what the node stands for."""
        return self.carry(node, copied(node, changes))

    def carry(self, old: cst.CSTNode, new: Node) -> Node:
        if old is new:
            return new
        if old in self.imported:
            self.imported[new] = self.imported[old]
        if old in self.models:
            self.models[new] = self.models[old]
        return self.tag(new, self.origins.get(old))

    def source_of(self, node: cst.CSTNode) -> ast.AST | None:
        origin = self.origins.get(node)
        return origin.node if origin else None

    def place_of(self, node: cst.CSTNode) -> ast.AST | None:
        origin = self.origins.get(node)
        return origin and (origin.replaces or origin.node)

    def text(self, file: File) -> str:
        """libcst drops a form feed and the like. Lines that no pass changed get them back."""
        text, printed = code_of(self.modules[file], self.modules[file]), self._printed[file]
        if text == printed or printed == file.text:
            return file.text if text == printed else text
        old, new = split_lines(printed), split_lines(text)
        own = _as_written(old, split_lines(file.text))
        for start, new_start, size in difflib.SequenceMatcher(None, old, new, False).get_matching_blocks():
            new[new_start : new_start + size] = own[start : start + size]
        if ast.dump(parse("".join(new))) == ast.dump(parse(text)):
            return "".join(new)
        raise ValueError("libcst cannot keep the layout of this file")


def _as_written(printed: list[str], own: list[str]) -> list[str]:
    """The source's text for each line that libcst prints. A line that it drops goes with the one before."""
    if len(printed) == len(own):
        return own
    texts = [""] * len(printed)
    for kind, start, end, first, last in difflib.SequenceMatcher(None, printed, own, False).get_opcodes():
        for offset, line in enumerate(own[first:last]):
            at = start - 1 if kind == "insert" else min(start + offset, end - 1)
            texts[max(at, 0)] += line
    return texts


class _SplitLines(cst.CSTTransformer):
    def __init__(self, crowded: dict[cst.CSTNode, ast.stmt]) -> None:
        self.crowded, self.one_liners = crowded, set[ast.AST]()

    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, cst.BaseExpression | cst.SimpleStatementLine | cst.SimpleStatementSuite)

    def on_leave(self, original_node: Any, node: Any) -> Any:
        is_suite = isinstance(node, cst.SimpleStatementSuite)
        if not (is_suite or isinstance(node, cst.SimpleStatementLine)) or self.crowded.keys().isdisjoint(node.body):
            return node
        lines = [cst.SimpleStatementLine([one.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)]) for one in node.body]
        lines[0] = lines[0].with_changes(leading_lines=getattr(node, "leading_lines", ()))
        lines[-1] = lines[-1].with_changes(trailing_whitespace=node.trailing_whitespace)
        if is_suite and len(lines) == 1:
            self.one_liners.add(self.crowded[node.body[0]])
        return block(lines) if is_suite else cst.FlattenSentinel(lines)


def _has_more_single_quotes(file: File) -> bool:
    constants = (node for node in file.parents if type(node) is ast.Constant and node.lineno == node.end_lineno)
    strings = (node for node in constants if type(node.value) is str and type(file.parents[node]) is not ast.JoinedStr)
    texts = (split_line(node, file)[1] for node in strings)
    quotes = Counter(text[-1] for text in texts if not text.endswith(('"""', "'''")))
    return quotes["'"] > quotes['"']


def with_ancestors(nodes: Iterable[ast.AST], files: Iterable[File]) -> set[ast.AST]:
    found, pending = set[ast.AST](), set(nodes)
    for file in files:
        for node in pending & file.parents.keys():
            while node not in found and node is not file.tree:
                found.add(node)
                node = file.parents[node]
                if type(node) is ast.arguments:  # In libcst, a default lies within its parameter.
                    found.update([*node.posonlyargs, *node.args, *node.kwonlyargs])
            found.add(file.tree)
    return found
