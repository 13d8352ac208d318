"""The base class of every pass."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import libcst as cst

from migrator.analyse.sources import File
from migrator.findings import Code
from migrator.passes.imports import Imports
from migrator.passes.matching import Matched
from migrator.passes.names import Names
from migrator.passes.workspace import REFUSAL, WARNING, Workspace, failure
from migrator.passes.wrappers import Wrapper, atom


@dataclass
class _Visit:
    """One pass's walk over one file."""

    workspace: Workspace
    names: Names
    tree: Matched
    imports: Imports
    wrappers: Mapping[str, Wrapper]
    roles: dict[ast.AST, str] | None = None
    open_nodes: list[cst.CSTNode] = field(default_factory=list)


class Pass(cst.CSTTransformer):
    """One step of a migration: a libcst transformer that is run over each file, and sees what earlier passes wrote.

    The methods that take a node need the original one, not the updated one.
    """

    #: What findings call the pass; by default, the name of its class.
    name = "Pass"
    #: One line on what it does; by default, the first of its docstring.
    summary = ""
    #: API rows. Each maps a wrapper's signature to the TensorFlow 1 expression that replaces a call of it.
    rows: ClassVar[Mapping[str, str]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = vars(cls).get("name", cls.__name__)
        cls.summary = vars(cls).get("summary", (cls.__doc__ or "").strip().partition("\n")[0])

    @property
    def path(self) -> str:
        """The file that is being transformed, relative to the project."""
        return self.__visit.tree.file.path

    def wants(self, path: str, text: str) -> bool:
        """Whether to transform this file. libcst is slow, so override this with a test of the text."""
        return True

    def qualified_name(self, node: cst.CSTNode) -> str | None:
        """The dotted name that a name or an attribute refers to, however it was imported; None for anything else."""
        found = self.__visit.tree.ast_of(node)
        return self.__visit.names.qualified(self.__visit.tree.file, found) if found else None

    def role(self, node: cst.CSTNode) -> str:
        """What an expression or an assignment's target is to TensorFlow 1.

        One of input, variable, tensor, effect, optimizer, saver, session, graph, object, mixed and host.
        """
        visit, found = self.__visit, self.__visit.tree.ast_of(node)
        if visit.roles is None:
            from migrator.passes.roles import roles_in

            visit.roles = roles_in(visit.names.sources, self.path)
        return visit.roles.get(found, "host") if found else "host"

    def report(self, node: cst.CSTNode, message: str, *, refuse: bool = False) -> None:
        """Add a warning at `node`. With `refuse` it is an error, and each program with this file stays untouched."""
        start = self.__visit.tree.range_of(node).start
        self.__visit.workspace.report(self.path, start.line, start.column + 1, REFUSAL if refuse else WARNING, message)

    def require_import(self, module: str, alias: str | None = None) -> str:
        """The name under which this file can use `module`. The import is added if the file lacks it."""
        return self.__visit.imports.require(module, alias)

    def transform_project(self, workspace: Workspace) -> None:
        """Transform each file. A pass that works on all files at once overrides this, and edits `workspace.sources`."""
        wrappers = {wrapper.name: wrapper for wrapper in (Wrapper(*row) for row in self.rows.items())}
        names = workspace.names()
        for path, file in names.sources.files.items():
            visit = None
            try:
                if path not in workspace.stopped and self.wants(path, file.text):
                    visit = self.__visit = _Visit(workspace, names, Matched(file), Imports(names, file), wrappers)
                    workspace.sources[path] = self.__transform(file)
            except Exception as error:
                start = visit.tree.range_of(visit.open_nodes[-1]).start if visit and visit.open_nodes else None
                line, column = (start.line, start.column + 1) if start else (1, 1)
                workspace.report(path, line, column, Code.INTERNAL, failure(self.name, error))

    def on_visit(self, node: cst.CSTNode) -> bool:
        self.__visit.open_nodes.append(node)
        return super().on_visit(node)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        result = super().on_leave(original_node, updated_node)
        if self.__visit.wrappers and isinstance(result, cst.Call) and result is updated_node:
            result = self.__lower(original_node, result)
        self.__visit.open_nodes.pop()
        return result

    def __transform(self, file: File) -> str:
        tree = self.__visit.tree
        with self.resolve(tree.wrapper):
            text = tree.text_of(tree.wrapper.module.visit(self))
        try:
            return text if text == file.text else self.__visit.imports.settle(text)
        except SyntaxError:
            return text  # The runner reports it.

    def __lower(self, original: cst.Call, updated: cst.Call) -> cst.BaseExpression:
        if wrapper := self.__visit.wrappers.get(self.qualified_name(original.func) or ""):
            try:
                lowered = wrapper.lower(updated, lambda: self.require_import("tensorflow"))
                is_operand = not isinstance(self.__visit.open_nodes[-2], cst.BaseSmallStatement | cst.Arg)
                return atom(lowered) if is_operand else lowered
            except TypeError as error:
                self.report(original, f"this call does not fit the row for {wrapper.name}: {error}", refuse=True)
        return updated
