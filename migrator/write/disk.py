"""The few file operations that safe writing is made of."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from migrator.errors import MigrationError

TEMPORARY_SUFFIX = ".tf2-migrate-tmp"
LOCK = "lock"


def create(path: Path, data: bytes, like: Path | None = None) -> None:
    """Write a new file through to the disk, with the mode and owner of `like`. Never follows a link."""
    model = like.stat() if like else None
    mode = 0o600 if model else 0o666  # Private content is never readable on the way.
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if model:
        if hasattr(os, "chown"):
            with contextlib.suppress(OSError):  # Only root may give a file away.
                os.chown(path, model.st_uid, model.st_gid)
        os.chmod(path, stat.S_IMODE(model.st_mode))


def content(path: Path) -> bytes | None:
    """The file's bytes, or None if there is no such file."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def sync_folder(folder: Path) -> None:
    """Make the folder's entries survive a power cut, where the system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def unlinked_path(root: Path, path: str) -> Path:
    """`root / path`, which must lie in `root` and pass through no link."""
    target = root / path
    if Path(os.path.realpath(target)) != target or not target.is_relative_to(root):
        raise MigrationError(f"{path} leads through a symbolic link or out of {root}; nothing is written there")
    return target


def remove_tree(folder: Path) -> None:
    """Delete a folder of our own, read-only parts too."""
    if not folder.exists():
        return
    for parent, folders, files in os.walk(folder):
        for name in folders + (files if sys.platform == "win32" else []):
            if not os.path.islink(child := os.path.join(parent, name)):
                os.chmod(child, stat.S_IRWXU)
    shutil.rmtree(folder)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder of our own, which is made if need be. A killed process loses its lock."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise MigrationError(f"another tf2-migrate is writing in {folder}; try again when it has finished") from None
    with lock:
        yield
