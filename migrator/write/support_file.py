"""Names the support module, and extends one that an earlier run wrote without touching the user's edits."""

from __future__ import annotations

import ast
import itertools
import os
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from migrator.read.source import split_lines
from migrator.read.syntax import parse

MARK = "# Written by tf2-migrate."
HEADER = f"{MARK} Keep this line: later runs then add what they need, and keep your edits.\n"
NAME = "tf_support"


def is_ours(root: Path, path: str) -> bool:
    """Whether `path` is a support module that an earlier run wrote."""
    file = root / path
    if not file.name.startswith(NAME) or not file.is_file():
        return False
    try:
        with open(file, "rb") as opened:
            return MARK.encode() in opened.read(4096)
    except OSError:
        return False


def free_name(root: Path, paths: Collection[str]) -> str:
    """The first module name that nothing of the user's has, in any folder that holds one of `paths`."""
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}

    def is_free(name: str) -> bool:
        return not any(
            os.path.lexists(root / folder / name)
            or (os.path.lexists(root / folder / f"{name}.py") and not is_ours(root, f"{folder}/{name}.py"))
            for folder in folders
        )

    return next(filter(is_free, itertools.chain([NAME], (f"{NAME}_{n}" for n in itertools.count(2)))))


def extended(existing: str, bundle: str) -> str:
    """`existing`, with the imports and definitions of `bundle` that it lacks."""
    present = parse(existing).body
    defined = {name for statement in present for name in _bound(statement)}
    lines, imports, definitions, start = split_lines(bundle), [], [], 0
    for statement in parse(bundle).body:
        text, start = "".join(lines[start : statement.end_lineno]), statement.end_lineno or start
        missing = set(_bound(statement)) - defined
        if missing and isinstance(statement, (ast.Import, ast.ImportFrom)):
            statement.names = [alias for alias in statement.names if _imported(alias) in missing]
            imports.append(ast.unparse(statement) + "\n")
        elif missing:
            definitions.append("\n\n" + text.strip("\n") + "\n")
    if not imports and not definitions:
        return existing
    head = list(itertools.takewhile(_is_preamble, present))
    kept = split_lines(existing.removesuffix("\n") + "\n")
    end = (head[-1].end_lineno or 0) if head else next(n for n, line in enumerate(kept, 1) if MARK in line)
    future = [line for line in imports if line.startswith("from __future__")]
    top = next((node.lineno - 1 for node in head if not isinstance(node, ast.Expr)), end)
    others = [line for line in imports if line not in future]
    return "".join([*kept[:top], *future, *kept[top:end], *others, *kept[end:], *definitions])


def _is_preamble(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or isinstance(statement, (ast.Import, ast.ImportFrom))


def _bound(node: ast.AST) -> Iterator[str]:
    """The module-level names that a statement binds, also under an `if` or `try`."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        yield node.name
    elif isinstance(node, ast.alias):
        yield _imported(node)
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound(child)


def _imported(alias: ast.alias) -> str:
    return alias.asname or alias.name
