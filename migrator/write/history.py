"""The originals of in-place runs, kept in `.tf2-migrate/`. The format is described in docs/usage.md.

A run's folder changes its name, in one step, as the run moves on:

    scratch -> unfinished -> 0001     apply
    0001 -> unfinished -> scratch     undo

Project files are touched only while `unfinished` exists, and it always means: put these originals back.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from migrator.errors import MigrationError
from migrator.write import disk
from migrator.write.change import Change

FOLDER = ".tf2-migrate"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Entry:
    """One file of a run, with the digests of its content. `before` is None for a file that the run created."""

    path: str
    before: str | None
    after: str


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class History:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = disk.unlinked_path(root, FOLDER)
        self.unfinished = self.folder / "unfinished"
        self._scratch = self.folder / "scratch"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs from writing in the tree."""
        with disk.locked(self.folder):
            try:
                yield
            finally:
                self._tidy()

    def runs(self) -> list[Path]:
        """The finished runs, oldest first."""
        found = self.folder.iterdir() if self.folder.is_dir() else ()
        return sorted((run for run in found if run.name.isdecimal()), key=lambda run: int(run.name))

    def begin(self, changes: Sequence[Change]) -> None:
        """Save the originals as the unfinished run."""
        disk.remove_tree(self._scratch)
        self._scratch.mkdir(parents=True)
        if disk.content(self.folder / ".gitignore") != b"*\n":
            (self.folder / ".gitignore").unlink(missing_ok=True)
            disk.create(self.folder / ".gitignore", b"*\n")
        entries = []
        for change in changes:
            if change.before is not None:
                copy = self.original(self._scratch, change.path)
                copy.parent.mkdir(parents=True, exist_ok=True)
                disk.create(copy, change.before, like=self.root / change.path)
            before = None if change.before is None else digest(change.before)
            entries.append(asdict(Entry(change.path, before, digest(change.after))))
        manifest = json.dumps({"version": FORMAT_VERSION, "files": entries}, indent=2) + "\n"
        disk.create(self._scratch / "manifest.json", manifest.encode())
        for folder, _, _ in os.walk(self._scratch):
            disk.sync_folder(Path(folder))
        self._move(self._scratch, self.unfinished)

    def finish(self) -> None:
        number = max((int(run.name) for run in self.runs()), default=0) + 1
        self._move(self.unfinished, self.folder / f"{number:04}")

    def reopen(self, run: Path) -> None:
        self._move(run, self.unfinished)

    def drop_unfinished(self) -> None:
        disk.remove_tree(self._scratch)
        self._move(self.unfinished, self._scratch)

    def _tidy(self) -> None:
        """Remove what is left of a run that never began, and the whole folder if it holds nothing else."""
        with contextlib.suppress(OSError):
            disk.remove_tree(self._scratch)
            if {entry.name for entry in self.folder.iterdir()} <= {".gitignore", disk.LOCK}:
                disk.remove_tree(self.folder)

    def entries(self, run: Path) -> list[Entry]:
        path = run / "manifest.json"
        try:
            manifest = json.loads(path.read_bytes())
            if manifest["version"] != FORMAT_VERSION:
                raise MigrationError(
                    f"{path} has format version {manifest['version']}, and this tf2-migrate reads version "
                    f"{FORMAT_VERSION}; use the release that wrote it"
                )
            entries = [Entry(**entry) for entry in manifest["files"]]
            for entry in entries:
                disk.unlinked_path(self.root, entry.path)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise MigrationError(f"{path} is damaged ({error}); the originals are in {run / 'originals'}") from error
        return entries

    @staticmethod
    def original(run: Path, path: str) -> Path:
        return run / "originals" / path

    def _move(self, source: Path, target: Path) -> None:
        os.rename(source, target)
        disk.sync_folder(self.folder)
