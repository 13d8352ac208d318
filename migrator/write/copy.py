"""Writes the whole tree, with the changes, to another folder. The folder appears complete or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from migrator.errors import MigrationError, describe
from migrator.write import disk
from migrator.write.change import Change
from migrator.write.history import FOLDER

_WRITERS = 16  # Each waits for the disk, which flushes many files in the time of one.


def require_free(out: Path) -> None:
    """Raise unless `out` is missing or an empty folder."""
    if not os.path.lexists(out):
        return
    if not out.is_dir() or any(entry.name != disk.TEMPORARY_SUFFIX for entry in out.iterdir()):
        raise MigrationError(f"{out} already exists and is not an empty folder; choose a new one")


def write_copy(
    root: Path, out: Path, changes: Sequence[Change], only: Collection[str] | None = None, whole: Collection[str] = ()
) -> list[str]:
    """Copy `root`, or `only` those files and the `whole` folders, to `out`. Returns what could not be read."""
    require_free(out)
    out = Path(os.path.realpath(out))
    # An existing folder is filled, not replaced: it may be a mount point, or someone's working directory.
    fill = out.exists()
    staging = out / disk.TEMPORARY_SUFFIX if fill else out.with_name(f".{out.name}{disk.TEMPORARY_SUFFIX}")
    try:
        with disk.locked(disk.unlinked_path(staging.parent, staging.name)):
            tree = staging / "tree"
            try:
                disk.remove_tree(tree)  # Left by a run that was killed.
                copier = _Copier(root, out, tree, {change.path: change.after for change in changes})
                copier.copy(only, whole)
                require_free(out)
                _publish(tree, out, fill)
            finally:
                with contextlib.suppress(OSError):
                    disk.remove_tree(tree)  # While the lock's file still keeps other runs out.
                    disk.remove_tree(staging)
    except OSError as error:
        raise MigrationError(f"cannot write {out} ({describe(error)}); nothing was written") from error
    return copier.left_out


def _publish(tree: Path, out: Path, fill: bool) -> None:
    if not fill:
        os.rename(tree, out)
        return
    moved = []
    try:
        for name in os.listdir(tree):
            os.rename(tree / name, out / name)
            moved.append(name)
    except BaseException:
        for name in moved:
            os.rename(out / name, tree / name)
        raise


class _Copier:
    def __init__(self, root: Path, out: Path, tree: Path, contents: dict[str, bytes]) -> None:
        self.root, self.out, self.tree, self.contents = root, out, tree, contents
        self.left_out: list[str] = []

    def copy(self, only: Collection[str] | None, whole: Collection[str]) -> None:
        self.tree.mkdir()
        inside = {path for folder in whole if (self.root / folder).is_dir() for path in self._walk(f"{folder}/")}
        for path in self._walk("") if only is None else sorted({*only, *inside}):
            if only is not None and any((self.tree / folder).is_symlink() for folder in Path(path).parents):
                continue  # The copied link already leads to it.
            if path not in self.contents:
                self._copy_entry(path)
        with ThreadPoolExecutor(_WRITERS) as pool:
            list(pool.map(self._write, self.contents))
        for parent, folders, _ in os.walk(self.tree, topdown=False):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    # Its owner keeps the right to write, without which a folder cannot be moved.
                    folder.chmod((self.root / folder.relative_to(self.tree)).stat().st_mode & 0o7777 | 0o700)

    def _write(self, path: str) -> None:
        source, target = self.root / path, disk.unlinked_path(self.tree, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        disk.create(target, self.contents[path], like=source if source.exists() else None)

    def _walk(self, prefix: str) -> Iterator[str]:
        for name in sorted(os.listdir(self.root / prefix)):
            source = self.root / prefix / name
            if name == FOLDER or name.endswith(disk.TEMPORARY_SUFFIX) or source == self.out:
                continue
            yield prefix + name
            if not source.is_symlink() and source.is_dir() and os.access(source, os.R_OK | os.X_OK):
                yield from self._walk(f"{prefix}{name}/")

    def _copy_entry(self, path: str) -> None:
        source, target = self.root / path, self.tree / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            os.symlink(self._link_text(path), target)
        elif source.is_dir() and os.access(source, os.R_OK | os.X_OK):
            target.mkdir()
        elif source.is_file() and os.access(source, os.R_OK):
            shutil.copy2(source, target)
        else:
            self.left_out.append(path)

    def _link_text(self, path: str) -> str:
        """A link into the tree leads into the copy; a link out of it leads where it did."""
        text = os.readlink(self.root / path)
        old, new = (Path(os.path.normpath((base / path).parent / text)) for base in (self.root, self.out))
        inside = old.is_relative_to(self.root)
        wanted = self.out / old.relative_to(self.root) if inside else old
        if new == wanted:
            return text
        return os.path.relpath(wanted, (self.out / path).parent) if inside else str(wanted)
