"""The base class of every pass."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import libcst as cst

from migrator.analyse.sources import File
from migrator.analyse.trace import Refusal
from migrator.findings import Code
from migrator.passes.names import Names
from migrator.passes.visits import InnerVisit, Report, Visit
from migrator.passes.workspace import REFUSAL, WARNING, Workspace, failure
from migrator.passes.wrappers import Wrapper, atom
from migrator.plan.data.plan import Plan
from migrator.rewrite.trees import Trees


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
    #: One of the passes within `convert-graphs`. This pass then runs right after that one, and can read `plan`.
    runs_after: ClassVar[str] = ""
    plan: Plan

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = vars(cls).get("name", cls.__name__)
        cls.summary = vars(cls).get("summary", (cls.__doc__ or "").strip().partition("\n")[0])

    @property
    def path(self) -> str:
        """The file that is being transformed, relative to the project."""
        return self.__visit.file.path

    def wants(self, path: str, text: str) -> bool:
        """Whether to transform this file. libcst is slow, so override this with a test of the text."""
        return True

    def qualified_name(self, node: cst.CSTNode) -> str | None:
        """The dotted name that a name or an attribute refers to, however it was imported; None for anything else."""
        return self.__visit.qualified_name(node)

    def role(self, node: cst.CSTNode) -> str:
        """What an expression or an assignment's target is to TensorFlow 1.

        One of input, variable, tensor, effect, optimizer, saver, session, graph, object, mixed and host.
        """
        return self.__visit.role(node)

    def report(self, node: cst.CSTNode, message: str, *, refuse: bool = False) -> None:
        """Add a warning at `node`. With `refuse` it is an error, and each program with this file stays untouched."""
        self.__visit.report(node, REFUSAL if refuse else WARNING, message)

    def require_import(self, module: str, alias: str | None = None) -> str:
        """The name under which this file can use `module`. The import is added if the file lacks it."""
        return self.__visit.imports.require(module, alias)

    def transform_project(self, workspace: Workspace) -> None:
        """Transform each file. A pass that works on all files at once overrides this, and edits `workspace.sources`."""
        self.__wrappers = {wrapper.name: wrapper for wrapper in (Wrapper(*row) for row in self.rows.items())}
        names = workspace.names()
        for path, file in names.sources.files.items():
            trees, visit = Trees(), None
            try:
                if path not in workspace.stopped and self.wants(path, file.text):
                    trees.load(file)
                    self.__transform(visit := Visit(file, trees, names, workspace.report))
                    workspace.sources[path] = _with_imports(trees.text(file), file, visit)
            except Exception as error:
                where = visit.position(visit.open_nodes[-1]) if visit and visit.open_nodes else (path, 1, 1)
                workspace.report(*where, Code.INTERNAL, failure(self.name, error))

    def _transform_trees(self, plan: Plan, trees: Trees, names: Names, report: Report) -> None:
        """For a pass with `runs_after`."""
        self.plan, self.__wrappers, trees.is_tracked = plan, {}, False
        for file in list(trees.modules):
            visit = InnerVisit(file, trees, names, report)
            try:
                if self.wants(file.path, file.text):
                    self.__transform(visit)
                    trees.extra_imports[file] |= visit.imports.added
            except Refusal:
                raise
            except Exception as error:
                visit.report(
                    visit.open_nodes[-1] if visit.open_nodes else None, Code.INTERNAL, failure(self.name, error)
                )

    def on_visit(self, node: cst.CSTNode) -> bool:
        self.__visit.open_nodes.append(node)
        return super().on_visit(node)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        result = super().on_leave(original_node, updated_node)
        if self.__wrappers and isinstance(result, cst.Call) and result is updated_node:
            result = self.__lower(original_node, result)
        self.__visit.open_nodes.pop()
        return self.__visit.leave(original_node, result)

    def __transform(self, visit: Visit) -> None:
        self.__visit = visit
        with self.resolve(visit.wrapper):
            visit.trees.modules[visit.file] = visit.wrapper.module.visit(self)

    def __lower(self, original: cst.Call, updated: cst.Call) -> cst.BaseExpression:
        if wrapper := self.__wrappers.get(self.qualified_name(original.func) or ""):
            try:
                lowered = wrapper.lower(updated, lambda: self.require_import("tensorflow"))
                is_operand = not isinstance(self.__visit.open_nodes[-2], cst.BaseSmallStatement | cst.Arg)
                return atom(lowered) if is_operand else lowered
            except TypeError as error:
                self.report(original, f"this call does not fit the row for {wrapper.name}: {error}", refuse=True)
        return updated


def _with_imports(text: str, file: File, visit: Visit) -> str:
    try:
        return text if text == file.text else visit.imports.settle(text)
    except SyntaxError:
        return text  # The runner reports it.
