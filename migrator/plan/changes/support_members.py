"""An attribute that the program reads of one of TensorFlow's objects must exist on its replacement."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.trace import Problem, Trace, Use
from migrator.analyse.values import Instance, Node, Special, Value, options
from migrator.api import lookup
from migrator.findings import Code
from migrator.write.support_classes import members_of

_FROZEN_LATER = "this freezes a layer after it is made; pass `trainable` to it, or give the optimizer a `var_list`"
_REWRITTEN = ("iterator", "action", "session")  # The plan spells their members anew.


def missing_members(trace: Trace) -> Iterator[Problem]:
    for store in (one for one in trace.definitions if one.name == "trainable" and isinstance(one.owner, Instance)):
        is_keras = getattr(getattr(store.owner, "base", None), "kind", "") == "keras_layer"
        if is_keras and store.execution.frame.instance is not store.owner:
            yield Problem(store.file, store.node, Code.KERAS_SESSION, _FROZEN_LATER, store.execution)
    uses = (use for use in trace.uses if type(use.value) is not Node)
    direct = ((use, one, use.file.parents.get(use.node)) for use in uses for one in _objects(use))
    inherited = ((use, use.value, use.node) for use in trace.inspections if use.how == "inherited")
    for use, made, attribute in (*direct, *inherited):
        if not isinstance(made, Special) or not isinstance(attribute, ast.Attribute) or not made.row:
            continue
        if attribute.attr == "export_meta_graph":  # Its saver is of a subclass then.
            continue
        if made.kind == "supervisor" and lookup(f"supervisor.{attribute.attr}"):  # The row says what replaces it.
            continue
        name, (package, _, target) = attribute.attr, made.row.target.partition(".")
        known = members_of(target) if package == "support" and made.kind not in _REWRITTEN else None
        if known is None or name.startswith("__") or any(f"{quote}{name}{quote}" in use.file.text for quote in "'\""):
            continue  # A name in quotes may be asked for with `hasattr`.
        if isinstance(attribute.ctx, ast.Load) and name not in known and not _is_set_by_program(name, trace):
            message = f"`{name}` of this {made.kind} has no counterpart here; keep that value in a name of your own"
            yield Problem(use.file, attribute, Code.REMOVED_API, message, use.execution)
        elif isinstance(attribute.ctx, ast.Store) and made.kind == "keras_layer" and name == "trainable":
            yield Problem(use.file, attribute, Code.KERAS_SESSION, _FROZEN_LATER, use.execution)
        elif isinstance(attribute.ctx, ast.Store) and made.kind == "optimizer" and name in known:
            message = f"this sets `{name}` of an optimizer; pass it a variable or a placeholder instead"
            yield Problem(use.file, attribute, Code.REMOVED_API, message, use.execution)


def _objects(use: Use) -> list[Value]:
    """Of several objects, the program may know which has the member. So one stands for all, if none has it."""
    found = [one for one in options(use.value) if isinstance(one, Special) and one.row]
    name = getattr(use.file.parents.get(use.node), "attr", "") if len(found) > 1 else ""
    known = (members_of(one.row.target.partition(".")[2]) for one in found if one.row)
    return [] if name and any(members is None or name in members for members in known) else [*found[:1]]


def _is_set_by_program(name: str, trace: Trace) -> bool:
    return any(found.how == "set" and getattr(found.node, "attr", "") == name for found in trace.inspections)
