"""The failure of a whole job, as opposed to a finding about one place."""

from __future__ import annotations


class MigrationError(Exception):
    """The job could not be done. The message says why, and what to do."""


def describe(error: OSError) -> str:
    """An operating system's error as a short phrase, with the file if it names one."""
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause
