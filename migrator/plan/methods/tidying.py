"""Removes methods that would only pass their arguments on to another."""

from __future__ import annotations

import re
from typing import NamedTuple

from migrator.plan.edits import Block, Line, Method
from migrator.plan.models.homes import Home

_CALL = re.compile(r"(return )?self\.(\w+)\((.*)\)")


class Callee(NamedTuple):
    method: Method
    arguments: list[str]
    is_returned: bool


def callee_of(line: Line, home: Home) -> Callee | None:
    """The model's own method, if the line only calls that."""
    found = _CALL.fullmatch(line) if isinstance(line, str) else None
    if not found:
        return None
    method = next((other for other in home.methods if isinstance(other, Method) and other.name == found[2]), None)
    return Callee(method, found[3].split(", ") if found[3] else [], bool(found[1])) if method else None


def only_callee(method: Method, home: Home) -> Method | None:
    """The method of a group that `method` calls with its own parameters, if it does nothing else."""
    found = callee_of(method.body[0], home) if len(method.body) == 1 else None
    if found is None or found.arguments != method.parameters:
        return None
    callee = found.method
    callee_returns = callee.returns is not None or str(callee.body[-1]).startswith("return")
    return callee if found.is_returned == callee_returns or not method.decorators else None


def absorb(step: Method, group: Method, home: Home, homes: list[Home]) -> None:
    """The group becomes the step. Within another step it still takes and gives tensors."""
    old, group.name = group.name, step.name
    group.decorators[:0] = step.decorators
    home.methods.remove(step)
    for other in homes:
        _rename(other.methods, f".{old}(", f".{step.name}(")
    step.decorators = group.decorators


def _rename(lines: list[Line], old: str, new: str) -> None:
    for at, line in enumerate(lines):
        if isinstance(line, str):
            lines[at] = line.replace(old, new)
        elif isinstance(line, Block | Method):
            _rename(line.body, old, new)
