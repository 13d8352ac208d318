"""Names the support module, and brings one that an earlier run wrote up to date without touching the user's edits."""

from __future__ import annotations

import ast
import hashlib
import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

from migrator.read.source import split_lines
from migrator.read.syntax import parse
from migrator.write.mentions import computes_names, imported_from, mentioned_members

# Raise it in a release whose definitions cannot stand beside the last one's, and add that one's fingerprints.
VERSION = 2
MARK = "# Written by tf2-migrate."
HEADER = f"{MARK} Support version {VERSION}. Keep this line: later runs then add what they need, and keep your edits.\n"
NAME = "tf_support"
_FINGERPRINTS = Path(__file__).with_name("released_support.txt")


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


def version(text: str) -> int:
    """Release 0.1.0 wrote no number, and its version counts as 1."""
    found = re.search(rf"{MARK} Support version (\d+)", text)
    return int(found[1]) if found else 1


def fingerprints(text: str) -> set[str]:
    """A hash of each definition and comment in a support module. Its imports and headings vary with its contents."""
    lines = split_lines(text)
    pieces, start = [], 0
    for statement in parse(text).body:
        is_import = isinstance(statement, (ast.Import, ast.ImportFrom))
        pieces.append(lines[start : statement.lineno - 1 if is_import else statement.end_lineno])
        start = statement.end_lineno or start
    bare = (
        "".join(line for line in piece if not line.startswith("# --- ")).strip() for piece in [*pieces, lines[start:]]
    )
    return {hashlib.sha256(piece.encode()).hexdigest()[:12] for piece in bare if piece}


def _can_update(file: Path) -> bool:
    """Whether the file is of this version, or is as an earlier release wrote it and so can be replaced."""
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        return version(text) == VERSION or fingerprints(text) <= set(_FINGERPRINTS.read_text().split())
    except (OSError, SyntaxError, ValueError):
        return False


def free_name(root: Path, paths: Collection[str]) -> str:
    """The first module name that is ours to write in every folder that holds one of `paths`."""
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}

    def is_free(name: str, folder: PurePosixPath) -> bool:
        if os.path.lexists(root / folder / name):
            return False
        file = root / folder / f"{name}.py"
        return not os.path.lexists(file) or (is_ours(root, f"{folder}/{name}.py") and _can_update(file))

    names = itertools.chain([NAME], (f"{NAME}_{n}" for n in itertools.count(2)))
    return next(name for name in names if all(is_free(name, folder) for folder in folders))


def written(module: str, names: Iterable[str], users: Collection[str], existing: str | None = None) -> str:
    """The text of a support module that defines `names`, for code whose texts are `users`."""
    from migrator.write.bundle import available, bundle

    # Files that an earlier run migrated may find this module in place of the one that they were written for.
    wanted = {name for text in users for name in imported_from(module, text) or ()}
    if existing is not None:
        wanted.update(name for statement in parse(existing).body for name in _bound(statement))
    wanted = {*names, *wanted.intersection(available())}
    if existing is not None and version(existing) != VERSION:
        return HEADER + bundle(wanted)  # whole classes as before, since some of their users may be out of sight
    mentioned = None
    if not any(map(computes_names, users)):
        mentioned = frozenset().union(*map(mentioned_members, [*users, existing or ""]))
    return HEADER + bundle(wanted, mentioned) if existing is None else extended(existing, bundle(wanted, mentioned))


def extended(existing: str, bundle: str) -> str:
    """`existing`, with the imports, definitions and members of `bundle` that it lacks."""
    present = parse(existing).body
    defined = {name for statement in present for name in _bound(statement)}
    classes = {statement.name: statement for statement in present if isinstance(statement, ast.ClassDef)}
    kept = split_lines(existing.removesuffix("\n") + "\n")
    lines, imports, definitions = split_lines(bundle), [], []
    members: dict[int, str] = {}  # by the line that they follow
    for statement, text in _with_texts(parse(bundle).body, lines, 0):
        missing = set(_bound(statement)) - defined
        if missing and isinstance(statement, (ast.Import, ast.ImportFrom)):
            statement.names = [alias for alias in statement.names if _imported(alias) in missing]
            imports.append(ast.unparse(statement) + "\n")
        elif missing:
            definitions.append(f"\n\n{text}")
        elif isinstance(statement, ast.ClassDef) and (own := classes.get(statement.name)):
            members[own.end_lineno or 0] = _missing_members(own, kept, statement, lines)
    if not imports and not definitions and not any(members.values()):
        return existing
    kept = [line + members.get(number, "") for number, line in enumerate(kept, 1)]
    head = list(itertools.takewhile(_is_preamble, present))
    end = (head[-1].end_lineno or 0) if head else next(n for n, line in enumerate(kept, 1) if MARK in line)
    future = [line for line in imports if line.startswith("from __future__")]
    top = next((node.lineno - 1 for node in head if not isinstance(node, ast.Expr)), end)
    others = [line for line in imports if line not in future]
    return "".join([*kept[:top], *future, *kept[top:end], *others, *kept[end:], *definitions])


def _with_texts(body: list[ast.stmt], lines: list[str], start: int) -> Iterator[tuple[ast.stmt, str]]:
    """Each statement and its text, with the comments above it."""
    for statement in body:
        yield statement, "".join(lines[start : statement.end_lineno]).strip("\n") + "\n"
        start = statement.end_lineno or start


def _missing_members(own: ast.ClassDef, kept: list[str], wanted: ast.ClassDef, lines: list[str]) -> str:
    if list(map(ast.dump, own.bases)) != list(map(ast.dump, wanted.bases)):  # The user has put another in its place.
        return ""
    has = {name for member in own.body for name in _bound(member)}
    texts = (text for member, text in _with_texts(wanted.body, lines, wanted.lineno) if set(_bound(member)) - has)
    indent = kept[own.body[0].lineno - 1][: own.body[0].col_offset]  # The user's formatter may have changed it.
    return re.sub("(?m)^    ", indent, "".join(f"\n{text}" for text in texts))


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
