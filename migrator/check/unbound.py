"""Finds names that are read where no way through their function, or their module, has bound them yet."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterable

from migrator.analyse.sources import COMPREHENSIONS, File, attributes_set_in, names_set_in, statements_in, walk

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_OF_MODULES = {"trainable_variables", "variables"}
_SHARED = re.compile(r"\b(?:global|nonlocal)\s+([\w, \t]+)")


def read_too_early(file: File, checked: str = "") -> set[str]:
    """It passes over the functions whose text `checked` holds."""
    module = _Flow(file.tree.body, ())
    is_open = "import *" in file.text or "globals()" in file.text
    found, functions = set() if is_open else module.early() - set(dir(builtins)), module.functions
    for function in functions:
        if "\n".join(file.lines[function.lineno - 1 : function.end_lineno]) not in checked:
            flow = _Flow(function.body, (one.arg for one in ast.walk(function.args) if type(one) is ast.arg))
            found |= flow.early()
            functions += flow.functions
    # Another function may bind these at any time.
    return found - {name for names in _SHARED.findall(file.text) for name in re.findall(r"\w+", names)}


class _Flow:
    """Goes through one scope in the order of evaluation, with the names that may be bound by then."""

    def __init__(self, body: list[ast.stmt], parameters: Iterable[str]) -> None:
        self.functions: list[_Function] = []
        self._bound, self._missed = set(parameters), set[str]()
        self._visit_all(body)

    def early(self) -> set[str]:
        return self._missed & self._bound

    def _visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in nodes:
            while type(node) is ast.Attribute or type(node) is ast.keyword or type(node) is ast.Expr:
                node = node.value
            if type(node) is ast.Name:
                if type(node.ctx) is ast.Store:
                    self._bound.add(node.id)
                elif node.id not in self._bound:
                    self._missed.add(node.id)
            elif node is not None and type(node) is not ast.Constant:
                self._visit(node)

    def _visit(self, node: ast.AST) -> None:
        if type(node) is ast.Call:
            self._visit_all([node.func, *node.args, *node.keywords])
        elif type(node) is ast.Assign:
            self._visit_all([node.value, *node.targets])
        elif type(node) is ast.BinOp:
            self._visit_all([node.left, node.right])
        elif type(node) is ast.Tuple or type(node) is ast.List:
            self._visit_all(node.elts)
        elif type(node) is ast.Subscript:
            self._visit_all([node.value, node.slice])
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            self._visit_all([ast.Name(node.target.id, ast.Load()), node.value, node.target])
        elif isinstance(node, ast.AnnAssign | ast.NamedExpr):
            self._visit_all([node.value, node.target])
        elif isinstance(node, ast.If):
            self._visit_all([node.test])
            before = set(self._bound)
            self._visit_all(node.body)
            self._bound, taken = before, self._bound
            self._visit_all(node.orelse)
            self._bound |= taken
        elif isinstance(node, ast.For | ast.AsyncFor | ast.While):
            self._visit_loop(node)
        elif isinstance(node, _Function):
            self._visit_all([*node.decorator_list, *node.args.defaults, *node.args.kw_defaults])
            self._bound.add(node.name)
            self.functions.append(node)
        elif isinstance(node, ast.ClassDef):
            self._visit_inner([*node.decorator_list, *node.bases, *node.body])
            self._bound.add(node.name)
        elif isinstance(node, COMPREHENSIONS):
            self._visit_comprehension(node)
        elif isinstance(node, ast.alias):
            self._bound.add(node.asname or node.name.partition(".")[0])
        elif not isinstance(node, ast.Lambda):
            self._bound.update(filter(None, (getattr(node, field, None) for field in ("name", "rest"))))
            self._visit_all(ast.iter_child_nodes(node))

    def _visit_loop(self, loop: ast.For | ast.AsyncFor | ast.While) -> None:
        """A later round sees all that the body binds."""
        self._visit_all([getattr(loop, "iter", None)])
        missed, self._missed = self._missed, set()
        self._visit_all([getattr(loop, "target", None), getattr(loop, "test", None), *loop.body])
        self._missed = missed | (self._missed - self._bound)
        self._visit_all(loop.orelse)

    def _visit_inner(self, nodes: list[ast.AST]) -> None:
        """Code that runs at once, and keeps what it binds to itself."""
        outer = set(self._bound)
        self._visit_all(nodes)
        self._bound = outer

    def _visit_comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> None:
        loops = [part for loop in node.generators for part in (loop.iter, loop.target, *loop.ifs)]
        results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        self._visit_inner([loops[0]] if isinstance(node, ast.GeneratorExp) else [*loops, *results])
        self._bound.update(one.target.id for one in walk(node) if type(one) is ast.NamedExpr)


def attributes_never_set(new: File, old: File) -> set[str]:
    """Those that the `__init__` of a class which the migration added reads, and which only later code can set."""
    written = {node.name for node in statements_in(old.tree.body) if isinstance(node, ast.ClassDef)}
    found: set[str] = set()
    classes = (node for node in statements_in(new.tree.body) if isinstance(node, ast.ClassDef))
    for cls in (node for node in classes if node.name not in written):
        members = {getattr(one, "name", "") for one in cls.body} | names_set_in(cls) | attributes_set_in(cls)
        pending: list[ast.AST] = [one for one in cls.body if getattr(one, "name", "") == "__init__"]
        for node in pending:
            pending += () if isinstance(node, ast.Lambda) else ast.iter_child_nodes(node)
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
                found |= {node.attr} - members - _OF_MODULES
    return found
