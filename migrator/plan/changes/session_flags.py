"""A model that asks whether it has a session keeps `True` in its place. The attribute gets a name that says so."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from migrator.analyse.graphs import special_of
from migrator.analyse.sources import File
from migrator.dataflow.facts import Facts
from migrator.plan.data.changes import Change, Substitute
from migrator.plan.data.values import Constant, Ref

_FLAG = "is_ready"


def rename_session_flags(changes: Iterable[Change], files: list[File], facts: Facts) -> Iterator[Change]:
    """Only where the name means nothing else, and no string spells it."""
    flags = {one.node for one in changes if isinstance(one, Substitute) and one.value == Constant(True)}
    made = (one for one in facts.trace.definitions if flags and special_of(one.value, "session"))
    names = {
        one.name
        for one in made
        if isinstance(one.node, ast.Attribute) and getattr(one.execution.node, "value", None) in flags
    }
    if len(names) != 1 or any(_FLAG in file.text for file in files):
        return
    (name,) = names
    if any(f"{quote}{name}{quote}" in file.text for file in files for quote in "'\""):
        return
    namesakes = (one for one in facts.trace.definitions if one.name == name and facts.symbols.of(one).is_attribute)
    if not all(special_of(one.value, "session") or getattr(one.value, "value", True) is None for one in namesakes):
        return
    for file in files:
        for node, parent in file.parents.items():
            if isinstance(node, ast.Attribute) and node.attr == name:
                yield Substitute(node, Ref(node.value, (_FLAG,)))
            elif getattr(node, "id", "") == name and isinstance(file.parents.get(parent), ast.ClassDef):
                yield Substitute(node, Ref(_FLAG))
