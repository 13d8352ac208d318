"""The built-in passes, in order. Loading libcst takes longer than many a scan, so these lists do without it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from migrator.driver.parts import convert_graphs
from migrator.passes.numpy_names import update_numpy
from migrator.passes.repairs.created import create_variables_once
from migrator.passes.repairs.rebound import assign_to_variables
from migrator.passes.repairs.signatures import let_variables_through
from migrator.passes.workspace import Workspace
from migrator.plan.data.plan import Concern
from migrator.python2.port import port_to_python3


@dataclass(frozen=True)
class Builtin:
    name: str
    summary: str
    transform_project: Callable[[Workspace], None]


# It runs first wherever it is listed, since no other pass can parse what it converts.
PYTHON2 = Builtin("python2", "Turn Python 2 into Python 3.", port_to_python3)
ENGINE = Builtin("convert-graphs", "Turn TF1 graphs and sessions into modules and functions.", convert_graphs)

BUILTINS = (
    PYTHON2,
    ENGINE,
    # The rest need to know which programs were converted, and which refused.
    Builtin("numpy-names", "Replace the names that NumPy has removed, in migrated programs.", update_numpy),
    Builtin("rebound-variable", "Assign to a variable where its attribute was rebound.", assign_to_variables),
    # After the rebinding is repaired, so that they see which variables are written to.
    Builtin("variable-in-call", "Create a variable once, where each call created it.", create_variables_once),
    Builtin("variable-argument", "Let a variable through an input signature.", let_variables_through),
)

# Those within `convert-graphs`. They carry out one plan, so they run all or none.
INNER_PASSES = {
    Concern.MODELS.value: "Move graph code into the methods of models.",
    Concern.RUNS.value: "Call a step for each run, and remove sessions.",
    Concern.VARIABLES.value: "Create and update variables as TF2 does, and only once.",
    Concern.EFFECTS.value: "Make effects act in statement order, and only when fetched.",
    Concern.CHECKPOINTS.value: "Replace savers, and keep the initializers that still matter.",
    Concern.API.value: "Apply the table of TF1's names and arguments.",
}
