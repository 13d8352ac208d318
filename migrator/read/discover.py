"""Lists the Python files of a tree, without leaving it and without looping."""

from __future__ import annotations

import errno
import os
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from migrator.findings import Code, Finding

_FOREIGN_FOLDERS = {"__pycache__", "node_modules", "site-packages"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def discover(root: Path, folders: Collection[str] | None = None) -> Iterator[str | Finding]:
    """The relative path of each Python file under `root`, and a finding for each place that cannot be listed.

    `root` has no links in it. `folders` limits which of its own sub-folders are entered.
    """
    # A folder's relative path, and the real folders that lead to it.
    pending: list[tuple[str, tuple[Path, ...]]] = [("", (root,))]
    while pending:
        prefix, trail = pending.pop()
        try:
            with os.scandir(trail[-1]) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield _unlisted(prefix.rstrip("/") or ".", f"cannot list this folder: {error.strerror}")
            continue
        for entry in entries:
            if entry.name.startswith("."):
                continue
            path = prefix + entry.name
            try:
                is_folder = entry.is_dir()
            except OSError as error:
                is_folder = False
                if error.errno == errno.ELOOP and not path.endswith(".py"):
                    yield _unlisted(path, "this symbolic link is part of a loop; remove it or point it elsewhere")
            if not is_folder:
                if path.endswith(".py"):
                    yield path
            elif (prefix or folders is None or entry.name in folders) and not _is_foreign(entry):
                real = Path(os.path.realpath(entry))
                if real in trail:
                    yield _unlisted(path, "this symbolic link loops back to a folder above it, and was not followed")
                # Links inside a linked folder are not followed again: their number can grow exponentially.
                elif real.is_relative_to(root) and (not entry.is_symlink() or trail[-1] == root / prefix):
                    pending.append((path + "/", (*trail, real)))


def is_excluded(path: str, patterns: Sequence[str]) -> bool:
    """Whether a glob matches `path` or a folder above it. One without a slash matches a name at any depth."""
    if not patterns:
        return False
    file = PurePosixPath(path)
    places = [file, *file.parents[:-1]]
    for pattern in patterns:
        pattern = pattern.replace(os.sep, "/").rstrip("/")
        plain = str(PurePosixPath(pattern))
        names = (str(place) if "/" in pattern else place.name for place in places)
        if any(name == plain or fnmatchcase(name, plain) for name in names):
            return True
    return False


def _is_foreign(folder: os.DirEntry[str]) -> bool:
    return folder.name in _FOREIGN_FOLDERS or any(
        os.path.exists(os.path.join(folder, mark)) for mark in _ENVIRONMENT_MARKS
    )


def _unlisted(path: str, message: str) -> Finding:
    return Finding(path, 1, 1, Code.UNREADABLE.value, message)
