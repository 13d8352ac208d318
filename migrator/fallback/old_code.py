"""Calls from before TensorFlow 1.0, which `compat.v1` rejects as 1.15 did."""

from __future__ import annotations

import ast

from migrator.analyse.sources import File
from migrator.api import canonical, lookup
from migrator.dataflow.syntax import has_spread
from migrator.fallback.places import BY_POSITION
from migrator.normalize.old_calls import keyword_splices, old_arguments
from migrator.normalize.text import Splice, span

_ASKING = ("version", "hasattr")


def updated_call(call: ast.Call, qualified: str, file: File) -> tuple[Splice, ...] | None:
    """What the arguments need to mean the same in 1.15, or None if they cannot."""
    name = canonical(qualified) or ""
    row = lookup(name)
    if name not in BY_POSITION or row is None:
        return keyword_splices(call, name, file) if not has_spread(call) and old_arguments(call, name) else ()
    successor, positions = BY_POSITION[name]
    new = lookup(successor)
    keywords = {one: row.renamed.get(one.arg or "", one.arg or "") for one in call.keywords}
    is_lost = any(one.arg in row.dropped | row.rejected for one in keywords)
    if is_lost or has_spread(call) or len(call.args) > positions or not new or {*keywords.values()} - {*new.params}:
        return None
    starts = {one: span(file, one)[0] for one in keywords}
    return tuple((starts[one], starts[one] + len(one.arg or ""), word) for one, word in keywords.items())


def is_in_shim(node: ast.AST, file: File) -> bool:
    """Whether the program expects that this may be for another version of TensorFlow."""
    for outer in file.ancestors(node):
        if isinstance(outer, ast.If | ast.IfExp) and any(word in ast.unparse(outer.test).lower() for word in _ASKING):
            return True
        caught = [ast.unparse(one.type) if one.type else "" for one in getattr(outer, "handlers", ())]
        if any(kind in ("", "Exception") or "AttributeError" in kind or "TypeError" in kind for kind in caught):
            return True
    return False
