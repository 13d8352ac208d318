"""Adds the imports that a pass asked for, and removes those that it left unused."""

from __future__ import annotations

import ast
import itertools
import posixpath
import re
from collections.abc import Callable

from migrator.analyse.sources import File
from migrator.passes.names import Names, bound_name
from migrator.passes.text import Splices, first_line

_USUAL_ALIASES = {"tensorflow": "tf", "numpy": "np"}


class Imports:
    """The imports of one file, while one pass changes it."""

    def __init__(self, names: Names, file: File) -> None:
        self._names, self._file = names, file
        self.added: dict[str, str] = {}
        self.taken: set[str] = set()  # besides the names in the file's text

    def require(self, module: str, alias: str | None = None) -> str:
        """An expression for `module` that holds anywhere in the file."""
        file = self._file
        for statement in file.tree.body:
            for node in statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else ():
                name = bound_name(node) or ""
                if self._names.qualified(file, node) == module and self._is_only_imported(name):
                    return name
        if module not in self.added:
            wanted = alias or _USUAL_ALIASES.get(module) or module.rpartition(".")[2]
            self.added[module] = self.fresh(wanted)
        return self.added[module]

    def fresh(self, wanted: str) -> str:
        """A name that the file does not use."""
        spellings = itertools.chain([wanted], (f"{wanted}_{number}" for number in itertools.count(2)))
        used = {*self._file.identifiers, *self.taken}
        name = next(name for name in spellings if name not in used)
        self.taken.add(name)
        return name

    def settle(self, text: str, is_gone: Callable[[str], bool] = lambda name: False) -> str:
        """`text`, the pass's output, with its imports put right. `is_gone` picks names to stop importing."""
        new, old = File(self._file.path, text), self._file
        orphans = _read_names(old) - _read_names(new)
        dropped = {
            (node.name, node.asname)
            for statement in old.imports
            for node in statement.names
            if (symbol := self._names.resolve(old, node)) and node.name != "*"
            # A module of the project may be imported for what it does, as well as for its names.
            if is_gone(symbol.name) or symbol.is_external and bound_name(node) in orphans and not self._is_shared(node)
        }
        splices = Splices(text)
        if self.added:
            at = splices.line_start(_line_for_imports(new.tree))
            lines = [f"import {m}\n" if m == name else f"import {m} as {name}\n" for m, name in self.added.items()]
            splices.replace(at, at, "".join(lines))
        for statement in new.imports:
            _drop(splices, new, statement, [node for node in statement.names if (node.name, node.asname) in dropped])
        return splices.result()

    def _is_only_imported(self, name: str) -> bool:
        return all(isinstance(node, ast.alias) for node in self._file.parents if bound_name(node) == name)

    def _is_shared(self, alias: ast.alias) -> bool:
        """Whether another file may get the name from this one."""
        stem = self._file.path.removesuffix(".py").removesuffix("/__init__")
        module, name = (rf"\b{re.escape(word)}\b" for word in (posixpath.basename(stem), bound_name(alias) or ""))
        return "__all__" in self._file.text or any(
            posixpath.basename(stem) in other.text and re.search(module, other.text) and re.search(name, other.text)
            for other in self._names.sources.files.values()
            if other.path != self._file.path
        )


def _read_names(file: File) -> set[str]:
    return {node.id for node in file.parents if isinstance(node, ast.Name)}


def _line_for_imports(tree: ast.Module) -> int:
    """After the imports at the top, or else before the first line of code."""
    end = 0
    for index, statement in enumerate(tree.body):
        is_docstring = index == 0 and ast.get_docstring(tree) is not None
        if not is_docstring and not isinstance(statement, ast.Import | ast.ImportFrom):
            return min(end + 1, first_line(statement)) if end else first_line(statement)
        end = statement.end_lineno or end
    return end + 1


def _drop(splices: Splices, file: File, statement: ast.Import | ast.ImportFrom, aliases: list[ast.alias]) -> None:
    kept = [alias for alias in statement.names if alias not in aliases]
    if aliases and kept:
        spans = [splices.span(alias) for alias in statement.names]
        last = statement.names.index(kept[-1])
        for index in range(last):
            if statement.names[index] in aliases:
                splices.replace(spans[index][0], spans[index + 1][0], "")
        splices.replace(spans[last][1], spans[-1][1], "")
    elif aliases:
        start, end = splices.span(statement)
        first, after = splices.line_start(statement.lineno), splices.line_start((statement.end_lineno or 0) + 1)
        is_alone = not (splices.data[first:start] + splices.data[end:after]).strip()
        others = [other for other in file.block_of(statement) if not isinstance(other, ast.Import | ast.ImportFrom)]
        if is_alone and (others or file.parents[statement] is file.tree):
            splices.replace(first, after, "")
        elif splices.data[first:start].strip() == b"" and splices.data[end:after].lstrip().startswith(b"#") and others:
            splices.replace(start, after - len(splices.data[end:after].lstrip()), "")
        else:
            splices.replace(start, end, "pass")
