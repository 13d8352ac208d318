"""Calls that `compat.v1` rejects: those from before TensorFlow 1.0, and those that its old protobuf let pass."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import File
from migrator.api import canonical, lookup
from migrator.dataflow.syntax import has_spread
from migrator.fallback.places import BY_POSITION
from migrator.normalize.old_calls import keyword_splices, old_arguments
from migrator.normalize.text import Splice, span
from migrator.passes.names import Names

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


def flags_as_sizes(call: ast.Call, file: File, names: Names) -> Iterator[ast.Name]:
    """The names in a `shape` that hold `True` or `False`, which no longer count as numbers there."""
    for given in (one.value for one in call.keywords if one.arg == "shape"):
        for shape in (given, *_values_of(given, file, names)):
            for size in shape.elts if isinstance(shape, ast.List | ast.Tuple) else ():
                values = (one.value for one in _values_of(size, file, names) if isinstance(one, ast.Constant))
                if isinstance(size, ast.Name) and any(isinstance(value, bool) for value in values):
                    yield size


def _values_of(node: ast.expr, file: File, names: Names) -> Iterator[ast.expr]:
    """What a name is assigned, or has as its default."""
    for binder in names.binders(file, node) if isinstance(node, ast.Name) else ():
        match file.parents.get(binder):
            case ast.Assign(value=value):
                yield value
            case ast.arguments() as signature:
                positional = reversed([*signature.posonlyargs, *signature.args])
                pairs = zip(positional, reversed(signature.defaults), strict=False)
                defaults = dict([*pairs, *zip(signature.kwonlyargs, signature.kw_defaults, strict=True)])
                yield from (value for name, value in defaults.items() if name is binder and value)
