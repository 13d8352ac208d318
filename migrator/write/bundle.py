"""Copies the parts of `migrator.support` that a project uses into one module."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

from migrator.write.support_source import Home, Import, Piece, header_of, homes, member_names, piece_at

_HEADER = '''"""What this project used from TensorFlow 1, in plain TensorFlow 2. Edit it as any other module."""

from __future__ import annotations'''
_LINES_WORTH_HEADINGS = 400


@functools.cache
def available() -> frozenset[str]:
    """The public names that `bundle` can provide."""
    return frozenset(name for name in homes() if not name.startswith("_"))


class _Selection:
    """The definitions, members and imports that some names lead to."""

    def __init__(self, names: Iterable[str], mentioned: Collection[str] | None) -> None:
        self.pieces: set[Piece] = set()
        self.definitions: dict[Path, list[Home]] = {}
        self.imports: set[Import] = set()
        self._in_project, self._mentioned = mentioned, set(mentioned or ())
        self._names: set[str] = set()
        self._waiting: list[tuple[Path, Piece]] = []  # members that nothing has asked for yet
        for name in names:
            self._define(name)
        while wanted := [(path, member) for path, member in self._waiting if self._is_wanted(member)]:
            for path, member in wanted:
                self._take(path, member)
            self._waiting = [(path, member) for path, member in self._waiting if member not in self.pieces]

    def _is_wanted(self, member: Piece) -> bool:
        if member.condition in homes():
            return member.condition in self._names
        if self._in_project is None:
            return True
        mentioned = self._in_project if member.is_for_project else self._mentioned
        names = [member.condition] if member.condition else member.names
        return any(name in mentioned or name.startswith("__") for name in names)

    def _define(self, name: str) -> None:
        home = homes()[name]
        path, piece = home.path, piece_at(home)
        if piece not in self.pieces:
            self._names.update(piece.names)
            self.definitions.setdefault(path, []).append(home)
            self._waiting += [(path, member) for member in piece.members]
            self._take(path, piece)

    def _take(self, path: Path, piece: Piece) -> None:
        header = header_of(path)
        self.pieces.add(piece)
        self._mentioned |= piece.mentions
        for used in piece.globals_read:
            self.imports.update(header.imports.get(used, ()))
            if used in header.borrowed or (used in homes() and homes()[used].path is path):
                self._define(used)

    def text(self, piece: Piece) -> str:
        members = [member for member in piece.members if member in self.pieces]
        if not members:
            return piece.text + "\n    pass" * (bool(piece.members) and piece.text.endswith(":"))
        return piece.text + ("\n" if piece.text.endswith(":") else "\n\n") + self.joined(members, "\n\n")

    def joined(self, pieces: list[Piece], gap: str) -> str:
        """`gap` surrounds functions and classes."""
        gaps = [gap if one.is_block or other.is_block else "\n" for one, other in itertools.pairwise(pieces)]
        return "".join(before + self.text(piece) for before, piece in zip(["", *gaps], pieces, strict=True))


def _in_import_order(paths: set[Path]) -> list[Path]:
    """Each file after those that it imports from."""
    ordered: list[Path] = []
    seen: set[Path] = set()

    def visit(path: Path) -> None:
        if path in paths and path not in seen:
            seen.add(path)
            for other in sorted(set(header_of(path).borrowed.values())):
                visit(other)
            ordered.append(path)

    for path in sorted(paths, key=lambda path: (len(path.parts), path)):
        visit(path)
    return ordered


def _import_block(imports: set[Import]) -> str:
    """Import statements in the customary order: the standard library first, and `import` before `from`."""
    groups = []
    for standard in (True, False):
        group = [one for one in imports if (one.module.partition(".")[0] in sys.stdlib_module_names) == standard]
        lines = sorted(f"import {one.clause}" for one in group if not one.member)
        for module in sorted({one.module for one in group if one.member}):
            clauses = sorted(one.clause for one in group if one.member and one.module == module)
            lines.append(f"from {module} import {', '.join(clauses)}")
        groups.append("\n".join(lines))
    return "\n\n".join(filter(None, groups))


def bundle(names: Iterable[str], mentioned: Collection[str] | None = None) -> str:
    """The source of a module that defines `names` and what they need, and nothing else.

    With `mentioned`, the attribute names that the project uses, some classes lose the members that nothing uses.
    """
    return _bundle(frozenset(names), None if mentioned is None else member_names().intersection(mentioned))


@functools.lru_cache(maxsize=256)  # The scripts of one tree tend to use the same few things.
def _bundle(names: frozenset[str], mentioned: frozenset[str] | None) -> str:
    if unknown := sorted(names - homes().keys()):
        raise KeyError(f"the support package does not define {', '.join(unknown)}")
    chosen = _Selection(names, mentioned)
    files = {
        path: [*map(piece_at, sorted(chosen.definitions[path]))] for path in _in_import_order(set(chosen.definitions))
    }
    if sum(piece.text.count("\n") + 2 for piece in chosen.pieces) > _LINES_WORTH_HEADINGS:
        headings = {path: f"# --- {header_of(path).summary.removesuffix('.')}\n\n\n" for path in files}
        body = "\n\n\n".join(headings[path] + chosen.joined(pieces, "\n\n\n") for path, pieces in files.items())
    else:
        body = chosen.joined([piece for pieces in files.values() for piece in pieces], "\n\n\n")
    head = "\n\n".join(filter(None, (_HEADER, _import_block(chosen.imports))))
    gap = "\n\n\n" if body.startswith(("class ", "def ", "@")) else "\n\n"
    return f"{head}{gap}{body}".rstrip("\n") + "\n"
