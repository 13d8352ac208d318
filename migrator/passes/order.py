"""The built-in passes, in order. Loading libcst takes longer than most migrations, so this list does without it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from migrator.passes.graphs import convert_graphs
from migrator.passes.numpy_names import update_numpy
from migrator.passes.workspace import Workspace


@dataclass(frozen=True)
class Builtin:
    name: str
    summary: str
    transform_project: Callable[[Workspace], None]


BUILTINS = (
    Builtin("convert-graphs", "Turn TF1 graphs and sessions into modules and functions.", convert_graphs),
    # The rest need to know which programs were converted, and which refused.
    Builtin("numpy-names", "Replace the names that NumPy has removed, in migrated programs.", update_numpy),
)
