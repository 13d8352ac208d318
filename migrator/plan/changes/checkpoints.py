"""Where variables get their values from: savers, and the initializers that a program still needs."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import argument
from migrator.analyse.trace import Trace
from migrator.analyse.values import Special
from migrator.plan.data.changes import Change, Insert, Remove, Rename, Substitute
from migrator.plan.data.models import Reset
from migrator.plan.data.values import Container
from migrator.plan.sessions import Sessions, has_op_seeds, name_of

_RENAMED = {"initialize_all_variables": "global_variables_initializer", "initialize_variables": "variables_initializer"}


def change_checkpoints(sessions: Sessions, trace: Trace) -> Iterator[Change]:
    resets = (Reset("initialization"),) * sessions.asks_if_initialized + (Reset("draws"),) * has_op_seeds(trace)
    with_session: set[Special | None] = set()
    for special in trace.specials:
        site, name = special.site, name_of(special).removeprefix("tf.")
        if special.kind == "action" and site in sessions.kept_initializers and isinstance(site, ast.Call):
            if name in ("group", "tables_initializer"):
                yield Substitute(site, Container("list", tuple(site.args) if name == "group" else ()))
            else:
                yield Rename(site.func, f"support.{_RENAMED.get(name, name)}")
        elif name == "tables_initializer" and site and site in sessions.kept_initializers:  # That of one table.
            yield Substitute(site, Container("list", ()))
        elif special.kind in ("save", "restore") and isinstance(site, ast.Call):
            yield from map(Remove, filter(None, [argument(site, 0, "sess")]))
        elif special.kind == "session" and special.execution and special.source is None:
            if special.graph in with_session and resets and isinstance(special.execution.node, ast.stmt):
                yield Insert(special.execution.node, resets)
            with_session.add(special.graph)
