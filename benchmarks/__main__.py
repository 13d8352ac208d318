"""python -m benchmarks [script] [tree] [scan] [scale] [steps]"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks import commands

_NAMES = ("script", "tree", "scan", "scale", "steps")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(_NAMES))
@click.option(
    "--projects",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder with a TensorFlow 1 project in each sub-folder, for `tree` and `scan`. None is run or changed.",
)
@click.option("--copies", type=click.IntRange(min=1), default=1, show_default=True, help="Of the projects, in `tree`.")
@click.option("--lines", type=click.IntRange(min=10), default=100_000, show_default=True, help="Of `scale`'s tree.")
def main(names: tuple[str, ...], projects: Path | None, copies: int, lines: int) -> None:
    """Run the named benchmarks, or all that can run."""
    if not projects and {"tree", "scan"}.intersection(names):
        raise click.UsageError("`tree` and `scan` need --projects")
    benchmarks = {"script": commands.script}
    if projects:
        benchmarks["tree"] = lambda scratch: commands.tree(scratch, projects, copies)
        benchmarks["scan"] = lambda scratch: commands.scan(scratch, projects)
    benchmarks |= {"scale": lambda scratch: commands.scale(scratch, lines), "steps": _steps}
    for name in names or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            for line in benchmarks[name](Path(scratch)):
                click.echo(line)


def _steps(scratch: Path) -> Iterator[str]:
    from benchmarks.steps import steps  # It loads TensorFlow, so it runs last.

    return steps(scratch)


main()
