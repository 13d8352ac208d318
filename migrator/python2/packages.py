"""Inside a package, Python 2 looked for a module beside the importer first."""

from __future__ import annotations

import ast
import posixpath
from collections.abc import Iterator, Sequence

from migrator.analyse.sources import File, Sources
from migrator.python2.text import Edits

_BOTH_WAYS = "Python 3 finds `{0}` only for a script in this folder; for the other importers, write `from . import {0}`"


def port_imports(
    file: File, sources: Sources, programs: Sequence[Sequence[str]], edits: Edits
) -> Iterator[tuple[ast.stmt, str]]:
    """`programs` are those with this file. Yields the warnings."""
    if not sources.path_of(file.folder) or "absolute_import" in file.text:
        return
    from_outside = [program for program in programs if sources.files[program[0]].folder != file.folder]
    if not from_outside or any(_puts_on_path(file, sources.files[path]) for one in from_outside for path in one):
        return

    def is_sibling(module: str) -> bool:
        path = sources.path_of(posixpath.join(file.folder, module.partition(".")[0]))
        return path not in (None, file.path)

    for statement in file.imports:
        is_from = isinstance(statement, ast.ImportFrom)
        modules = (
            [statement.module or ""] if isinstance(statement, ast.ImportFrom) else [a.name for a in statement.names]
        )
        if getattr(statement, "level", 0) or not (siblings := list(filter(is_sibling, modules))):
            continue
        if len(from_outside) < len(programs):
            yield statement, _BOTH_WAYS.format(siblings[0])
        elif is_from:
            at = edits.data.index(modules[0].encode(), edits.span(statement)[0] + len("from"))
            edits.replace(at, at, ".")
        else:
            edits.put(statement, "; ".join(_imports(alias, alias.name in siblings) for alias in statement.names))


def _puts_on_path(file: File, other: File) -> bool:
    if "sys.path" not in other.text:
        return False
    return other.folder == file.folder or any(
        "path" in one and posixpath.basename(file.folder) in one for one in other.lines
    )


def _imports(alias: ast.alias, is_sibling: bool) -> str:
    rename = f" as {alias.asname}" if alias.asname else ""
    if not is_sibling:
        return f"import {alias.name}{rename}"
    package, _, module = alias.name.rpartition(".")
    if package and not rename:  # It loads the inner module, and binds the outer one.
        return f"from .{package} import {module} as _; from . import {package.partition('.')[0]}"
    return f"from .{package} import {module}{rename}"
