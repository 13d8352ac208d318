"""Where a file binds and reads its names, and which of its code is written for one version of Python only."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from migrator.analyse.sources import COMPREHENSIONS, SCOPE_NODES, File, dotted_parts
from migrator.dataflow.lists import paired
from migrator.passes.names import bound_name

_ASKS_VERSION = re.compile(r"version|(?<![a-z])py(thon)?_?[23]|hasattr\(", re.IGNORECASE)
_MISSING = {"ImportError", "ModuleNotFoundError", "NameError", "AttributeError"}


class Scopes:
    def __init__(self, file: File) -> None:
        self.file, self.parents = file, file.parents
        self.attributes: dict[str, list[ast.Attribute]] = defaultdict(list)
        self.calls: dict[str, list[ast.Call]] = defaultdict(list)  # by the last word of the callee
        self.definitions: dict[str, list[ast.FunctionDef | ast.ClassDef]] = defaultdict(list)
        self.binders: dict[str, list[ast.AST]] = defaultdict(list)
        self._globals: set[tuple[ast.AST, str]] = set()
        for node in file.parents:
            if isinstance(node, ast.Attribute):
                self.attributes[node.attr].append(node)
            elif isinstance(node, ast.Call):
                self.calls[last_word(node.func)].append(node)
            elif isinstance(node, ast.Global):
                self._globals.update((file.scope_of(node), name) for name in node.names)
            elif name := bound_name(node):
                self.binders[name].append(node)
                if isinstance(node, ast.FunctionDef | ast.ClassDef):
                    self.definitions[name].append(node)

    def bindings(self, node: ast.AST, name: str) -> list[ast.AST]:
        """What gives `name` its values, as seen from `node`. A builtin has none."""
        visible = self._visible(node) if self.binders.get(name) else ()
        return next(filter(None, (self._bound_in.get((scope, name)) for scope in visible)), [])

    def reads(self, binder: ast.AST, name: str) -> list[ast.Name]:
        return self._read_from.get((self.home(binder, name), name), [])

    @cached_property
    def _bound_in(self) -> dict[tuple[ast.AST, str], list[ast.AST]]:
        return paired(((self.home(one, name), name), one) for name, binders in self.binders.items() for one in binders)

    @cached_property
    def _read_from(self) -> dict[tuple[ast.AST, str], list[ast.Name]]:
        loads = (load for same in self.file.loads.values() for load in same)
        bound = ((binder, load) for load in loads for binder in self.bindings(load, load.id)[:1])
        return paired(((self.home(binder, load.id), load.id), load) for binder, load in bound)

    def home(self, binder: ast.AST, name: str) -> ast.AST:
        scope = next(self._visible(binder))
        return self.file.tree if (scope, name) in self._globals else scope

    def _visible(self, node: ast.AST) -> Iterator[ast.AST]:
        scopes = [one for one in self.file.ancestors(node) if isinstance(one, (*SCOPE_NODES, *COMPREHENSIONS))]
        yield from (one for depth, one in enumerate(scopes) if not depth or not isinstance(one, ast.ClassDef))
        yield self.file.tree

    def is_builtin(self, node: ast.AST, *names: str) -> bool:
        return isinstance(node, ast.Name) and node.id in names and not self.bindings(node, node.id)

    def imported(self, node: ast.AST) -> str:
        """The full name of what was imported, such as `numpy.zeros`; otherwise empty."""
        first, *rest = dotted_parts(node) or [""]
        for alias in self.bindings(node, first)[-1:]:
            if isinstance(alias, ast.alias):
                module = getattr(self.parents[alias], "module", None)
                return ".".join([*([module] if module else []), alias.name if alias.asname or module else first, *rest])
        return ""

    def call_of(self, callee: ast.AST) -> ast.Call | None:
        call = self.parents.get(callee)
        return call if isinstance(call, ast.Call) and call.func is callee else None

    @cached_property
    def guarded(self) -> set[int]:
        """The lines that a test of the version, or a handler for a missing name, already keeps from Python 3."""
        lines: set[int] = set()
        for node in self.parents:
            if isinstance(node, ast.If | ast.IfExp | ast.Try) and _is_guard(node):
                lines.update(range(node.lineno, (node.end_lineno or 0) + 1))
        return lines


def _is_guard(node: ast.If | ast.IfExp | ast.Try) -> bool:
    if not isinstance(node, ast.Try):
        test = ast.unparse(node.test)
        return bool(_ASKS_VERSION.search(test)) and ("version" not in test or "sys." in test or "version_info" in test)
    caught = {last_word(part) for one in node.handlers for part in ast.walk(one.type or ast.Name("Exception"))}
    only_looks_up = all(isinstance(one, ast.Import | ast.ImportFrom) or _is_lookup(one) for one in node.body)
    return bool(caught & _MISSING) and len(node.body) <= 3 or only_looks_up


def _is_lookup(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign | ast.Expr) and bool(dotted_parts(statement.value))


def last_word(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
