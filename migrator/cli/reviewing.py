"""The commands that change nothing in the project: `scan`, `diff`, `plan`, `explain` and `passes`."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import click

from migrator.cli.job import Job, job_options, paths_argument, plugin_option
from migrator.errors import MigrationError


@click.command()
@paths_argument
@click.option("--format", "form", type=click.Choice(["text", "json", "sarif"]), default="text", show_default=True)
@job_options
def scan(paths: tuple[Path, ...], form: str, job: Job) -> None:
    """List the programs, their outcomes and their blockers.

    Blockers are ranked by the number of programs that each holds back. Nothing is written.
    """
    import json

    from migrator.report import structured, text

    result = job.run(paths, lists_only=True)
    if form == "text":
        click.echo(text.scan(result))
    else:
        click.echo(json.dumps(structured.as_json(result) if form == "json" else structured.as_sarif(result), indent=2))
    sys.exit(0 if result.ok else 1)


@click.command()
@paths_argument
@click.option("--stat", is_flag=True, help="Print the size of each file's change instead of the patch.")
@click.option(
    "--html",
    metavar="FILE",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write a page that shows the files side by side, instead of printing the patch.",
)
@job_options
def diff(paths: tuple[Path, ...], stat: bool, html: Path | None, job: Job) -> None:
    """Print what `apply` would change, as a patch.

    `git apply` takes the patch in the folder that holds every PATH. Findings go to standard error.
    """
    from migrator.report import text
    from migrator.report.summary import summary

    if html and html.suffix in (".py", ".ipynb"):  # `diff --html a.py b.py` must not cost the user a.py.
        raise click.UsageError(f"--html takes the name of the page to write, and {html} names source code")
    result = job.run(paths)
    if html:
        from migrator.report.page import render

        html.write_bytes(render(result))
    if stat:
        click.echo(text.stat(result.changes))
    elif not html:
        is_coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        click.echo(text.coloured_patch(result.changes) if is_coloured else result.patch(), nl=False)
    click.echo(text.findings(result) + summary(result, done=False), err=True)
    if html:
        click.echo(f"Wrote the review to {html}.", err=True)
    sys.exit(0 if result.ok else 1)


@click.command()
@paths_argument
@job_options
def plan(paths: tuple[Path, ...], job: Job) -> None:
    """Print the models, steps and changes that are planned.

    Programs that share files share a plan. Findings go to standard error. Nothing is written.
    """
    from migrator.dataflow.lists import grouped
    from migrator.report import text

    result = job.run(paths, shows_plans=True)
    planned = grouped((program for program in result.programs if program.plan), lambda program: program.plan)
    for shown, programs in planned.items():
        click.echo(click.style(f"plan for {', '.join(program.entry for program in programs)}", bold=True))
        click.echo(shown)
    click.echo(text.findings(result), nl=False, err=True)
    sys.exit(0 if result.ok else 1)


@click.command()
@click.argument("code", required=False)
def explain(code: str | None) -> None:
    """Give a finding's cause, with a before and after.

    Without CODE, list the codes.
    """
    from migrator.findings import Code
    from migrator.report.explanations import explanations

    if code is None:
        for one in explanations().values():
            click.echo(f"{click.style(one.code, bold=True)}  {Code(one.code).severity:7}  {one.title}")
    elif found := explanations().get(f"TM{code.upper().removeprefix('TM')}"):
        heading = f"{found.code} ({Code(found.code).severity}): {found.title}"
        click.echo(f"{click.style(heading, bold=True)}\n\n{found.plain()}")
    else:
        raise MigrationError(f"{code} is not a finding code; `tf2-migrate explain` lists them")


@click.command()
@plugin_option
def passes(plugin: tuple[str, ...]) -> None:
    """List the passes, in the order in which they run."""
    from migrator import default_passes
    from migrator.driver.pass_order import ENGINE, INNER_PASSES
    from migrator.passes.loading import load_plugins

    plugins, rows = load_plugins(plugin), []
    first, *rest = default_passes()
    for one in [first, *(own for own in plugins if not own.runs_after), *rest]:
        rows.append((one.name, one.summary))
        for name, summary in INNER_PASSES.items() if one.name == ENGINE.name else ():
            rows += [
                (f"  {name}", summary),
                *((f"  {own.name}", own.summary) for own in plugins if own.runs_after == name),
            ]
    width = max(len(name) for name, _ in rows)
    for name, summary in rows:
        click.echo(f"{click.style(name.ljust(width), bold=True)}  {summary}")
