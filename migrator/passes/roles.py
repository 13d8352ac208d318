"""The role of each expression and assignment target, from the engine's analysis."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.programs import analyse
from migrator.analyse.sources import Sources
from migrator.analyse.trace import Definition, Read, Use
from migrator.analyse.values import Node, Special, Value, is_none, options

_OBJECTS = ("optimizer", "saver", "session", "graph")


def roles_in(sources: Sources, path: str) -> dict[ast.AST, str]:
    """For the programs that hold `path`. A node that is not listed is a host value."""
    reach = {entry: sources.program_of(file) for entry, file in sources.files.items()}
    entries: list[str] = []
    for entry in sorted(reach, key=lambda entry: -len(reach[entry])):
        if path in reach[entry] and not any(entry in reach[other] for other in entries):
            entries.append(entry)
    trace = analyse(sources, [sources.files[entry] for entry in entries])
    seen: dict[ast.AST, set[str]] = defaultdict(set)
    events: list[Use | Read | Definition] = [*trace.uses, *trace.reads, *trace.definitions]
    for event in events:
        seen[event.node].update(_role(value) for value in options(event.value) if not is_none(value))
    return {node: roles.pop() if len(roles) == 1 else "mixed" for node, roles in seen.items() if roles}


def _role(value: Value) -> str:
    if isinstance(value, Node):
        return value.kind
    if isinstance(value, Special):
        if value.kind in ("shape", "dimension"):
            return "host"
        return value.kind if value.kind in _OBJECTS else "effect" if value.kind == "action" else "object"
    return "host"
