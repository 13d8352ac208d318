"""The folders under fixtures/. `python -m tests.verify.fixture TF1_PYTHON [NAME...]` records their numbers."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from migrator.verify.interpreter import Interpreter, Job
from migrator.verify.recording import Recording, Value, Variable
from migrator.verify.tolerance import Tolerance
from migrator.verify.workspace import make_copy
from migrator.write.change import Change

FOLDER = Path(__file__).resolve().parents[2] / "fixtures"
RTOL, ATOL = 1e-5, 1e-6


@dataclass(frozen=True)
class Fixture:
    """All fields but `folder` come from the optional fixture.json. They are described in docs/verify.md."""

    folder: Path
    commands: list[list[str]] = field(default_factory=lambda: [["main.py"]])
    refused: str | None = None
    rtol: float = RTOL
    atol: float = ATOL
    draws_by_shape: bool = False
    eager: bool = True
    live: bool = True
    why: str = ""

    def __post_init__(self) -> None:
        skips_a_run = not self.eager or not self.live
        if ((self.rtol, self.atol) != (RTOL, ATOL) or self.draws_by_shape or skips_a_run) and not self.why:
            raise ValueError(f'{self.folder}/fixture.json weakens the comparison, and must say "why"')

    @property
    def source(self) -> Path:
        return self.folder / "tf1"

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(self.rtol, self.atol)

    def run(
        self, interpreter: Interpreter, scratch: Path, changes: Sequence[Change] = (), eager: bool = False
    ) -> list[Recording]:
        """Run the commands one after another, in one working copy."""
        copy = make_copy(self.source, scratch / "tree", changes)
        job = Job(copy, [], scratch, [FOLDER], timeout=120, eager=eager, draws_by_shape=self.draws_by_shape)
        return [
            interpreter.run(replace(job, command=command, output=scratch / f"output-{number}"))
            for number, command in enumerate(self.commands)
        ]

    def record(self, tf1: Interpreter) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            runs = self.run(tf1, Path(scratch).resolve())
        lines = []
        for run in runs:
            if run.how != "finished":
                raise SystemExit(f"{self.folder.name}: {run.error}\n{run.log}")
            lines.append({"tensorflow": run.version, "printed": run.printed})
            lines += [
                {
                    "name": variable.name,
                    "shape": variable.shape,
                    "dtype": variable.dtype,
                    "trainable": variable.trainable,
                    "changes": len(variable.history) - 1,
                    # `str` gives the shortest digits that read back as the same float32.
                    "final": [float(str(x)) if x.dtype.kind == "f" else x.item() for x in variable.final],
                }
                for variable in run.variables
            ]
        (self.folder / "numbers.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

    def recorded(self) -> list[tuple[Recording, list[Variable]]]:
        """For each command, how TensorFlow 1.15 ended, and the variables that it changed on the way."""
        runs: list[tuple[Recording, list[Variable]]] = []
        for line in map(json.loads, (self.folder / "numbers.jsonl").read_text().splitlines()):
            if "printed" in line:
                runs.append((Recording(line["tensorflow"], line["printed"]), []))
                continue
            final = np.array(line["final"], line["dtype"])
            variable = Variable(line["name"], tuple(line["shape"]), line["dtype"], line["trainable"], [Value(0, final)])
            runs[-1][0].variables.append(variable)
            if line["changes"]:
                runs[-1][1].append(variable)
        return runs


def ending(run: Recording) -> Recording:
    """`run` with only the final value of each variable, as the records hold it."""
    ended = [variable for variable in run.variables if variable.final is not None]
    return replace(run, variables=[replace(variable, history=[Value(0, variable.final)]) for variable in ended])


def load(folder: Path) -> Fixture:
    settings = folder / "fixture.json"
    return Fixture(folder, **(json.loads(settings.read_text()) if settings.exists() else {}))


def fixtures() -> list[Fixture]:
    return [load(source.parent) for source in sorted(FOLDER.glob("*/tf1"))]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    with Interpreter(sys.argv[1], old=True) as python:
        if not python.version.startswith("1.15"):
            raise SystemExit(f"{sys.argv[1]} has TensorFlow {python.version}, not 1.15")
        for fixture in [load(FOLDER / Path(name).name) for name in sys.argv[2:]] or fixtures():
            if not fixture.refused:
                fixture.record(python)
                print("recorded", fixture.folder.name)
