"""One custom pass's walk over one file."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cached_property

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from migrator.analyse.sources import File
from migrator.findings import Code
from migrator.passes.imports import Imports
from migrator.passes.names import Names
from migrator.passes.roles import roles_in
from migrator.rewrite.trees import Trees

Report = Callable[[str, int, int, Code, str], None]  # path, line, column, code and message


class Visit:
    def __init__(self, file: File, trees: Trees, names: Names, report: Report) -> None:
        self.file, self.trees, self.names, self._report = file, trees, names, report
        self.wrapper = MetadataWrapper(trees.modules[file], unsafe_skip_copy=True)
        self.imports = Imports(names, file)
        self.open_nodes: list[cst.CSTNode] = []

    def source_of(self, node: cst.CSTNode) -> ast.AST | None:
        if node not in self.trees.origins:
            self.position(node)
        return self.trees.source_of(self._parameters.get(node, node))

    @cached_property
    def _parameters(self) -> dict[cst.CSTNode, cst.CSTNode]:
        """A parameter's name stands for the parameter."""
        return {node.name: node for node in self.trees.origins if isinstance(node, cst.Param)}

    def position(self, node: cst.CSTNode) -> tuple[str, int, int]:
        if (where := self.wrapper.resolve(PositionProvider).get(node)) is None:
            raise ValueError("this node is not in the file; pass the original node, not the updated one")
        return self.file.path, where.start.line, where.start.column + 1

    def report(self, node: cst.CSTNode | None, code: Code, message: str) -> None:
        self._report(*(self.position(node) if node else (self.file.path, 1, 1)), code, message)

    def qualified_name(self, node: cst.CSTNode) -> str | None:
        source = self.source_of(node)
        return self.names.qualified(self._home(source), source) if source else None

    def role(self, node: cst.CSTNode) -> str:
        source = self.source_of(node)
        return self._roles.get(source, "host") if source else "host"

    @cached_property
    def _roles(self) -> dict[ast.AST, str]:
        return roles_in(self.names.sources, self.file.path)

    def _home(self, source: ast.AST) -> File:
        return self.file

    def is_hidden(self, node: cst.CSTNode) -> bool:
        """Whether the pass's methods are not called for this node."""
        return False

    def updated(self, original: cst.CSTNode, rebuilt: cst.CSTNode) -> cst.CSTNode:
        """What the pass's `leave_` method gets as the updated node."""
        return rebuilt

    def accept(self, updated: cst.CSTNode, result: object) -> None:
        """Takes note of what the pass gave for the innermost open node."""
