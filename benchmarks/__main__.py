"""python -m benchmarks [script] [tree] [scale] [steps]"""

from __future__ import annotations

import tempfile
from pathlib import Path

import click

from benchmarks import commands

_NAMES = ("script", "tree", "scale", "steps")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(_NAMES))
@click.option("--lines", type=click.IntRange(min=10), default=100_000, show_default=True, help="Size of the tree.")
def main(names: tuple[str, ...], lines: int) -> None:
    """Run the named benchmarks, or all of them."""
    for name in names or _NAMES:
        with tempfile.TemporaryDirectory() as scratch:
            if name == "steps":
                from benchmarks.steps import steps  # It loads TensorFlow, so it runs last.

                report = steps(Path(scratch))
            elif name == "script":
                report = commands.script(Path(scratch))
            else:
                report = getattr(commands, name)(Path(scratch), lines)
            for line in report:
                click.echo(line)


main()
