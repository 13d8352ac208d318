"""A working copy of a tree, in which a script may write what it likes."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from migrator.write.change import Change

COPY_BUDGET = 256 * 1024 * 1024  # Smallest files first. The others are linked, and copied when opened for writing.
_LEFT_OUT = {".git", ".tf2-migrate", "__pycache__"}


def make_copy(tree: Path, parent: Path, changes: Iterable[Change] = ()) -> Path:
    """Copy `tree` into the new folder `parent`, beside links to its neighbours so that `../data` still works."""
    copy = parent / (tree.name or "root")
    copy.mkdir(parents=True)
    for neighbour in os.listdir(tree.parent) if os.access(tree.parent, os.R_OK) else ():
        if neighbour != copy.name:
            (parent / neighbour).symlink_to(tree.parent / neighbour)
    files = []
    for entry in _walk(tree, skip=parent.parent):
        target = copy / os.path.relpath(entry.path, tree)
        if entry.is_symlink():
            real = Path(os.path.realpath(entry))
            target.symlink_to(copy / real.relative_to(tree) if real.is_relative_to(tree) else real)
        elif entry.is_dir() and not _is_closed(entry):
            target.mkdir()
        elif entry.is_file() and os.access(entry, os.R_OK):
            files.append((0 if entry.name.endswith(".py") else entry.stat().st_size, entry.path, target))
        else:
            target.symlink_to(entry.path)
    spent = 0
    for size, source, target in sorted(files):
        spent += size and max(size, 4096)
        if spent <= COPY_BUDGET:
            shutil.copy2(source, target)
        else:
            target.symlink_to(source)
    for change in changes:
        (copy / change.path).unlink(missing_ok=True)
        (copy / change.path).write_bytes(change.after)
    return copy


def fingerprint(tree: Path, skip: Path) -> dict[str, tuple[int, int]]:
    """The size and time of each file, to notice a write that got past the guard."""
    files = (entry for entry in _walk(tree, skip) if entry.is_file(follow_symlinks=False))
    return {entry.path: (entry.stat().st_size, entry.stat().st_mtime_ns) for entry in files}


def _walk(folder: Path | str, skip: Path) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if entry.name not in _LEFT_OUT and entry.path != str(skip)]
    for entry in entries:
        yield entry
        if entry.is_dir(follow_symlinks=False) and not _is_closed(entry):
            yield from _walk(entry.path, skip)


def _is_closed(folder: os.DirEntry[str]) -> bool:
    """A virtual environment or a folder that cannot be read is linked whole."""
    return not os.access(folder, os.R_OK | os.X_OK) or os.path.exists(os.path.join(folder, "pyvenv.cfg"))
