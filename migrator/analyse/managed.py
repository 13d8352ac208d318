"""Sessions that initialize or restore by themselves, and graphs that come from files."""

from __future__ import annotations

import ast

from migrator.analyse import graphs
from migrator.analyse.machine import Machine
from migrator.analyse.primitives import Handler
from migrator.analyse.values import Arguments, Special, Value, options
from migrator.api import lookup
from migrator.api.row import Row


def is_managed(value: Value, name: str = "") -> bool:
    """Whether it may be a session that a call with `name` in its own name made."""
    rows = (one.row for one in options(value) if isinstance(one, Special) and one.kind == "session")
    return any(row and name in row.name and "general" in row.traits for row in rows)


def _sets_variables(vm: Machine, site: ast.AST, session: Special | None) -> None:
    vm.special(
        "restore", getattr(site, "func", site), source=session, graph=session.graph if session else vm.graphs[-1]
    )
    vm.host_effect(site)


def _session(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    supervisors = [one for one in vm.trace.specials if one.kind == "supervisor" and row.name.startswith("supervisor")]
    session = vm.special("session", site, row=row, graph=supervisors[-1].graph if supervisors else vm.graphs[-1])
    _sets_variables(vm, site, session)
    return session


def _saver(vm: Machine, site: ast.AST) -> Special:
    return vm.special("saver", getattr(site, "func", site), row=lookup("tf.train.Saver"))


def _supervisor(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    graph = graphs.special_of(arguments.named(row, "graph"), "graph") or vm.graphs[-1]
    saver = graphs.special_of(arguments.named(row, "saver"), "saver") or _saver(vm, site)
    return vm.special("supervisor", site, row=row, graph=graph, keywords={"saver": saver})


def _meta_graph(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    vm.node("variable", site, (), "by name")
    return _saver(vm, site)


def _saved_model(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    vm.node("variable", site, (), "by name")
    _sets_variables(vm, site, graphs.special_of(arguments.get(0, "sess"), "session"))
    return vm.host(row.name)


HANDLERS: dict[str, Handler] = {
    **{f"tf.train.{kind}Session": _session for kind in ("Monitored", "MonitoredTraining", "SingularMonitored")},
    "supervisor.managed_session": _session,
    "supervisor.prepare_or_wait_for_session": _session,
    "tf.train.Supervisor": _supervisor,
    "tf.train.import_meta_graph": _meta_graph,
    "tf.saved_model.load": _saved_model,
}
