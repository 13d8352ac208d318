"""The base class of every pass."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import libcst as cst
from libcst.helpers import get_full_name_for_node

from migrator.analyse.sources import File
from migrator.analyse.trace import Refusal
from migrator.errors import MigrationError
from migrator.findings import Code
from migrator.passes.inner_visits import InnerVisit, files_changed_by
from migrator.passes.names import Names
from migrator.passes.visits import Report, Visit
from migrator.passes.workspace import REFUSAL, WARNING, Workspace, failure
from migrator.passes.wrappers import Wrapper, atom, row_key
from migrator.plan.data.plan import Concern, Plan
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
    __plan: Plan | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = vars(cls).get("name", cls.__name__)
        cls.summary = vars(cls).get("summary", (cls.__doc__ or "").strip().partition("\n")[0])
        if cls.runs_after and cls.runs_after not in (known := [concern.value for concern in Concern]):
            choices = ", ".join(known)
            raise MigrationError(f"the pass {cls.name} cannot run after `{cls.runs_after}`; choose one of {choices}")
        if cls.runs_after and (cls.rows or cls.transform_project is not Pass.transform_project):
            raise MigrationError(f"the pass {cls.name} sets runs_after, so it cannot have rows or transform_project")

    @property
    def plan(self) -> Plan:
        """The plan that the built-in passes are carrying out. Only a pass with `runs_after` has one."""
        if self.__plan is None:
            raise AttributeError("there is a plan only for a pass that sets runs_after, while it runs")
        return self.__plan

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
        self.__wrappers = {wrapper.key: wrapper for wrapper in (Wrapper(*row) for row in self.rows.items())}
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
        self.__plan, self.__wrappers = plan, {}
        trees.modules = {file: trees.modules[file] for file in files_changed_by(plan)}
        for file in trees.modules:
            visit = InnerVisit(file, trees, names, report, self.name, plan, Concern(self.runs_after))
            try:
                if self.wants(file.path, file.text):
                    self.__transform(visit)
                    visit.finish()
            except Refusal:
                raise
            except Exception as error:
                where = visit.open_nodes[-1] if visit.open_nodes else None
                visit.report(where, Code.INTERNAL, failure(self.name, error))

    def on_visit(self, node: cst.CSTNode) -> bool:
        if self.__visit.is_hidden(node):
            return False
        self.__visit.open_nodes.append(node)
        return super().on_visit(node)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if self.__visit.is_hidden(original_node):
            return original_node
        updated_node = self.__visit.updated(original_node, updated_node)
        result = super().on_leave(original_node, updated_node)
        if self.__wrappers and isinstance(result, cst.Call) and result is updated_node:
            result = self.__lower(original_node, result)
        self.__visit.accept(updated_node, result)
        self.__visit.open_nodes.pop()
        return result

    def __transform(self, visit: Visit) -> None:
        self.__visit = visit
        with self.resolve(visit.wrapper):
            visit.trees.modules[visit.file] = visit.wrapper.module.visit(self)

    def __lower(self, original: cst.Call, updated: cst.Call) -> cst.BaseExpression:
        name = self.qualified_name(original.func) or ""
        if wrapper := self.__wrappers.get(row_key(name)):
            try:
                lowered = wrapper.lower(updated, lambda: self.require_import("tensorflow"))
                is_operand = not isinstance(self.__visit.open_nodes[-2], cst.BaseSmallStatement | cst.Arg)
                return atom(lowered) if is_operand else lowered
            except TypeError as error:
                self.report(original, f"this call does not fit the row for {wrapper.name}: {error}", refuse=True)
        elif name and (wrapper := self.__wrappers.get(get_full_name_for_node(original.func) or "")):
            message = f"the row for `{wrapper.name}` does not apply here; a row needs the full name, `{name}`"
            self.report(original, message)
        return updated


def _with_imports(text: str, file: File, visit: Visit) -> str:
    try:
        return text if text == file.text else visit.imports.settle(text)
    except SyntaxError:
        return text  # The runner reports it.
