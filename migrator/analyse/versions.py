"""Tells TensorFlow 1 code from code that is already written for TensorFlow 2."""

from __future__ import annotations

import ast
import re

from migrator.analyse.sources import File, Sources, dotted_parts
from migrator.api import canonical, lookup
from migrator.api.rules.behaviour import ALSO_IN_KERAS, NOW_KERAS, ONCE_IN_KERAS
from migrator.api.signatures import new_symbol, old_symbol

_UPGRADE_MARK = re.compile(r"\(input_tensor=|1 - \(")  # how tf_upgrade_v2 writes reductions and dropout
_EAGER_STYLE = ("tensorflow.keras", "tensorflow.GradientTape", "tensorflow.function", "tensorflow.optimizers")
_UNLISTED = ("tf.keras.", "tf.raw_ops.", "tf.python.", "tf.core.", "tf.__")  # The table omits what TF2 has of these.


def tensorflow_imports(file: File) -> dict[str, str]:
    """The full name behind each name that the file imports from TensorFlow."""
    found = {}
    for statement in file.imports:
        for alias in statement.names:
            if isinstance(statement, ast.ImportFrom):
                found[alias.asname or alias.name] = f"{'.' * statement.level}{statement.module}.{alias.name}"
            else:
                found[alias.asname or alias.name] = alias.name
                if not alias.asname:
                    found.setdefault(alias.name.partition(".")[0], alias.name.partition(".")[0])
    return {name: full for name, full in found.items() if canonical(full)}


def _is_tf1_only(full: str) -> bool:
    if ".compat.v1" in full or ".contrib" in full or ".examples." in full:
        return True
    name = "tf"
    for member in full.split(".")[1:]:
        owner, name = name, f"{name}.{member}"
        if f"{name}.".startswith(_UNLISTED) or name in ALSO_IN_KERAS or name == "tf.compat.v2":
            return False
        if name not in NOW_KERAS and (owner in NOW_KERAS or new_symbol(name) is None):
            outer = new_symbol(owner)
            is_listed = outer is None or outer.kind == "module"
            return (is_listed and lookup(name) is not None) or old_symbol(name) is not None
    return False


def _full_names(file: File) -> set[str]:
    """The TensorFlow names that the file imports or spells out."""
    if "tensorflow" not in file.text and "tf." not in file.text:
        return set()
    imported = ({"tf": "tensorflow"} if "import *" in file.text else {}) | tensorflow_imports(file)
    found = set(imported.values())
    for node, parent in file.parents.items():
        if isinstance(node, ast.Attribute) and not isinstance(parent, ast.Attribute):
            parts = dotted_parts(node)
            if parts and parts[0] in imported:
                found.add(".".join([imported[parts[0]], *parts[1:]]))
    return found


def is_tf1(file: File) -> bool:
    """Whether it uses a name that only TensorFlow 1 has."""
    names = _full_names(file)
    if any(full.startswith(_EAGER_STYLE) for full in names):
        names -= {name.replace("tf", "tensorflow", 1) for name in ONCE_IN_KERAS}
    return any(_is_tf1_only(full) or full.endswith("tensorflow.*") for full in names)


def is_upgraded(file: File, sources: Sources) -> bool:
    """Whether it runs on TensorFlow 2 through `tf.compat.v1`, so that its plain `tf` names have their new meaning."""
    if ".compat.v1." not in file.text:
        return False
    keeps_graphs = sources.mention("disable_eager_execution") or sources.mention("disable_v2_behavior")
    if not keeps_graphs and not _UPGRADE_MARK.search(file.text):
        return False
    return not any(_is_tf1_only(full) for full in _full_names(file) if ".compat.v1" not in full)
