"""The code that built-in passes have yet to change. Their changes were planned for it as it is, so it must stay so."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass

from migrator.plan.data.changes import Replacement
from migrator.plan.data.plan import Concern, Plan


@dataclass(frozen=True)
class Pending:
    """Each node comes with the last pass that needs it."""

    nodes: dict[ast.AST | None, Concern] = field(default_factory=dict)
    whole: dict[ast.AST | None, Concern] = field(default_factory=dict)  # those of them with all that is inside


def pending_after(done: Concern, plan: Plan) -> Pending:
    pending, order = Pending(), list(Concern)
    for concern in order[order.index(done) + 1 :]:
        for change in plan.changes[concern]:
            whole = [*_parts_of(change), *_callees_around(change.node, plan)]
            whole = [node for node in whole if node is not change.node or isinstance(change, Replacement)]
            pending.whole.update(dict.fromkeys(whole, concern))
            pending.nodes.update(dict.fromkeys([change.node, *whole], concern))
    return pending


def _parts_of(data: object) -> Iterator[ast.AST]:
    """All that a change names of the source."""
    if isinstance(data, ast.AST):
        yield data
    elif isinstance(data, tuple):
        for part in data:
            yield from _parts_of(part)
    elif is_dataclass(data):
        yield from _parts_of(tuple(getattr(data, one.name) for one in fields(data)))


def _callees_around(node: ast.AST, plan: Plan) -> Iterator[ast.AST]:
    """A change to a call or to its argument is right only for the function that is called."""
    parents = file.parents if (file := plan.file_of(node)) else {}
    parent = parents.get(node)
    for call in (node, parents[parent] if isinstance(parent, ast.keyword) else parent):
        if isinstance(call, ast.Call):
            yield call.func
