"""Finds requirements that would install a TensorFlow on which migrated code cannot run."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from migrator.findings import Code, Finding

_OLDEST = (2, 16)
_FILES = (
    "*requirements*.txt",
    "*requirements*.in",
    "constraints*.txt",
    "environment*.y*ml",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "Pipfile",
)
_FILE = re.compile("|".join(map(fnmatch.translate, _FILES)))
_BOUND = r"(===?|~=|<=?|>=?|!=|[=^~]|)\s*(\d+(?:\.\d+)*)[\w.*]*"
# The part in quotes after `=` is how Poetry and Pipenv write a version.
_REQUIREMENT = re.compile(
    r"(?<![\w./-])tensorflow(?P<flavour>[-_](?:gpu|cpu))?(?:\[[\w,-]*\])?(?![\w./-])"
    rf"""(?P<bounds>(?:["']?\s*=\s*(?:\{{\s*version\s*=\s*)?["']|\s*\(?(?=[<>=~!]))(?:,?\s*{_BOUND})*)?"""
)


def requirement_files(root: Path, entries: Iterable[str]) -> list[str]:
    """The files that may list requirements, in the folders from each entry point up to `root`."""
    folders = {folder for entry in entries for folder in PurePosixPath(entry).parents}
    return sorted({str(folder / name) for folder in folders for name in _listed_in(root / folder)})


def _listed_in(folder: Path) -> Iterator[str]:
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if name == "requirements":
                yield from (f"{name}/{file.name}" for file in (folder / name).glob("*.txt"))
            elif _FILE.match(name):
                yield name


def pins_in(path: str, text: str, only_installs: bool = False) -> Iterator[Finding]:
    """`only_installs` limits the search to `pip install` lines, as a notebook has them."""
    for number, line in enumerate(text.split("\n"), 1):
        if only_installs and not re.match(r"\s*[!%]?.*\b(pip3?|conda) install", line):
            continue
        for match in _REQUIREMENT.finditer(line.partition("#")[0]):
            bounds = re.findall(_BOUND, match["bounds"] or "")
            if (match["flavour"] or "").endswith("gpu"):
                cause = "the package tensorflow-gpu is discontinued"
            elif any(_shuts_out(operator, version) for operator, version in bounds):
                cause = "this pins a TensorFlow that is too old for migrated code"
            else:
                continue
            message = f"{cause}; require tensorflow>={_OLDEST[0]}.{_OLDEST[1]}"
            yield Finding(path, number, match.start() + 1, Code.PINNED.value, message)


def _shuts_out(operator: str, text: str) -> bool:
    """Whether the bound admits no release from `_OLDEST` on."""
    version = tuple(map(int, text.split(".")))
    if operator in (">", ">=", "!="):
        return False
    if operator == "<":
        return (*version, 0, 0)[:3] <= (*_OLDEST, 0)
    fixed = {"^": version[:1], "~=": version[:-1], "<=": (*version, 0)}.get(operator, version)[:2]
    return fixed < _OLDEST[: len(fixed)]
