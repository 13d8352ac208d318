"""The built-in passes, in order."""

from __future__ import annotations

from migrator.passes.base import Pass


class ConvertGraphs(Pass):
    """Turn TF1 graphs and sessions into modules and functions."""

    name = "convert-graphs"


def default_passes() -> list[Pass]:
    """New instances of the built-in passes, in the order in which they run."""
    return [ConvertGraphs()]
