"""Migrates one program, runs both sides, and shrinks a program that shows a fault."""

from __future__ import annotations

import ast
import hashlib
import pickle
import re
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import migrator
from migrator.driver.pipeline import run_job
from migrator.passes.workspace import Options
from migrator.verify.compare import compare
from migrator.verify.interpreter import Interpreter, Job
from migrator.verify.recording import Recording
from migrator.verify.tolerance import DEFAULT_ATOL, DEFAULT_RTOL, Tolerance
from tests.generated.files import nudged
from tests.generated.programs import Program

PASSING = ("equal", "refused", "warned", "unstable")
SLOW_IMPORTS = ("tensorflow.contrib", "tensorflow_estimator")
_TIGHT = Tolerance(DEFAULT_RTOL / 4, DEFAULT_ATOL / 4)
_LOOSE = Tolerance(DEFAULT_RTOL * 100, DEFAULT_ATOL * 100)


@dataclass(frozen=True)
class Outcome:
    """docs/testing.md says what each kind means."""

    kind: Literal["equal", "refused", "warned", "unstable", "wrong", "broken", "invalid"]
    detail: str = ""

    @property
    def symptom(self) -> str:
        """What stays the same while a program shrinks."""
        if self.kind in ("wrong", "unstable") and "did not finish" not in self.detail:
            return f"{self.kind} numbers"
        line = self.detail.split("did not finish: ")[-1].split("\n")[0]
        return f"{self.kind} " + re.sub(r"^\S+:\d+:\d+: |`.*?`|'.*?'|(?<![M\d])\d+", "", line)[:70]


def write(files: dict[str, str], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        (folder / path).write_text(text)
    return folder


def migrate(path: Path, general_form: bool) -> migrator.Result:
    return run_job(path, None, (), Options(forces_general_form=general_form))


@dataclass
class Trial:
    old: Interpreter
    new: Interpreter
    cache: Path | None = None
    general_form: bool = False

    def __call__(self, program: Program, eager: bool = False) -> Outcome:
        with tempfile.TemporaryDirectory() as name:
            result = migrate(write(program.files, Path(name).resolve()), self.general_form)
        if not result.ok:
            errors = [finding for finding in result.findings if finding.severity == "error"]
            faults = [finding for finding in errors if finding.code.startswith("TM9")]
            return Outcome("broken" if faults else "refused", "\n".join(map(str, faults or errors)))
        before = self.run(self.old, program.files)
        if before.how != "finished":
            return Outcome("invalid", before.error or "")
        changed = {change.path: change.after.decode() for change in result.changes}
        after = self.run(self.new, program.files | changed, eager)
        verdict = compare(before, after, Tolerance())
        if verdict.answer == "equal" and not after.used_session:
            return Outcome("equal")
        if not after.used_session and self.hangs_on_rounding(program, before, after):
            return Outcome("unstable", str(verdict))
        oddities = [str(finding) for finding in result.findings if finding.code.startswith("TM41")]
        if oddities and after.how == "finished" and not after.used_session:
            return Outcome("warned", "\n".join([*oddities, str(verdict)]))
        return Outcome("invalid" if "nothing was compared" in verdict.reason else "wrong", str(verdict))

    def hangs_on_rounding(self, program: Program, before: Recording, after: Recording) -> bool:
        """Whether the difference is small, and TF1 parts from itself once its data moves in the last place."""
        if compare(before, after, _LOOSE).answer != "equal":
            return False
        runs = (self.run(self.old, files) for files in nudged(program.files))
        return any(one.how == "finished" and compare(before, one, _TIGHT).answer == "different" for one in runs)

    def run(self, python: Interpreter, files: dict[str, str], eager: bool = False) -> Recording:
        """Runs are repeatable, so `cache` may answer for code that it has seen, support module included."""
        kept = self.cache and self.cache / _key(python, files, eager)
        if kept and kept.exists():
            return pickle.loads(kept.read_bytes())
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name).resolve()
            job = Job(write(files, scratch / "tree"), ["main.py"], scratch / "output", timeout=120, eager=eager)
            recording = python.run(job)
        if kept and recording.how == "finished":
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(pickle.dumps(recording))
        return recording

    def shrink(self, program: Program, outcome: Outcome, eager: bool, seconds: float) -> Program:
        """Delete statements, last first, while the symptom stays. That takes far fewer runs than Hypothesis would."""
        deadline, before = time.monotonic() + seconds, None
        while program != before:
            before = program
            for path in sorted(program.files, key=lambda path: path != "main.py"):
                for line in range(program.files[path].count("\n"), 0, -1):
                    if time.monotonic() < deadline and (text := _without_statement(program.files[path], line)):
                        smaller = replace(program, files={**program.files, path: text})
                        if self(smaller, eager).symptom == outcome.symptom and self._prints(smaller):
                            program = smaller
        return program

    def _prints(self, program: Program) -> bool:
        recording = self.run(self.old, program.files)
        return recording.how == "finished" and "." in recording.printed


def _key(python: Interpreter, files: dict[str, str], eager: bool) -> str:
    code = [(path, ast.dump(ast.parse(text))) for path, text in sorted(files.items())]
    return hashlib.sha256(repr((python.version, python.old, eager, code)).encode()).hexdigest()


def _without_statement(text: str, line: int) -> str | None:
    """`text` without the statement that starts on `line`, unless that plainly breaks it."""
    node = next((at for at in ast.walk(ast.parse(text)) if isinstance(at, ast.stmt) and at.lineno == line), None)
    if not node or isinstance(node, ast.Return | ast.Import | ast.ImportFrom):
        return None
    lines = text.splitlines(keepends=True)
    rest = "".join(lines[: line - 1] + lines[node.end_lineno :])
    name = re.escape(ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else getattr(node, "name", ""))
    if name and re.search(rf"\b{name}\b", rest) and not re.search(rf"\b{name} = ", rest):
        return None
    try:
        ast.parse(rest)
    except SyntaxError:
        return None
    return rest
