"""How a value within a method asks for its local name."""

from __future__ import annotations

import ast
from collections.abc import Hashable

from migrator.analyse.sources import dotted_parts
from migrator.plan.flow.needs import Need
from migrator.plan.flow.slots import Slot
from migrator.plan.methods.locals import Mention
from migrator.plan.models.steps import Key

COMPUTED = "computed"  # the `part` of a key for the step's own value of a tensor that its caller may feed


def of_value(key: Hashable, slot: Slot) -> Mention:
    if isinstance(key, Key) and key.part == COMPUTED:
        return Mention(key, [f"default_{slot.name}"], key)
    return Mention(key, [slot.name, *_route_wishes(key)], _kin(key, slot))


def of_key(key: Key) -> Mention:
    return of_value(key, key.slot)


def of_slot(slot: Slot) -> Mention:
    return of_value(slot, slot)


def of_input(key: Key, name: str) -> Mention:
    """A parameter of a step."""
    return of_key(key)._replace(wishes=[name, *_route_wishes(key)])


def of_parameter(key: Hashable, need: Need) -> Mention:
    """A parameter of a group, named after the expression that it replaces."""
    return of_value(key, need.slot)._replace(wishes=_expression_wishes(need))


def _kin(key: Hashable, slot: Slot) -> object:
    scope = slot.is_attribute or slot.definitions[0].execution.frame.node
    if isinstance(key, Key):
        return key.route, scope
    return ("" if isinstance(key, Slot) else key), scope


def _route_wishes(key: Hashable) -> list[str]:
    if not isinstance(key, Key):
        return []
    owner = key.route.rpartition(".")[2]
    return [f"{owner}_{key.slot.name}"] if owner.isidentifier() and owner != "self" else []


def _expression_wishes(need: Need) -> list[str]:
    parts = dotted_parts(need.node)
    is_element = isinstance(need.node, ast.Subscript) and isinstance(need.node.slice, ast.Constant)
    if is_element or need.part or not parts:
        return [need.slot.name]
    if len(parts) > 1 and parts[-2] != "self":
        return [parts[-1], "_".join(parts[-2:])]
    return [parts[-1]]
