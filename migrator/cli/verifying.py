"""The command `verify`, and the part of it that `apply --verify` shares."""

from __future__ import annotations

import shlex
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from migrator.cli.progress import progress_line
from migrator.errors import MigrationError

if TYPE_CHECKING:
    from migrator.write.change import Change

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_BOUND = click.FloatRange(min=0)
_OPTIONS = (
    click.option("--steps", metavar="N", type=click.IntRange(min=1), help="Stop both programs after N updates."),
    click.option("--python", metavar="PATH", help="A Python with TensorFlow 2.  [default: this one]"),
    click.option("--tf1-python", metavar="PATH", help="A Python with TensorFlow 1.15.  [default: compat.v1]"),
    click.option("--rtol", metavar="X", type=_BOUND, help="Relative tolerance.  [default: 1e-4 per 100 updates]"),
    click.option("--atol", metavar="X", type=_BOUND, help="Absolute tolerance.  [default: 1e-5 per 100 updates]"),
    click.option(
        "--timeout",
        metavar="SECONDS",
        type=click.FloatRange(min=0, min_open=True),
        help="Time allowed to each program.  [default: 600]",
    ),
    click.option(
        "--report", metavar="FILE.html", type=click.Path(dir_okay=False, path_type=Path), help="Write a page of curves."
    ),
)


def verify_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.argument("before", type=_FOLDER)
@click.argument("after", type=_FOLDER)
@click.argument("command", metavar="-- SCRIPT [ARG]...", nargs=-1, required=True)
@verify_options
def verify(before: Path, after: Path, command: tuple[str, ...], **options: Any) -> None:
    """Run SCRIPT in BEFORE and in AFTER, and compare the numbers.

    This RUNS YOUR CODE, with your rights, in temporary copies of the two folders. Both runs get the same
    randomness. What they print is compared, and every variable after each update.

    Exit status: 0 equal, 1 different, 2 could not tell.
    """
    sys.exit(run_verify(before, after, (), command, **options))


def run_verify(
    before: Path,
    after: Path,
    changes: Sequence[Change],
    command: Sequence[str],
    *,
    steps: int | None,
    python: str | None,
    tf1_python: str | None,
    rtol: float | None,
    atol: float | None,
    timeout: float | None,
    report: Path | None,
) -> int:
    """Print the verdict, and return its exit status."""
    from migrator.verify import run
    from migrator.verify.interpreter import Interpreter
    from migrator.verify.report import report as page
    from migrator.verify.tolerance import Tolerance

    if report and not report.parent.is_dir():
        raise MigrationError(f"cannot write {report}: its folder does not exist")
    click.echo(f"Running your code ({shlex.join(command)}), old and then new, in temporary copies.", err=True)
    goal = f" of {steps:,}" if steps else ""
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the copies are removed.
    try:
        with progress_line() as show, Interpreter(tf1_python or python, old=True) as old, Interpreter(python) as new:
            if tf1_python and not old.version.startswith("1."):
                raise MigrationError(f"--tf1-python needs TensorFlow 1.15, but {tf1_python} has {old.version}")
            verdict = run.verify(
                run.Side(before, old),
                run.Side(after, new, changes),
                command,
                tolerance=Tolerance(rtol, atol),
                steps=steps,
                timeout=timeout or 600,
                progress=lambda side, updates: show(f"{side} program: update {updates:,}{goal}"),
            )
    finally:
        signal.signal(signal.SIGTERM, usual)
    click.echo(str(verdict))
    if report:
        report.write_text(page(verdict, shlex.join(command)), encoding="utf-8", errors="replace")
        click.echo(f"The report is in {report}.")
    return verdict.status
