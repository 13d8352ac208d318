"""Runs both sides, each in a working copy, and compares them."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from migrator.errors import MigrationError
from migrator.verify import workspace
from migrator.verify.compare import Verdict, cannot_start, compare
from migrator.verify.interpreter import Interpreter, Job
from migrator.verify.recording import Recording
from migrator.verify.tolerance import Tolerance
from migrator.write.change import Change


@dataclass(frozen=True)
class Side:
    """A tree, as it would be with `changes`, and the interpreter that runs it."""

    tree: Path
    interpreter: Interpreter
    changes: Sequence[Change] = ()


def verify(
    before: Side,
    after: Side,
    command: Sequence[str],
    *,
    tolerance: Tolerance | None = None,
    steps: int | None = None,
    timeout: float = 600,
    progress: Callable[[str, int], None] = lambda side, updates: None,
) -> Verdict:
    """`command` is a script, relative to both trees, and its arguments."""
    trees = [Path(os.path.realpath(side.tree)) for side in (before, after)]
    script = _script(command[0], trees)
    if after.interpreter.version.startswith("1."):
        raise MigrationError(f"{after.interpreter.python} has TensorFlow 1; the new side needs 2 (see --python)")
    with tempfile.TemporaryDirectory(prefix="tf2-migrate-verify-", ignore_cleanup_errors=True) as name:
        scratch = Path(os.path.realpath(name))

        def fingerprints() -> set[tuple[str, tuple[int, int]]]:
            return {item for tree in set(trees) for item in workspace.fingerprint(tree, scratch).items()}

        def run(label: str, side: Side, tree: Path, counts_leftovers: bool = False) -> Recording:
            place = scratch / (f"{label}-again" if counts_leftovers else label)
            copy = workspace.make_copy(tree, place, side.changes)
            arguments = [_into_copy(argument, trees, copy) for argument in command[1:]]
            job = Job(copy, [script, *arguments], Path(f"{place}-output"), trees, steps, timeout)
            job = replace(job, counts_leftovers=counts_leftovers)
            return side.interpreter.run(job, lambda updates: progress(label, updates))

        untouched = fingerprints()
        old = run("old", before, trees[0])
        if not (verdict := cannot_start(old)):
            new, tolerance = run("new", after, trees[1]), tolerance or Tolerance()
            verdict = compare(old, new, tolerance)
            if verdict.answer == "different" and old.had_leftovers:  # The port may start earlier models again too.
                second = compare(run("old", before, trees[0], counts_leftovers=True), new, tolerance)
                verdict = second if second.answer == "equal" else verdict
        if touched := sorted({path for path, _ in untouched ^ fingerprints()}):
            verdict.notes.append(f"these files changed while the script ran: {', '.join(touched[:5])}")
        return verdict


def _script(given: str, trees: list[Path]) -> str:
    """The script's path within the trees. It may also be given as a path that leads into one of them."""
    real = Path(os.path.realpath(given))
    spellings = [os.path.normpath(given), *(str(real.relative_to(tree)) for tree in trees if real.is_relative_to(tree))]
    for script in spellings:
        is_inside = not os.path.isabs(script) and Path(script).parts[:1] != ("..",)
        if is_inside and all((tree / script).is_file() for tree in trees):
            return script
    raise MigrationError(f"the script {given} must be a file in {' and in '.join(dict.fromkeys(map(str, trees)))}")


def _into_copy(argument: str, trees: list[Path], copy: Path) -> str:
    """An absolute path into either tree, alone or after `--option=`, is made to lead into the working copy."""
    option, equals, value = argument.partition("=") if argument.startswith("-") else ("", "", argument)
    if os.path.isabs(value):
        real = Path(os.path.realpath(value))
        for tree in sorted(trees, key=lambda tree: -len(tree.parts)):
            if real.is_relative_to(tree):
                return f"{option}{equals}{copy / real.relative_to(tree)}{'/' * value.endswith('/')}"
    return argument
