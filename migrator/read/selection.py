"""Turns the paths that a user names into one project folder and the places in it that were meant."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from migrator.errors import MigrationError
from migrator.read.discover import SUFFIXES

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def locate(paths: Paths) -> tuple[Path, tuple[str, ...]]:
    """The nearest folder that holds all of `paths`, and each of them relative to it; none if it is one of them."""
    places = {_checked(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)}
    try:
        root = Path(os.path.commonpath([place if os.path.isdir(place) else place.parent for place in places]))
    except ValueError as error:
        raise MigrationError("name at least one path, and all on the same drive") from error
    return root, () if root in places else tuple(sorted(place.relative_to(root).as_posix() for place in places))


def _checked(path: str | os.PathLike[str]) -> Path:
    real = Path(os.path.realpath(path))
    if os.path.isdir(real):
        if not os.access(real, os.R_OK | os.X_OK):
            raise MigrationError(f"cannot read the folder {path}: permission denied")
    elif not os.path.exists(real):
        raise MigrationError(f"{path} does not exist")
    elif real.suffix.lower() not in SUFFIXES or real.name.startswith("."):
        raise MigrationError(f"{path} is neither a folder nor a Python module (NAME.py) or notebook (NAME.ipynb)")
    return real
