"""Build the row for a name, from the library's rows, the rules and the two versions' signatures, in that order."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

from migrator.api import library, signatures
from migrator.api.arguments import map_arguments
from migrator.api.library.bases import BASES, INHERITED
from migrator.api.names import SAME_MEMBERS, normalize, splits
from migrator.api.row import Row
from migrator.api.rules import ALIASES, METHODS, RULES, behaviour, oldest, refusals
from migrator.api.signatures import Symbol, new_symbol, old_symbol

_RAW = "tf.raw_ops."


@cache
def lookup(name: str) -> Row | None:
    """Give the row for a name or one of its aliases, or None if TF 1.15 has no such name."""
    name = normalize(name)
    if name == "tf2" or name.startswith("tf2."):
        return _tf2_row(name)
    if name in SAME_MEMBERS and (module := lookup(SAME_MEMBERS[name])):
        return Row(name, module.target, "namespace")
    symbol = old_symbol(name)
    spellings = (name, *symbol.names) if symbol else (name,)
    for spelling in spellings:
        if spelling in _written_rows():
            return _written_rows()[spelling]
    for spelling in spellings:
        if (other := library.ALIASES.get(spelling) or ALIASES.get(spelling)) and other not in spellings:
            return lookup(other)
    if symbol or name in RULES:
        return _row(name, symbol or Symbol((name,), "function", {}, ()))
    if name.startswith(_RAW):
        return _raw_row(name)
    if name in _namespaces():
        return Row(name, "tf" if name == "tf" else "", "namespace")
    return _member_row(name)


def is_in_last_version(name: str) -> bool:
    """Whether TF 1.15 has the name, as a program that asks would find."""
    return lookup(name) is not None and normalize(name) not in oldest.NAMES


def never_existed(name: str) -> bool:
    """Whether neither TF 1.15 nor TF2 has the name, so that code which reaches it fails on both."""
    for owner, members in splits(name) if name.startswith("tf.") and lookup(name) is None else ():
        if lookup(owner):
            symbol, member = old_symbol(owner), members.partition(".")[0]
            is_listed = owner == "tf" or (symbol is not None and symbol.kind == "module")
            is_keras = owner in behaviour.NOW_KERAS or f"{owner}.{member}" in behaviour.ONLY_KERAS
            return is_listed and not (is_keras or member.startswith("_") or new_symbol(f"{owner}.{member}"))
    return False


def all_names() -> list[str]:
    """Give every listed spelling. Raw ops, members of values, and most of `contrib` and Keras are not listed."""
    written = (name for name, row in _written_rows().items() if "internal" not in row.traits)
    return sorted({*signatures.old_names(), *RULES, *ALIASES, *library.ALIASES, *written})


@cache
def _written_rows() -> dict[str, Row]:
    return {row.name: row for row in (*METHODS, *library.ROWS)}


@cache
def _namespaces() -> frozenset[str]:
    modules = {*SAME_MEMBERS, *SAME_MEMBERS.values(), *signatures.private_modules()}
    listed = {*modules, *RULES, *ALIASES, *library.ALIASES, *_written_rows()}
    owners = {owner for name in listed if name.startswith("tf.") for owner, _ in splits(name)}
    return frozenset(modules | owners)


def _row(spelling: str, symbol: Symbol) -> Row:
    name = symbol.names[0]
    if symbol.kind == "module" and name not in RULES:
        kept = new_symbol(name) and name not in behaviour.NOW_KERAS
        return Row(name, name if kept else "", "namespace")
    rule = next((RULES[each] for each in symbol.names if each in RULES), None)
    if rule is None and (refusal := refusals.for_name(name)):
        rule = {"refusal": refusal}
    fields: dict[str, Any] = {"params": tuple(symbol.parameters), **behaviour.of(name, symbol.kind), **(rule or {})}
    row = Row(name, **fields)
    if row.refusal or row.gives == "engine":
        return row
    target = row.target or _counterpart(symbol)
    if not target:
        return replace(row, refusal=refusals.REMOVED)
    new = new_symbol(target)
    if new is None:
        return row
    row = replace(row, target=spelling if spelling in new.names else target)
    return map_arguments(row, symbol.parameters, new.parameters) if new.parameters else row


def _counterpart(symbol: Symbol) -> str:
    """Choose the TF2 name: that of the same object if there is one, and the most familiar of those."""
    candidates = symbol.same_object or [name for name in symbol.names if new_symbol(name)]
    last = symbol.names[0].rpartition(".")[2]
    return min(candidates, key=lambda name: (name not in symbol.names, not name.endswith(f".{last}")), default="")


def _raw_row(name: str) -> Row | None:
    kind = signatures.raw_op_kind(name.removeprefix(_RAW))
    if kind in ("tensor", "nest"):
        return Row(name, name, "tensor" if kind == "tensor" else "nest")
    return Row(name, refusal=refusals.RAW_OP) if kind else None


def _member_row(name: str) -> Row | None:
    """Give the row for what no table lists: `tf.float32.max`, `tf.GraphKeys.LOSSES`, most of `contrib`."""
    owner_name, _, member = name.rpartition(".")
    owner = lookup(owner_name) if owner_name.startswith("tf.") else None
    if owner and owner.refusal:
        return Row(name, refusal=refusals.for_name(name) or owner.refusal)
    if owner and owner.target and owner.gives in ("value", "host"):
        return Row(f"{owner.name}.{member}", f"{owner.target}.{member}", owner.gives, traits=owner.traits)
    if owner and owner.object_type in BASES and member in INHERITED:
        return Row(f"{owner.name}.{member}", f"{owner.target}.{member}", "host", traits=frozenset({"inherited"}))
    if owner and owner.object_type == "optimizer" and member.startswith("GATE_"):
        return Row(f"{owner.name}.{member}", f"{owner.target}.{member}", "value")
    if owner and owner.name != owner_name:
        return lookup(f"{owner.name}.{member}")
    refusal = refusals.for_name(name) if name.startswith(refusals.UNLISTED) else None
    return Row(name, refusal=refusal) if refusal else None


def _tf2_row(name: str) -> Row | None:
    """Give the row for a name under `compat.v2`, which needs only that prefix removed."""
    target = "tf" + name.removeprefix("tf2")
    if target == "tf":
        return Row(name, target, "namespace")
    new, old = new_symbol(target), old_symbol(target)
    if new is None:
        return lookup(target) if target.startswith(("tf.keras", _RAW)) else _member_row(target)
    if new.kind == "module":
        return Row(name, target, "namespace")
    namesake = lookup(behaviour.TF1_NAMESAKES.get(target, target))
    if namesake and (namesake.gives == "engine" or (old and target in old.same_object)):
        return replace(namesake, params=tuple(new.parameters))
    known = behaviour.of(old.names[0] if old else target, new.kind)
    return Row(name, target, params=tuple(new.parameters), **known)
