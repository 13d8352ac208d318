"""The built-in passes, in order. Loading libcst takes longer than most migrations, so this list does without it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from migrator.driver.parts import convert_graphs
from migrator.passes.numpy_names import update_numpy
from migrator.passes.repairs.created import create_variables_once
from migrator.passes.repairs.rebound import assign_to_variables
from migrator.passes.repairs.signatures import let_variables_through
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
    Builtin("rebound-variable", "Assign to a variable where its attribute was rebound.", assign_to_variables),
    # After the rebinding is repaired, so that they see which variables are written to.
    Builtin("variable-in-call", "Create a variable once, where each call created it.", create_variables_once),
    Builtin("variable-argument", "Let a variable through an input signature.", let_variables_through),
)
