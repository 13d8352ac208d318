"""Shows on standard error how far a long job has come."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

import click

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_LINES = 15


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """On a terminal, one line that is rewritten and leaves nothing behind; elsewhere, a new line now and then."""
    is_live, drawn = sys.stderr.isatty(), ""
    due = time.monotonic() + (_QUIET_SECONDS if is_live else _SECONDS_BETWEEN_LINES)

    def show(text: str) -> None:
        nonlocal drawn, due
        if time.monotonic() < due:
            return
        if is_live:
            drawn = text.ljust(len(drawn))
            click.echo(f"\r{drawn}", nl=False, err=True)
        else:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            click.echo(text, err=True)

    try:
        yield show
    finally:
        if drawn:
            click.echo(f"\r{' ' * len(drawn)}\r", nl=False, err=True)
