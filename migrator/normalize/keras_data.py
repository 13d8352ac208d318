"""A program that takes only data helpers from the `keras` package gets them from TensorFlow, as their rows say."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.trace import Trace
from migrator.api import lookup
from migrator.normalize.text import Batch, Rewording, replacing

_DATA_MODULES = ("keras.datasets", "keras.preprocessing", "keras.utils")


def import_keras_data_from_tensorflow(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """Keras 3 has moved or dropped several, and a program that has the whole package may build graphs with it."""
    used = {node: found for node, found in trace.externals.items() if found[1].partition(".")[0] == "keras"}
    whole = [name for node, (file, name) in used.items() if file.parents.get(node) not in used]
    if not all(map(_is_data_helper, whole)):
        return
    for file in {file for file, _ in used.values()}:
        for statement in (one for one in file.imports if isinstance(one, ast.ImportFrom) and not one.level):
            if (statement.module or "").startswith(_DATA_MODULES):
                yield replacing(file, {statement: "; ".join(_import(statement, one) for one in statement.names)})


def _public(name: str) -> str:
    return name.replace(".np_utils", "")


def _is_data_helper(name: str) -> bool:
    row = lookup(f"tf.{_public(name)}") if name.startswith(_DATA_MODULES) else None
    return row is not None and row.gives == "host" and not row.refusal


def _import(statement: ast.ImportFrom, alias: ast.alias) -> str:
    module, _, name = _public(f"tensorflow.{statement.module}.{alias.name}").rpartition(".")
    own = alias.asname or alias.name
    return f"from {module} import {name}" + f" as {own}" * (own != name)
