"""Changes a tree in place, and takes that back.

Every new content is first written beside its target, so a full disk shows before any file is replaced. After a kill,
the history holds an unfinished run, which the next command rolls back.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from migrator.errors import MigrationError, describe
from migrator.write import disk
from migrator.write.change import Change
from migrator.write.history import FOLDER, Entry, History, digest


def apply(root: Path, changes: Sequence[Change], relied_on: Mapping[str, bytes]) -> None:
    """Make all of `changes` or none. `relied_on` holds the other files that they were derived from."""
    if not changes:
        return
    history = History(root)
    _require_writable(root, FOLDER)
    with history.locked():
        if history.unfinished.exists():
            _roll_back(history)
        for path, data in relied_on.items():
            _require_unedited(root, path, data)
        for change in changes:
            _require_unedited(root, change.path, change.before)
            _require_writable(root, change.path)
        try:
            history.begin(changes)
            _replace(root, changes)
            history.finish()
        except BaseException as error:
            if history.unfinished.exists():
                _roll_back(history, spare_edited=True)
            if isinstance(error, OSError):
                raise MigrationError(f"cannot write ({describe(error)}); nothing was changed") from error
            raise


def undo(root: Path) -> list[str]:
    """Take back the latest run, be it finished or not. Returns its files."""
    history = History(root)
    with history.locked():
        if not history.unfinished.exists():
            if not (runs := history.runs()):
                raise MigrationError(f"nothing to undo: {root} has no run in {FOLDER}/")
            for entry in _to_restore(history, runs[-1]):
                _require_writable(root, entry.path)
            history.reopen(runs[-1])
        return _roll_back(history)


def recover(root: Path) -> bool:
    """Roll back a run that was killed. Returns whether there was one."""
    if not (root / FOLDER / "unfinished").exists():
        return False
    history = History(root)
    with history.locked():
        return history.unfinished.exists() and bool(_roll_back(history))


def _replace(root: Path, changes: Sequence[Change]) -> None:
    for change in changes:
        target = root / change.path
        _stage(target, change.after, like=None if change.before is None else target)
    for change in changes:
        _require_unedited(root, change.path, change.before)
        os.replace(_staged(root / change.path), root / change.path)
    for folder in {(root / change.path).parent for change in changes}:
        disk.sync_folder(folder)


def _roll_back(history: History, spare_edited: bool = False) -> list[str]:
    """Put the unfinished run's originals back. It can be interrupted and repeated at any point."""
    root, run = history.root, history.unfinished
    entries = history.entries(run)
    try:
        for entry in entries:
            _staged(root / entry.path).unlink(missing_ok=True)
        for entry in _to_restore(history, run, spare_edited):
            target, original = root / entry.path, history.original(run, entry.path)
            if entry.before is None:
                target.unlink()
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                _stage(target, original.read_bytes(), like=target if target.exists() else original)
                os.replace(_staged(target), target)
            disk.sync_folder(target.parent)
        history.drop_unfinished()
    except OSError as error:
        raise MigrationError(
            f"cannot restore the originals ({describe(error)}); they are safe in {run}, "
            "and the next command puts them back"
        ) from error
    return [entry.path for entry in entries]


def _to_restore(history: History, run: Path, spare_edited: bool = False) -> list[Entry]:
    """The run's files that differ from their originals. Raises if restoring would lose anything."""
    pending, edited = [], []
    for entry in history.entries(run):
        now = _digest_of(history.root / entry.path)
        if now == entry.before:
            continue
        if now not in (entry.after, None):
            edited.append(entry.path)
        elif entry.before is not None and _digest_of(history.original(run, entry.path)) != entry.before:
            raise MigrationError(f"the saved original {history.original(run, entry.path)} is damaged or missing")
        else:
            pending.append(entry)
    if edited and not spare_edited:
        cause = "an interrupted run must be rolled back" if run == history.unfinished else "cannot undo"
        raise MigrationError(
            f"{cause}: that would discard later edits to {', '.join(edited)}. Move each such file away and try again, "
            f"or take what you need from {run / 'originals'}"
        )
    return pending


def _digest_of(path: Path) -> str | None:
    data = disk.content(path)
    return None if data is None else digest(data)


def _staged(target: Path) -> Path:
    # Named by digest, since the target's own name may leave no room for a suffix.
    return target.with_name(f".{digest(os.fsencode(target.name))[:16]}{disk.TEMPORARY_SUFFIX}")


def _stage(target: Path, data: bytes, like: Path | None) -> None:
    _staged(target).unlink(missing_ok=True)
    disk.create(_staged(target), data, like)


def _require_unedited(root: Path, path: str, expected: bytes | None) -> None:
    if disk.content(root / path) != expected:
        raise MigrationError(f"{path} changed after it was read; nothing was changed, so run the command again")


def _require_writable(root: Path, path: str) -> None:
    target = disk.unlinked_path(root, path)
    for place in (target, target.parent):
        if place.exists() and not os.access(place, os.W_OK):
            raise MigrationError(f"{place} is read-only; nothing was changed. Make it writable, or use --out")
