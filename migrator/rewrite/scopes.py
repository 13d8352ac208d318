"""What the names in rewritten code refer to. The trace knows only the source, so this reads the new text."""

from __future__ import annotations

import ast
from collections.abc import Iterator

import libcst as cst

from migrator.analyse.sources import parents_under
from migrator.dataflow.lists import paired
from migrator.read.symbols import is_global, symbol_table
from migrator.rewrite.printing import code_of

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def text_of(node: cst.CSTNode) -> str:
    return code_of(node, cst.Module([]))


def outer_names(function: cst.FunctionDef) -> tuple[set[str], set[str]]:
    """What a function's body takes from outside, and what it binds at any depth besides its own `self`."""
    (own,) = symbol_table(text_of(function.with_changes(decorators=())), "<method>").get_children()[-1:]
    outer, bound, tables = set[str](), set[str](), [own]
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            outer.update([symbol.get_name()] if is_global(symbol) else [])
            is_self = table is own and symbol.is_parameter() and symbol.get_name() == "self"
            is_bound = symbol.is_assigned() or symbol.is_parameter() or symbol.is_imported()
            bound.update([symbol.get_name()] if is_bound and not is_self else [])
    return outer, bound


class Surroundings:
    """The function around a new class, as far as it can give that class its names when the instance is made."""

    def __init__(self, function: cst.FunctionDef, class_name: str) -> None:
        text = text_of(function.with_changes(decorators=()))
        (self._function,) = ast.parse(text).body
        parents = parents_under(self._function)
        self._class = next(one for one in [self._function, *parents] if getattr(one, "name", "") == class_name)
        self._path = [self._class]
        for inner in self._path:
            self._path += [parents[inner]] if inner in parents else []
        self._shared = {name for node in parents if isinstance(node, ast.Nonlocal) for name in node.names}
        self._binders = paired((name, node) for node in _own_nodes(self._function) for name in {*_bound_by(node)})
        table = symbol_table(text, "<function>").get_children()[-1]
        self.names = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_local()} - {class_name}

    def binders(self, name: str) -> list[ast.AST]:
        return self._binders[name]

    def is_bound_once(self, name: str) -> bool:
        return len(self.binders(name)) == 1 and name not in self._shared

    def is_settled(self, name: str) -> bool:
        """Whether the name surely has a value where the class stands, and gets no other below it."""
        binders, line = self.binders(name), getattr(self._class, "lineno", 0)
        if name in self._shared or any(getattr(node, "lineno", 0) > line for node in binders):
            return False
        if any(isinstance(node, ast.alias | ast.ExceptHandler) or _is_deleted(node) for node in binders):
            return False
        return any(isinstance(node, ast.arg) for node in binders) or self._is_set_on_the_way(self._function, name)

    def _is_set_on_the_way(self, outer: ast.AST, name: str) -> bool:
        for part, block in ast.iter_fields(outer):
            for at, inner in enumerate(block if isinstance(block, list) else ()):
                if inner in self._path:
                    header = [outer.target] if isinstance(outer, ast.For) else getattr(outer, "items", [])
                    if any(_sets(one, name) for one in [*block[:at], *(header if part == "body" else ())]):
                        return True
                    return inner is not self._class and self._is_set_on_the_way(inner, name)
        return False


def _own_nodes(function: ast.AST) -> Iterator[ast.AST]:
    """With the functions and classes in it, and without what those or its comprehensions bind."""
    pending = list(ast.iter_child_nodes(function))
    for node in pending:
        yield node
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def _bound_by(node: ast.AST) -> list[str | None]:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
            return [name]
        case ast.alias(name, other):
            return [other or name.partition(".")[0]]
    return [getattr(node, "name", None), getattr(node, "rest", None)]


def _is_deleted(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Del)


def _sets(node: ast.AST, name: str) -> bool:
    """Whether every way through a statement, or the target of one, binds the name."""
    match node:
        case ast.Assign(parts) | ast.Tuple(parts) | ast.List(parts):
            return any(_sets(one, name) for one in parts)
        case ast.With(items, body):
            return any(_sets(one, name) for one in [*items, *body])
        case ast.If(_, body, orelse):
            return all(any(_sets(one, name) for one in block) for block in (body, orelse))
        case ast.withitem(_, ast.AST() as inner) | ast.AnnAssign(inner, value=ast.AST()):
            return _sets(inner, name)
    return isinstance(node, ast.Name | ast.FunctionDef | ast.ClassDef) and name in _bound_by(node)
