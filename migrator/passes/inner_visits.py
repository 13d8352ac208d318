"""One custom pass's walk over a file's tree between two built-in passes.

Some of the code is new or has moved, and the built-in passes that follow find their nodes by identity.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import fields
from operator import is_

import libcst as cst

from migrator.analyse.sources import File
from migrator.findings import Code
from migrator.passes.names import Names
from migrator.passes.pending import pending_after
from migrator.passes.visits import Report, Visit
from migrator.passes.workspace import REFUSAL
from migrator.plan.data.changes import RenameImport
from migrator.plan.data.models import moved_by
from migrator.plan.data.plan import Concern, Plan
from migrator.read.syntax import syntax_finding
from migrator.rewrite.nodes import walk
from migrator.rewrite.statements import MARKERS, is_nothing
from migrator.rewrite.trees import Trees
from migrator.rewrite.writer import SUPPORT


def files_changed_by(plan: Plan) -> list[File]:
    """Any other file may belong to several plans, whose versions of it would overwrite each other."""
    nodes = {change.node for change in plan.all_changes()} | moved_by(plan.models) | {one.node for one in plan.models}
    return [file for file in plan.files if not file.parents.keys().isdisjoint(nodes)]


class InnerVisit(Visit):
    def __init__(
        self, file: File, trees: Trees, names: Names, report: Report, name: str, plan: Plan, after: Concern
    ) -> None:
        super().__init__(file, trees, names, report)
        self._name, self._pending = name, pending_after(after, plan)
        renamed = (one for one in plan.all_changes() if isinstance(one, RenameImport))
        done = (one for one in renamed if one.node not in self._pending.nodes)
        self._new_modules = {getattr(one.node, "name", None): one.name for one in done}
        self.imports.added = trees.extra_imports[file]
        written = (node.value for node in walk([self.wrapper.module]) if isinstance(node, cst.Name))
        self.imports.taken.update(written, self.imports.added.values())

    def source_of(self, node: cst.CSTNode) -> ast.AST | None:
        return self.trees.source_of(self._parameters.get(node, node))

    def position(self, node: cst.CSTNode) -> tuple[str, int, int]:
        """New code counts as standing where the code around it stood, or else where the first code within it did."""
        around = [node, *reversed(self.open_nodes)]
        sources = (self.source_of(one) for one in [*around, *walk(around)])
        source = next((one for one in sources if isinstance(one, ast.stmt | ast.expr)), None)
        return (self._home(source).path, source.lineno, source.col_offset + 1) if source else (self.file.path, 1, 1)

    def qualified_name(self, node: cst.CSTNode) -> str | None:
        """As it reads now: a name that a built-in pass has replaced gives its replacement."""
        if node in self.trees.imported and isinstance(node, cst.Name):
            module = self.trees.imported[node]
            return f"tf_support.{node.value}" if module == SUPPORT else module
        if isinstance(node, cst.Attribute):
            return (owner := self.qualified_name(node.value)) and f"{owner}.{node.attr.value}"
        origin = self.trees.origins.get(node)
        name = super().qualified_name(node) if origin and origin.is_inner else None
        return self._new_modules.get(name, name)

    def _home(self, source: ast.AST) -> File:
        return next((file for file in self.trees.modules if source in file.parents), self.file)

    def is_hidden(self, node: cst.CSTNode) -> bool:
        return node in MARKERS or is_nothing(node)

    def updated(self, original: cst.CSTNode, rebuilt: cst.CSTNode) -> cst.CSTNode:
        """libcst rebuilds every node. One in which nothing changed stays the object that it was."""
        is_same = all(_is_same(getattr(original, one.name), getattr(rebuilt, one.name)) for one in fields(original))
        return original if is_same else self.trees.carry(original, rebuilt)

    def accept(self, updated: cst.CSTNode, result: object) -> None:
        if result is updated:
            return
        roots = [result] if isinstance(result, cst.CSTNode) else list(getattr(result, "nodes", ()))
        old, new = (dict.fromkeys(walk(nodes, with_layout=True)) for nodes in ([updated], roots))
        lost = [node for node in old if node not in new]
        if concern := self._conflict(updated, lost if roots else [updated]):
            cause = f"the pass {self._name} changes code that {concern.value} has yet to change"
            self.report(updated, REFUSAL, f'{cause}; set runs_after = "{concern.value}", or leave this code alone')
        self._keep_imports(old, [node for node in new if node not in old])
        likes = [node for node in roots if type(node) is type(updated) and node not in old]
        if updated not in new and len(likes) == 1 and not isinstance(updated, cst.Name):
            self.trees.carry(updated, likes[0])
        self.trees.is_tracked = False

    def _conflict(self, updated: cst.CSTNode, lost: list[cst.CSTNode]) -> Concern | None:
        """The last pass whose changes would be lost, or made to other code. A statement may get neighbours."""
        touched = lost if isinstance(updated, cst.BaseStatement) else [updated, *lost]
        found = [self._pending.nodes.get(self.trees.source_of(node)) for node in touched]
        found += [self._pending.whole.get(self.trees.source_of(node)) for node in self.open_nodes[:-1]]
        return max(filter(None, found), key=list(Concern).index, default=None)

    def _keep_imports(self, old: dict[cst.CSTNode, None], made: list[cst.CSTNode]) -> None:
        """A copy of a name that a built-in pass wrote needs the same import."""
        imported = self.trees.imported
        modules = {node.value: imported[node] for node in old if isinstance(node, cst.Name) and node in imported}
        labels = {getattr(node, "attr", None) or getattr(node, "keyword", None) for node in made}
        for node in made:
            if isinstance(node, cst.Name) and node.value in modules and node not in labels:
                imported[node] = modules[node.value]

    def finish(self) -> None:
        """The check of the output would find bad syntax too, but could not name the pass."""
        path, before, after = self.file.path, self.wrapper.module, self.trees.modules[self.file]
        if after is not before and syntax_finding(path, after.code) and not syntax_finding(path, before.code):
            message = f"the pass {self._name} wrote code that does not parse; this program is unchanged"
            self.report(None, Code.CHECK, message)


def _is_same(old: object, new: object) -> bool:
    if isinstance(old, Sequence) and isinstance(new, Sequence) and not isinstance(old, str):
        return len(old) == len(new) and all(map(is_, old, new))
    return old is new
