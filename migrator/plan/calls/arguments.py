"""Carries out the rows of the API table for arguments: renames, drops, wraps and adds them."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from functools import cached_property

from migrator.analyse.sources import File
from migrator.analyse.trace import ApiCall, Problem, Trace
from migrator.analyse.values import nodes_in, upstream
from migrator.api.row import Row
from migrator.findings import Code
from migrator.plan.calls.syntax import has_spread
from migrator.plan.edits import TF, Edits

_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant)


def changed_keywords(row: Row) -> set[str]:
    return {*row.renamed, *row.dropped, *row.rejected}


def changes_arguments(row: Row) -> bool:
    return bool(changed_keywords(row) or row.wrapped or row.defaults) or row.same_positions < len(row.params)


class ArgumentEditor:
    def __init__(
        self, trace: Trace, edits: Edits, calls: Mapping[ast.AST, list[ApiCall]], problems: list[Problem]
    ) -> None:
        self.trace, self.edits, self.calls, self.problems = trace, edits, calls, problems

    def edit(self, call: ast.Call, file: File, row: Row) -> None:
        if not changes_arguments(row):
            return
        edit = self.edits.lists[call]
        if has_spread(call) and (row.wrapped or self._hidden_keywords(call) & changed_keywords(row)):
            message = f"the arguments of `{row.name}` change, and these are passed with `*` or `**`; write them out"
            self.problems.append(Problem(file, call, Code.ARGUMENT, message))
            return
        given = _named_arguments(call, row)
        for name, node, position in given:
            is_default = isinstance(node, ast.Constant) and node.value in (None, False)
            if name in row.rejected and not is_default:
                message = f"`{name}` of `{row.name}` is not supported; remove it, or port this call by hand"
                self.problems.append(Problem(file, node, Code.ARGUMENT, message))
            elif name in row.dropped or name in row.rejected:
                edit.dropped.add(node)
            elif name and not name.startswith("*"):
                needs_keyword = name in row.renamed if position is None else position >= row.same_positions
                if needs_keyword:
                    edit.keywords[node] = row.renamed.get(name, name)
                if name in row.wrapped and not is_default:
                    self._wrap(node, _marked(row.wrapped[name]))
        names = {name for name, _, _ in given}
        for name, source in row.defaults.items():
            if name not in names:
                edit.added.append(f"{row.renamed.get(name, name)}={_marked(source)}")

    def _hidden_keywords(self, call: ast.Call) -> set[str]:
        """Those that reach the call through `**`."""
        passed = {word for executed in self.calls.get(call, ()) for word in executed.keywords}
        return passed - {given.arg for given in call.keywords}

    def _wrap(self, node: ast.expr, template: str) -> None:
        prefix, suffix = template.split("{}")
        if template == "1 - {}" and (complement := _taken_from_one(node)):
            self.edits.replaced[node] = self.edits.code(complement)
        elif not prefix.endswith(("(", "[")) and not isinstance(node, _ATOMS):
            self.edits.wrap(node, f"{prefix}(", f"){suffix}")
        elif not prefix.endswith("stop_gradient(") or node not in self._constant_labels:
            self.edits.wrap(node, prefix, suffix)

    @cached_property
    def _constant_labels(self) -> set[ast.AST]:
        """Expressions that no variable and no gradient source reaches, so `stop_gradient` would only be noise."""
        sources = {source for node in self.trace.nodes for source in node.sources}
        labels, varying = set(), set()
        for found in self.trace.uses:
            parent = found.file.parents.get(found.node)
            if not isinstance(parent, ast.keyword) or parent.arg != "labels" or found.node in varying:
                continue
            labels.add(found.node)
            reached = upstream(nodes_in(found.value))
            if found.frame.speculative or any(node.kind == "variable" or node in sources for node in reached):
                varying.add(found.node)
        return labels - varying


def _named_arguments(call: ast.Call, row: Row) -> list[tuple[str, ast.expr, int | None]]:
    """Each argument with the name of its parameter, if that is known, and its position, if it has one."""
    positional = [(row.params[at] if at < len(row.params) else "", node, at) for at, node in enumerate(call.args)]
    return [*positional, *((given.arg or "", given.value, None) for given in call.keywords)]


def _marked(source: str) -> str:
    return source.replace("tf.", f"{TF}.")


def _taken_from_one(node: ast.expr) -> ast.expr | None:
    """The `x` of `1 - x`."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub) and getattr(node.left, "value", 0) == 1:
        return node.right
    return None
