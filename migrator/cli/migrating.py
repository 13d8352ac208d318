"""The commands `apply` and `undo`."""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from migrator.cli.job import PATH, Job, job_options, paths_argument
from migrator.cli.verifying import run_verify, verify_options
from migrator.report.summary import count, summary

if TYPE_CHECKING:
    from migrator.driver.result import Result

_SCRIPT = "migrator.script"


class _WithScript(click.Command):
    """With --verify, what follows `--` is the script's command line, and no PATH."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        if "--verify" in args[:end]:
            args, ctx.meta[_SCRIPT] = args[:end], tuple(args[end + 1 :])
        elif end and args[end + 1 :]:  # Or a forgotten --verify would write what was never compared.
            raise click.UsageError(f"a script after -- ({args[end + 1]}) needs --verify", ctx)
        return super().parse_args(ctx, args)


@click.command(cls=_WithScript)
@click.argument("paths", metavar="PATH... [--verify -- SCRIPT [ARG]...]", nargs=-1, required=True, type=PATH)
@click.option("--out", metavar="DIR", type=click.Path(path_type=Path), help="Write the whole tree to this new folder.")
@job_options
@click.option("--verify", is_flag=True, help="Run SCRIPT before and after, and write only if the numbers are equal.")
@verify_options
def apply(paths: tuple[Path, ...], out: Path | None, job: Job, verify: bool, **options: Any) -> None:
    """Migrate each PATH: a folder, a script or a notebook.

    Files change in place unless --out is given. The originals are kept in .tf2-migrate/ for `undo`.

    --verify RUNS YOUR CODE, as the `verify` command does; the options after it below belong to it.
    """
    from migrator.report import text
    from migrator.write.copy import require_free

    command = click.get_current_context().meta.get(_SCRIPT, ())
    if verify and not command:
        raise click.UsageError("--verify needs a script to run: apply PATH --verify -- SCRIPT [ARG]...")
    if not verify and (given := [name for name, value in options.items() if value is not None]):
        raise click.UsageError(f"--{given[0].replace('_', '-')} needs --verify")
    if out:
        require_free(out)
    result = job.run(paths)
    click.echo(text.findings(result), nl=False)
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
        place = paths[0] if len(paths) == 1 else result.root
        click.echo(f"Changed or added {files}. To go back: tf2-migrate undo {shlex.quote(str(place))}")
    sys.exit(0 if result.ok else 1)


@click.command()
@paths_argument
def undo(paths: tuple[Path, ...]) -> None:
    """Take back the latest in-place `apply` on PATH.

    If a file was edited since, nothing is restored.
    """
    from migrator.read.selection import locate
    from migrator.write import in_place

    click.echo(f"Restored {count(len(in_place.undo(locate(paths)[0])), 'file')}.")


def _verify(result: Result, command: tuple[str, ...], options: dict[str, Any]) -> int:
    spellings = {os.path.realpath(base / command[0]) for base in (result.root, Path.cwd())}
    for program in result.programs:
        if program.status == "refused" and os.path.realpath(result.root / program.entry) in spellings:
            click.echo(f"{program.entry} was refused, so there is nothing to verify.")
            return 1
    return run_verify(result.root, result.root, result.changes, command, **options)
