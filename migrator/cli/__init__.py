"""The `tf2-migrate` command. Each command imports what it needs when it runs, so that start-up stays short."""

from __future__ import annotations

import gc
import io
import os
import sys
from typing import Any

import click

from migrator import __version__
from migrator.cli import migrating, reviewing, verifying
from migrator.cli.startup import lazy_dataclass_methods
from migrator.errors import MigrationError, describe
from migrator.workers import rare_collections


class _Commands(click.Group):
    """Ends every failure with one line and exit status 2."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """This is the whole process, so nothing is gained by collecting its garbage on the way out."""
        with rare_collections(), lazy_dataclass_methods():
            try:
                return super().__call__(*arguments, **options)
            finally:
                gc.freeze()

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # In the order of use.

    def invoke(self, ctx: click.Context) -> Any:
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # A path or a message may not fit the locale.
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            message, status = "interrupted", 130
        except MigrationError as error:
            message, status = str(error), 2
        except OSError as error:
            message, status = describe(error), 2
        except Exception as error:
            if os.environ.get("TF2_MIGRATE_DEBUG"):
                raise
            message, status = f"internal error ({error!r}); TF2_MIGRATE_DEBUG=1 shows where. Please report this", 2
        click.echo(f"tf2-migrate: {message}", err=True)
        ctx.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="tf2-migrate", message="%(prog)s %(version)s")
def main() -> None:
    """Migrate TensorFlow 1 graph code to native TensorFlow 2 that computes the same numbers.

    Exit status: 0 if nothing is left for you; 1 if something was refused, or the numbers differ;
    2 if the call was wrong or the job could not be done.
    """


for _command in (reviewing.scan, reviewing.diff, migrating.apply, verifying.verify, migrating.undo):
    main.add_command(_command)
for _command in (reviewing.explain, reviewing.plan, reviewing.passes):
    main.add_command(_command)
