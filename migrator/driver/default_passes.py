"""The built-in passes as `Pass` objects, for a caller who puts their own among them."""

from __future__ import annotations

from migrator.driver.pass_order import BUILTINS, Builtin
from migrator.passes.base import Pass
from migrator.passes.workspace import Workspace


class BuiltinPass(Pass):
    def __init__(self, builtin: Builtin) -> None:
        super().__init__()
        self.name, self.summary, self._builtin = builtin.name, builtin.summary, builtin

    def transform_project(self, workspace: Workspace) -> None:
        self._builtin.transform_project(workspace)


def default_passes() -> list[Pass]:
    """The built-in passes, in the order in which they run."""
    return [BuiltinPass(builtin) for builtin in BUILTINS]
