"""Lists the Python files and notebooks of a tree, without leaving it and without looping."""

from __future__ import annotations

import errno
import os
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from migrator.findings import Code, Finding
from migrator.read.gitignore import IgnoreRules

SUFFIXES = (".py", ".ipynb")
_FOREIGN_FOLDERS = {"__pycache__", "node_modules", "site-packages"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


class Found(NamedTuple):
    """A file, or a folder that was not entered. `ignored` is git's word."""

    path: str
    ignored: bool
    is_folder: bool = False


def discover(root: Path, targets: Sequence[str] = (), named: Collection[str] = ()) -> Iterator[Found | Finding]:
    """Each Python file and notebook under `root`, and a finding for each place that cannot be listed.

    `root` has no links in it. Some folders may be huge, and are only reported unless their name is in `named`: those
    that git ignores and, if there are `targets`, those beside the way to them. A target is never ignored.
    """
    way = {str(folder) for target in targets for folder in PurePosixPath(target).parents}
    # A folder's relative path, the real folders that lead to it, and git's rules there.
    pending: list[tuple[str, tuple[Path, ...], IgnoreRules]] = [("", (root,), IgnoreRules.at(root))]
    while pending:
        prefix, trail, rules = pending.pop()
        folder = prefix.rstrip("/") or "."
        try:
            with os.scandir(trail[-1]) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield _unlisted(folder, f"cannot list this folder: {error.strerror}")
            continue
        for entry in entries:
            path = prefix + entry.name
            wanted = path in way or path in targets
            if entry.name.startswith(".") and not wanted:
                continue
            try:
                is_folder = entry.is_dir()
            except OSError as error:
                is_folder = False
                if error.errno == errno.ELOOP and not path.lower().endswith(SUFFIXES):
                    yield _unlisted(path, "this symbolic link is part of a loop; remove it or point it elsewhere")
            if (_is_foreign(entry) and not wanted) if is_folder else not path.lower().endswith(SUFFIXES):
                continue
            ignored = rules.ignore(root / path, is_folder)
            if not is_folder:
                yield Found(path, ignored and not wanted)
            elif (ignored or (folder in way and not is_within(path, targets))) and not (wanted or entry.name in named):
                yield Found(path, ignored, is_folder=True)
            elif (real := Path(os.path.realpath(entry))) in trail:
                yield _unlisted(path, "this symbolic link loops back to a folder above it, and was not followed")
            # Links inside a linked folder are not followed again: their number can grow exponentially.
            elif real.is_relative_to(root) and (not entry.is_symlink() or trail[-1] == root / prefix):
                pending.append((path + "/", (*trail, real), rules.entering(root / path, wanted)))


def is_within(path: str, targets: Sequence[str]) -> bool:
    return any(path == target or path.startswith(target + "/") for target in targets)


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
