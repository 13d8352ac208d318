"""Migrates TensorFlow 1 graph code to native TensorFlow 2.

result = migrator.migrate("project")
result.findings, result.diff(), result.write("migrated")
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from migrator.errors import MigrationError
    from migrator.findings import Finding
    from migrator.pipeline import migrate
    from migrator.result import Result

__version__ = "0.1.0"
__all__ = ["Finding", "MigrationError", "Result", "migrate"]

# Loaded on first use, so that a command pays only for what it needs.
_HOMES = {"Finding": "findings", "MigrationError": "errors", "Result": "result", "migrate": "pipeline"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
