"""An attribute that the program reads of one of TensorFlow's objects must exist on its replacement."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.trace import Problem, Trace, Use
from migrator.analyse.values import Host, Instance, Node, Special, Value, options
from migrator.api import lookup
from migrator.api.members import is_old_member
from migrator.api.row import Row
from migrator.findings import Code
from migrator.write.support_classes import members_of

_FROZEN_LATER = "this freezes a layer after it is made; pass `trainable` to it, or give the optimizer a `var_list`"
_REWRITTEN = {
    *(("iterator", name) for name in ("initializer", "make_initializer", "string_handle")),
    *(("table", name) for name in ("init", "initializer")),
    ("saver", "export_meta_graph"),  # Its saver is of a subclass then.
}
_ANALYSED = ("optimizer", "scope")  # Their members have no rows.


def missing_members(trace: Trace) -> Iterator[Problem]:
    for store in (one for one in trace.definitions if one.name == "trainable" and isinstance(one.owner, Instance)):
        is_keras = getattr(getattr(store.owner, "base", None), "kind", "") == "keras_layer"
        if is_keras and store.execution.frame.instance is not store.owner:
            yield Problem(store.file, store.node, Code.KERAS_SESSION, _FROZEN_LATER, store.execution)
    yield from _of_classes(trace)
    uses = (use for use in trace.uses if type(use.value) is not Node)
    direct = ((use, one, use.file.parents.get(use.node)) for use in uses for one in _objects(use))
    noted = ((use, use.value, use.node) for use in trace.inspections if use.how in ("inherited", "member"))
    for use, made, attribute in (*direct, *noted):
        row = made.row if isinstance(made, Special) else lookup(made.origin) if isinstance(made, Host) else None
        if not row or not row.target.startswith("support.") or not isinstance(attribute, ast.Attribute):
            continue
        kind, name = getattr(made, "kind", "object"), attribute.attr
        if _is_spelled_anew(kind, name) or any(f"{quote}{name}{quote}" in use.file.text for quote in "'\""):
            continue  # A name in quotes may be asked for with `hasattr`.
        if isinstance(attribute.ctx, ast.Load) and _lacks(row, name) and not _is_set_by_program(name, trace):
            message = f"`{name}` of this {kind} has no counterpart here; keep that value in a name of your own"
            yield Problem(use.file, attribute, Code.REMOVED_API, message, use.execution)
        elif isinstance(attribute.ctx, ast.Store) and kind == "keras_layer" and name == "trainable":
            yield Problem(use.file, attribute, Code.KERAS_SESSION, _FROZEN_LATER, use.execution)
        elif isinstance(attribute.ctx, ast.Store) and kind == "optimizer" and name in (_members(row) or ()):
            message = f"this sets `{name}` of an optimizer; pass it a variable or a placeholder instead"
            yield Problem(use.file, attribute, Code.REMOVED_API, message, use.execution)


def _of_classes(trace: Trace) -> Iterator[Problem]:
    """As in `tf.GraphKeys.READY_OP`."""
    for node, (file, api) in trace.references.items():
        owner, _, name = api.row.name.rpartition(".") if api.row else ("", "", "")
        row = lookup(owner) if is_old_member(owner, name) else None
        if row and api.row and api.row.target == f"{row.target}.{name}" and _lacks(row, name):
            yield Problem(file, node, Code.REMOVED_API, f"`{api.name}` has no counterpart here; port this use by hand")


def _members(row: Row) -> frozenset[str] | None:
    return members_of(row.target.partition(".")[2])


def _lacks(row: Row, name: str) -> bool:
    """Where the source does not show the replacement's members, an object is sure only of those that have a row."""
    if (known := _members(row)) is not None:
        return name not in known
    is_listed = not row.object_type or row.object_type in _ANALYSED or lookup(f"{row.object_type}.{name}")
    return not is_listed and is_old_member(row.name, name)


def _is_spelled_anew(kind: str, name: str) -> bool:
    if kind == "supervisor":  # The row says what replaces it.
        return lookup(f"{kind}.{name}") is not None
    return kind in ("action", "session") or name.startswith("__") or (kind, name) in _REWRITTEN


def _objects(use: Use) -> list[Value]:
    """Of several objects, the program may know which has the member. So one stands for all, if none has it."""
    found = [one for one in options(use.value) if isinstance(one, Special) and one.row]
    name = getattr(use.file.parents.get(use.node), "attr", "") if len(found) > 1 else ""
    known = (_members(one.row) for one in found if one.row)
    return [] if name and any(members is None or name in members for members in known) else [*found[:1]]


def _is_set_by_program(name: str, trace: Trace) -> bool:
    return any(found.how == "set" and getattr(found.node, "attr", "") == name for found in trace.inspections)
