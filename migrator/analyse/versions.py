"""Tells TensorFlow 1 code from code that is already written for TensorFlow 2."""

from __future__ import annotations

import ast

from migrator.analyse.sources import File, dotted_parts
from migrator.api import canonical, lookup
from migrator.api.signatures import new_symbol

_UNLISTED = ("tf.keras", "tf.raw_ops", "tf.experimental")  # TF2 has them, and the table does not list their members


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
    name = ".".join(["tf", *full.split(".")[1:3]])
    while not name.startswith(_UNLISTED) and name != "tf":
        if new_symbol(name):
            return False
        owner = new_symbol(name.rpartition(".")[0])
        if lookup(name) and (name.count(".") == 1 or owner is None or owner.kind == "module"):
            return not name.startswith(
                ("tf.python", "tf.__", "tf.losses", "tf.metrics", "tf.initializers", "tf.compat")
            )
        name = name.rpartition(".")[0]
    return False


def is_tf1(file: File) -> bool:
    """Whether it uses a name that only TensorFlow 1 has."""
    if "tensorflow" not in file.text and "tf." not in file.text:
        return False
    names = {"tf": "tensorflow"} if "import *" in file.text else {}
    names |= tensorflow_imports(file)
    if any(_is_tf1_only(full) or full.endswith("tensorflow.*") for full in names.values()):
        return True
    for node in file.parents:
        if isinstance(node, ast.Attribute) and not isinstance(file.parents[node], ast.Attribute):
            parts = dotted_parts(node)
            if parts and parts[0] in names and _is_tf1_only(".".join([names[parts[0]], *parts[1:]])):
                return True
    return False
