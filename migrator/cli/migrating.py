"""The commands `apply`, `diff` and `undo`."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from migrator.cli.summary import count, summary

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
def apply(path: Path, out: Path | None, exclude: tuple[str, ...], jobs: int | None) -> None:
    """Migrate PATH, a folder or one script.

    Files change in place unless --out is given. The originals are kept in .tf2-migrate/ for `undo`.
    """
    from migrator.write.copy import require_free

    if out:
        require_free(out)
    result = load(path, exclude, jobs)
    for finding in result.findings:
        click.echo(str(finding))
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
    from migrator.pipeline import locate
    from migrator.write import in_place

    click.echo(f"Restored {count(len(in_place.undo(locate(path)[0])), 'file')}.")


def load(path: Path, exclude: tuple[str, ...], jobs: int | None) -> Result:
    """Migrate in memory, after rolling back a run that was killed."""
    from migrator.pipeline import locate, migrate
    from migrator.write import in_place

    if in_place.recover(locate(path)[0]):
        click.echo("An earlier run was interrupted. Its changes were taken back.", err=True)
    return migrate(path, exclude=exclude, workers=jobs)
