"""Migrates TensorFlow 1 graph code to native TensorFlow 2.

result = migrator.migrate("project")
result.findings, result.diff(), result.write("migrated")
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from migrator.driver.default_passes import default_passes
    from migrator.driver.pipeline import migrate, migrate_source
    from migrator.driver.result import Result
    from migrator.errors import MigrationError
    from migrator.findings import Finding
    from migrator.passes.base import Pass
    from migrator.passes.workspace import Workspace

__version__ = "0.2.0"
__all__ = ["Finding", "MigrationError", "Pass", "Result", "Workspace", "default_passes", "migrate", "migrate_source"]

# Loaded on first use, so that a command pays only for what it needs.
_HOMES = {
    "Finding": "findings",
    "MigrationError": "errors",
    "Pass": "passes.base",
    "Result": "driver.result",
    "Workspace": "passes.workspace",
    "default_passes": "driver.default_passes",
    "migrate": "driver.pipeline",
    "migrate_source": "driver.pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
