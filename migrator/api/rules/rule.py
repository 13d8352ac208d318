"""Shorthand for writing rules."""

from __future__ import annotations

from typing import Any

Rule = dict[str, Any]  # fields of a Row


def names(text: str, under: str = "tf") -> list[str]:
    return [f"{under}.{word}" for word in text.split()]


def rule(target: str = "", **fields: Any) -> Rule:
    """Give a rule. Parameters and traits may be written as words in one string."""
    for field, container in (("params", tuple), ("dropped", frozenset), ("rejected", frozenset), ("traits", frozenset)):
        if field in fields:
            fields[field] = container(fields[field].split())
    return {"target": target, **fields}


def in_support(text: str, under: str = "tf", **fields: Any) -> dict[str, Rule]:
    """Give the rules for names that the support module defines under the same last part."""
    return {name: rule(f"support.{name.rpartition('.')[2]}", **fields) for name in names(text, under)}
