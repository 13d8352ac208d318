"""Decides which support modules a conversion writes, and whose code each has to serve."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from migrator.findings import Code, Finding
from migrator.passes.conversion import Conversion
from migrator.read.project import Project
from migrator.write.mentions import imported_from


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path


def users_by_folder(project: Project, conversion: Conversion, folders: Collection[str]) -> dict[str, list[str]]:
    """The texts of the files under each folder, and of those that are in one program with them."""
    paths: dict[str, set[str]] = {folder: set() for folder in folders}
    for files in [*(program.files for program in conversion.programs), *([path] for path in project.sources)]:
        for folder in paths.keys() & {folder for path in files for folder in _folders_above(path)}:
            paths[folder].update(path for path in files if path in project.sources)
    return {
        folder: [conversion.changed.get(path, project.sources[path].text) for path in found]
        for folder, found in paths.items()
    }


def second_modules(
    project: Project, conversion: Conversion, module: str, earlier: Collection[str]
) -> Iterator[Finding]:
    """A finding for each file that would bring `module` into a program that has another of the `earlier` ones.

    Each support module has its own variables, scopes, seed and flags, so the two halves would not see each other's.
    """
    others = sorted({PurePosixPath(path).stem for path in earlier} - {module})
    for program in conversion.programs if others else ():
        texts = {path: project.sources[path].text for path in program.files if path in project.sources}
        found = ((path, name) for name in others for path in texts if imported_from(name, texts[path]) is not None)
        if clash := next(found, None):
            user, other = clash
            for path in texts:
                if imported_from(module, conversion.changed.get(path, "")) is not None:
                    message = (
                        f"cannot change this file: it needs {module}.py, but runs with {user}, which imports "
                        f"{other}.py, and the two would not share variables; if you have edited {other}.py, "
                        "take your edits out, run again, and make them anew"
                    )
                    yield Finding(path, 1, 1, Code.UNREADABLE.value, message)
