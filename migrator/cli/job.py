"""What `apply`, `diff`, `plan` and `scan` share: their options, and the migration in memory that those describe."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from migrator.cli.progress import progress_line
from migrator.errors import MigrationError
from migrator.workers import core_count

if TYPE_CHECKING:
    from migrator.driver.result import Result
    from migrator.passes.base import Pass

PATH = click.Path(path_type=Path, readable=False)
paths_argument = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
plugin_option = click.option(
    "--plugin", metavar="FILE_OR_MODULE", multiple=True, help="Add its passes to the built-in ones. Runs its code."
)
_OPTIONS = (
    click.option("--exclude", metavar="GLOB", multiple=True, help="Leave matching files and folders alone."),
    click.option("--only", metavar="PASS", multiple=True, help="Run only these passes; `passes` lists them."),
    click.option("--skip", metavar="PASS", multiple=True, help="Leave these passes out."),
    plugin_option,
    click.option(
        "--fallback",
        type=click.Choice(["none", "compat"]),
        help="With compat, a program that would be refused moves to tf.compat.v1, which is not native.",
    ),
    click.option(
        "-j", "--jobs", metavar="N", type=click.IntRange(min=1), help="Processes to use.  [default: one for each core]"
    ),
)


@dataclass(frozen=True)
class Job:
    exclude: tuple[str, ...]
    only: tuple[str, ...]
    skip: tuple[str, ...]
    plugin: tuple[str, ...]
    fallback: str | None
    jobs: int | None

    def run(self, paths: Sequence[Path], shows_plans: bool = False, lists_only: bool = False) -> Result:
        """Migrate in memory, after rolling back a run that was killed."""
        from migrator.cli import config
        from migrator.driver import pipeline
        from migrator.passes.workspace import Options
        from migrator.read.selection import locate
        from migrator.write import in_place

        root, _ = locate(paths)
        settings = config.load(root)
        only, skip = (self.only, self.skip) if self.only else (settings.only, self.skip + settings.skip)
        passes = _chosen_passes(self.plugin, only, skip)
        fallback = self.fallback or settings.fallback
        if in_place.recover(root):
            click.echo("An earlier run was interrupted. Its changes were taken back.", err=True)
        with progress_line() as show:
            options = Options(
                workers=self.jobs or settings.jobs or core_count(),
                fallback=None if fallback == "none" else fallback,
                progress=lambda done, total: show(f"Migrating: file {done:,} of {total:,}"),
                shows_plans=shows_plans,
                lists_only=lists_only,
            )
            result = pipeline.run_job(paths, passes, settings.exclude + self.exclude, options)
        return replace(result, findings=[one for one in result.findings if one.code not in settings.ignore])


def job_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared options, which the command receives as `job`."""

    @functools.wraps(command)
    def with_job(**values: Any) -> None:
        job = Job(**{field.name: values.pop(field.name) for field in fields(Job)})
        command(job=job, **values)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), with_job)


def _chosen_passes(specs: Sequence[str], only: Sequence[str], skip: Sequence[str]) -> list[Pass] | None:
    """None stands for the default passes, which then need not be imported yet."""
    from migrator.passes.loading import load_plugins

    plugins = load_plugins(specs)
    if not (plugins or only or skip):
        return None
    from migrator import default_passes
    from migrator.driver.pass_order import ENGINE, INNER_PASSES

    passes = [*plugins, *default_passes()]
    wanted, unwanted = ({name.strip() for value in values for name in value.split(",")} for values in (only, skip))
    known = [one.name for one in passes]
    if unknown := sorted((wanted | unwanted).difference(known)):
        if unknown[0] in INNER_PASSES:
            raise MigrationError(
                f"`{unknown[0]}` carries out one plan with its neighbours; choose them all as convert-graphs"
            )
        raise MigrationError(f"there is no pass named `{unknown[0]}`; the passes are {', '.join(known)}")
    chosen = [one for one in passes if one.name in (wanted or known) and one.name not in unwanted]
    engine = ENGINE.name
    if all(one.name != engine for one in chosen):
        for name in (one.name for one in chosen if one.runs_after and one.name in wanted):
            raise MigrationError(f"`{name}` runs within {engine}; choose that too")
        return [one for one in chosen if not one.runs_after]
    return chosen
