"""Turns an exception of the tool itself into a finding at the user's line that it was working on."""

from __future__ import annotations

import ast
import os
import traceback
from collections.abc import Iterator, Mapping

from migrator.analyse.sources import File, Sources
from migrator.findings import Code, Finding
from migrator.read.lines import earlier_line

DIED = ChildProcessError("its process died")

_WAYS_TO_SYNTAX = ("node", "site", "statement")


def is_debugging() -> bool:
    return bool(os.environ.get("TF2_MIGRATE_DEBUG"))


def crash(path: str, error: Exception, texts: Mapping[str, str]) -> Finding:
    """`path` is named if the error tells no place in `texts`."""
    if is_debugging():
        raise error
    place = place_of(error, texts)
    subject = "this line" if place else "this file or one tied to it"
    advice = "Please report this" + ("; rewriting the line more plainly may get round it" if place else "")
    message = f"tf2-migrate failed on {subject} ({type(error).__name__}: {error}); the program is unchanged. {advice}"
    return Finding(*place or (path, 1, 1), Code.INTERNAL.value, message)


def place_of(error: Exception, texts: Mapping[str, str]) -> tuple[str, int, int] | None:
    """The path, line and column of the syntax that the innermost frame of the traceback holds."""
    values = [value for frame, _ in traceback.walk_tb(error.__traceback__) for value in [*frame.f_locals.values()]]
    files = [file for file in dict.fromkeys(_files_among(values)) if file.path in texts and "tree" in vars(file)]
    for value in reversed(values):
        for node in (value, *(_part(value, way) for way in _WAYS_TO_SYNTAX)):
            if isinstance(node, ast.stmt | ast.expr) and hasattr(node, "lineno"):
                for file in (file for file in files if node in file.parents):  # Its text may have been reworded.
                    return file.path, earlier_line(texts[file.path], file.text, node.lineno), node.col_offset + 1
    return None


def _files_among(values: list[object]) -> Iterator[File]:
    for value in values:
        for held in (value, _part(value, "file")):
            if isinstance(held, File):
                yield held
            elif isinstance(held, Sources):
                yield from held.files.values()


def _part(value: object, name: str) -> object:
    """A property may fail in the state that the crash left."""
    try:
        return getattr(value, name, None)
    except Exception:
        return None
