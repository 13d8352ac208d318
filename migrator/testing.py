"""Checks for a pass of your own, for use in any test runner. Each raises AssertionError."""

from __future__ import annotations

import difflib
import os
import tempfile
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from migrator.driver.default_passes import default_passes
from migrator.driver.pass_runner import run_passes
from migrator.driver.pipeline import migrate
from migrator.passes.base import Pass
from migrator.passes.workspace import Options
from migrator.read.syntax import syntax_finding

__all__ = ["assert_rewrites", "assert_same_numbers"]

# The text of main.py, or the texts of several files by path. Each is dedented.
Files = str | Mapping[str, str]


def assert_rewrites(each: Pass, before: Files, after: Files, *, findings: Sequence[str] = ()) -> None:
    """The pass, run alone, turns `before` into `after`. A file that `after` leaves out must stay as it is.

    `findings` holds a piece of each finding that is expected, in the order of their places.
    """
    sources = _texts(before)
    conversion = run_passes(sources, [each], Options())
    found = [str(finding) for finding in sorted(set(conversion.findings))]
    if len(found) != len(findings) or any(part not in line for part, line in zip(findings, found, strict=True)):
        raise AssertionError("\n".join([f"expected the findings {list(findings)}, but got {len(found)}:", *found]))
    actual = sources | conversion.changed
    for path, expected in (sources | _texts(after)).items():
        if actual.get(path) != expected:
            wanted, got = (text.splitlines(keepends=True) for text in (expected, actual.get(path, "")))
            raise AssertionError("".join(difflib.unified_diff(wanted, got, f"expected/{path}", f"actual/{path}")))


def assert_same_numbers(
    each: Pass,
    before: Files | os.PathLike[str],
    *,
    command: Sequence[str] = ("main.py",),
    old_python: str | os.PathLike[str] | None = None,
) -> None:
    """The pass and then the built-in ones migrate `before`, and the result computes what it did. This runs both.

    `before` may also be a folder. `old_python` is a Python with TensorFlow 1; by default, `compat.v1` stands in.
    """
    from migrator.verify.interpreter import Interpreter
    from migrator.verify.run import Side, verify

    with tempfile.TemporaryDirectory(prefix="tf2-migrate-test-") as scratch:
        tree = Path(before if isinstance(before, os.PathLike) else scratch)
        for path, text in ({} if isinstance(before, os.PathLike) else _texts(before)).items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_text(text, encoding="utf-8")
        result = migrate(tree, passes=[each, *default_passes()])
        if not result.ok or not result.changes:
            raise AssertionError("\n".join(["the program was not migrated", *map(str, result.findings)]))
        with Interpreter(old_python, old=True) as old, Interpreter() as new:
            verdict = verify(Side(result.root, old), Side(result.root, new, result.changes), command)
    if verdict.answer != "equal":
        raise AssertionError(str(verdict))


def _texts(files: Files) -> dict[str, str]:
    given = {"main.py": files} if isinstance(files, str) else files
    texts = {path: textwrap.dedent(text).removeprefix("\n") for path, text in given.items()}
    for path, text in texts.items():
        if fault := syntax_finding(path, text):
            raise AssertionError(str(fault))
        if os.path.isabs(path) or ".." in Path(path).parts:
            raise ValueError(f"{path} must be a path inside the project")
    return texts
