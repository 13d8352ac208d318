"""The commands `apply`, `diff` and `undo`."""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from migrator.cli.summary import count, summary
from migrator.cli.verifying import run_verify, verify_options

if TYPE_CHECKING:
    from migrator.result import Result

path_argument = click.argument("path", type=click.Path(path_type=Path, readable=False))
exclude_option = click.option(
    "--exclude", metavar="GLOB", multiple=True, help="Leave matching files and folders alone. May be repeated."
)
jobs_option = click.option(
    "-j", "--jobs", metavar="N", type=click.IntRange(min=1), help="Processes to use.  [default: one for each core]"
)


@click.command()
@path_argument
@click.option("--out", metavar="DIR", type=click.Path(path_type=Path), help="Write the whole tree to this new folder.")
@exclude_option
@jobs_option
@click.option("--verify", is_flag=True, help="Run SCRIPT before and after, and write only if the numbers are equal.")
@click.argument("command", metavar="[--verify -- SCRIPT [ARG]...]", nargs=-1)
@verify_options
def apply(
    path: Path,
    out: Path | None,
    exclude: tuple[str, ...],
    jobs: int | None,
    verify: bool,
    command: tuple[str, ...],
    **options: Any,
) -> None:
    """Migrate PATH, a folder or one script.

    Files change in place unless --out is given. The originals are kept in .tf2-migrate/ for `undo`.

    --verify RUNS YOUR CODE, as the `verify` command does; the options after it below belong to it.
    """
    from migrator.write.copy import require_free

    if verify and not command:
        raise click.UsageError("--verify needs a script to run: apply PATH --verify -- SCRIPT [ARG]...")
    if command and not verify:
        raise click.UsageError(
            f"got an extra argument ({command[0]}); apply takes one PATH, and a script only with --verify"
        )
    if not verify and (given := [name for name, value in options.items() if value is not None]):
        raise click.UsageError(f"--{given[0].replace('_', '-')} needs --verify")
    if out:
        require_free(out)
    result = load(path, exclude, jobs)
    for finding in result.findings:
        click.echo(str(finding))
    if verify and (status := _verify(result, command, options)):
        click.echo(summary(result, done=False))
        click.echo("Nothing was written.")
        sys.exit(status)
    for left_out in result.write(out):
        click.echo(f"{left_out} is not a readable file or folder, and was not copied", err=True)
    click.echo(summary(result))
    files = count(len(result.changes), "file")
    if out:
        click.echo(f"Wrote the tree to {out}, with {files} changed or added.")
    elif result.changes:
        click.echo(f"Changed or added {files}. To go back: tf2-migrate undo {shlex.quote(str(path))}")
    sys.exit(0 if result.ok else 1)


@click.command()
@path_argument
@exclude_option
@jobs_option
def diff(path: Path, exclude: tuple[str, ...], jobs: int | None) -> None:
    """Print what `apply` would change, as a patch.

    `git apply` takes the patch in PATH. Findings go to standard error.
    """
    result = load(path, exclude, jobs)
    click.echo(result.patch(), nl=False)
    for finding in result.findings:
        click.echo(str(finding), err=True)
    click.echo(summary(result, done=False), err=True)
    sys.exit(0 if result.ok else 1)


@click.command()
@path_argument
def undo(path: Path) -> None:
    """Take back the latest in-place `apply` on PATH.

    If a file was edited since, nothing is restored.
    """
    from migrator.read.selection import locate
    from migrator.write import in_place

    click.echo(f"Restored {count(len(in_place.undo(locate(path)[0])), 'file')}.")


def _verify(result: Result, command: tuple[str, ...], options: dict[str, Any]) -> int:
    spellings = {os.path.realpath(base / command[0]) for base in (result.root, Path.cwd())}
    for program in result.programs:
        if program.status == "refused" and os.path.realpath(result.root / program.entry) in spellings:
            click.echo(f"{program.entry} was refused, so there is nothing to verify.")
            return 1
    return run_verify(result.root, result.root, result.changes, command, **options)


def load(path: Path, exclude: tuple[str, ...], jobs: int | None) -> Result:
    """Migrate in memory, after rolling back a run that was killed."""
    from migrator.pipeline import locate, migrate
    from migrator.write import in_place

    if in_place.recover(locate(path)[0]):
        click.echo("An earlier run was interrupted. Its changes were taken back.", err=True)
    return migrate(path, exclude=exclude, workers=jobs)
