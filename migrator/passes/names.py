"""What a name refers to, by Python's scope rules and through the project's imports. Nothing is interpreted."""

from __future__ import annotations

import ast
import builtins
from collections import defaultdict
from dataclasses import dataclass

from migrator.analyse.sources import COMPREHENSIONS, SCOPE_NODES, File, Sources

_MAX_HOPS = 30  # Imports and aliases may form a cycle.


@dataclass(frozen=True)
class Symbol:
    """A dotted name. For something in the project, also the node that defines it, or the stem of its module."""

    name: str
    file: File | None = None
    node: ast.AST | None = None
    stem: str | None = None

    @property
    def is_external(self) -> bool:
        return self.node is None and self.stem is None


class Names:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._tables: dict[File, dict[tuple[ast.AST, str], list[ast.AST]]] = {}

    def qualified(self, file: File, node: ast.AST) -> str | None:
        symbol = self.resolve(file, node)
        return symbol.name if symbol else None

    def resolve(self, file: File, node: ast.AST, hops: int = 0) -> Symbol | None:
        """For a name, an attribute or an import's alias. None if it is not a name for one fixed thing."""
        if hops > _MAX_HOPS:
            return None
        if isinstance(node, ast.Attribute):
            return self._member(self.resolve(file, node.value, hops + 1), node.attr, hops)
        if isinstance(node, ast.alias):
            return self._imported(file, node, hops)
        if not isinstance(node, ast.Name):
            return None
        if binders := self.binders(file, node):
            return self._agreed(file, binders, node.id, hops)
        if found := self._starred(file, node.id, hops):
            return found
        if hasattr(builtins, node.id):
            return Symbol(f"builtins.{node.id}")
        stars = self.external_stars(file)
        return Symbol(f"{stars[0]}.{node.id}") if len(stars) == 1 else None

    def binders(self, file: File, at: ast.AST, name: str = "") -> list[ast.AST]:
        """The nodes that bind the Name `at`, or `name` as it would be read where `at` stands."""
        table, name = self._table(file), name or getattr(at, "id", "")
        scope = innermost = _scope_of(file, at)
        while True:
            if (scope, name) in table and (scope is innermost or not isinstance(scope, ast.ClassDef)):
                return table[scope, name]
            if scope is file.tree:
                return []
            scope = _scope_of(file, scope)

    def value_of(self, file: File, binder: ast.AST) -> ast.expr | None:
        """What a plain assignment gives to its target `binder`."""
        statement = file.parents.get(binder)
        if isinstance(statement, ast.Assign | ast.AnnAssign) and binder is not statement.value:
            return statement.value
        return None

    def external_stars(self, file: File) -> list[str]:
        """The modules outside the project whose names arrive through `import *`, also by way of other files."""
        files, found = [file], []
        for each in files:
            for module in self._stars(each):
                if module.is_external:
                    found.append(module.name)
                elif (inner := self._file_of(module)) and inner not in files:
                    files.append(inner)
        return list(dict.fromkeys(found))

    def _table(self, file: File) -> dict[tuple[ast.AST, str], list[ast.AST]]:
        if file not in self._tables:
            table: dict[tuple[ast.AST, str], list[ast.AST]] = defaultdict(list)
            declarations = []
            for node in file.parents:
                if name := bound_name(node):
                    table[_scope_of(file, node), name].append(node)
                elif isinstance(node, ast.Global | ast.Nonlocal):
                    declarations += [(node, name) for name in node.names]
            for node, name in declarations:
                home = scope = _scope_of(file, node)
                while home is not file.tree:
                    home = _scope_of(file, home)
                    if isinstance(node, ast.Nonlocal) and (home, name) in table:
                        break
                if home is not scope:
                    table[home, name] += table[scope, name]
                    table[scope, name] = table[home, name]
            self._tables[file] = dict(table)
        return self._tables[file]

    def _agreed(self, file: File, binders: list[ast.AST], name: str, hops: int) -> Symbol | None:
        # `except ImportError: np = None` does not make `np` another thing.
        real = [node for node in binders if getattr(self.value_of(file, node), "value", ...) is not None] or binders
        first, *others = (self._bound(file, binder, name, hops + 1) for binder in real[:_MAX_HOPS])
        return first if all(other == first for other in others) else None

    def _bound(self, file: File, binder: ast.AST, name: str, hops: int) -> Symbol | None:
        if isinstance(binder, ast.alias):
            return self.resolve(file, binder, hops)
        value = self.value_of(file, binder)
        is_alias = isinstance(value, ast.Name | ast.Attribute) and len(self.binders(file, binder, name)) == 1
        if value and is_alias and (aliased := self.resolve(file, value, hops)):
            return aliased
        if _scope_of(file, binder) is file.tree:
            return Symbol(f"{_dotted(file.path.removesuffix('.py'))}.{name}", file, binder)
        return Symbol(f"<locals>.{name}", file, binder) if isinstance(binder, SCOPE_NODES) else None

    def _imported(self, file: File, alias: ast.alias, hops: int) -> Symbol | None:
        statement = file.parents[alias]
        if isinstance(statement, ast.ImportFrom):
            return self._member(self._module(file, statement.module or "", statement.level), alias.name, hops)
        return self._module(file, alias.name if alias.asname else alias.name.partition(".")[0], 0)

    def _module(self, file: File, name: str, level: int) -> Symbol:
        stem = self.sources.stem_of(name, level, file, file)
        return Symbol(_dotted(stem) if level and stem is not None else "." * level + name, stem=stem)

    def _file_of(self, module: Symbol) -> File | None:
        return None if module.stem is None else self.sources.files.get(self.sources.path_of(module.stem) or "")

    def _member(self, owner: Symbol | None, member: str, hops: int) -> Symbol | None:
        if owner is None:
            return None
        name = f"{owner.name}.{member}" if owner.name else member
        if owner.stem is None:
            return Symbol(name) if owner.is_external else Symbol(name, owner.file, ast.Pass())
        if self.sources.exists(stem := f"{owner.stem}/{member}".lstrip("/")):
            return Symbol(name, stem=stem)
        file = self._file_of(owner)
        found = self._global(file, member, hops + 1) if file else None
        if found and found.is_external:
            return found
        # What the project defines keeps the name under which it was imported.
        return Symbol(name, found.file, found.node, found.stem) if found else Symbol(name, file, ast.Pass())

    def _global(self, file: File, name: str, hops: int) -> Symbol | None:
        if binders := self._table(file).get((file.tree, name)):
            return self._agreed(file, binders, name, hops)
        return self._starred(file, name, hops)

    def _stars(self, file: File) -> list[Symbol]:
        return [
            self._module(file, statement.module or "", statement.level)
            for statement in file.imports
            if isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*"
        ]

    def _starred(self, file: File, name: str, hops: int) -> Symbol | None:
        """What `import *` brings from the project's own files."""
        pending, seen = self._stars(file), {file}
        while pending and hops <= _MAX_HOPS:
            module = pending.pop()  # The last import wins.
            if (inner := self._file_of(module)) and inner not in seen:
                seen.add(inner)
                if (inner.tree, name) in self._table(inner):
                    return self._member(module, name, hops + 1)
                pending += self._stars(inner)
        return None


def bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return (node.asname or node.name).partition(".")[0]
    if isinstance(node, ast.arg):
        return node.arg
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.ExceptHandler | ast.MatchAs):
        return node.name
    return None


def _scope_of(file: File, node: ast.AST) -> ast.AST:
    """Decorators, defaults and bases belong to the scope around their definition."""
    inner = node
    for outer in file.ancestors(node):
        if isinstance(outer, COMPREHENSIONS):
            return outer
        if isinstance(outer, SCOPE_NODES):
            is_parameter = isinstance(node, ast.arg) and file.parents[node] is inner
            if is_parameter or isinstance(inner, ast.stmt) or inner is outer.body:
                return outer
        inner = outer
    return file.tree


def _dotted(stem: str) -> str:
    return stem.removesuffix("/__init__").replace("/", ".")
