"""Prints the projects of a folder on which `tf_upgrade_v2` crashes. One such file would end its run on a whole tree."""

from __future__ import annotations

import contextlib
import io
import sys
from pathlib import Path

from tensorflow.tools.compatibility import ast_edits, tf_upgrade_v2


def _crashes(file: Path) -> bool:
    upgrader = ast_edits.ASTCodeUpgrader(tf_upgrade_v2.TFAPIChangeSpec())
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # It prints each change.
            upgrader.update_string_pasta(file.read_text(), str(file))
    except Exception:
        return True
    return False


for project in sorted(Path(sys.argv[1]).iterdir()):
    if any(map(_crashes, project.rglob("*.py"))):
        print(project.name)
