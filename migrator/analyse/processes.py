"""A process that starts before its parent has built anything has a graph of its own."""

from __future__ import annotations

import ast
from collections.abc import Callable

from migrator.analyse.machine import Machine
from migrator.analyse.values import Host, Value
from migrator.findings import Code

PROCESS = "multiprocessing.Process"


def is_apart(vm: Machine, site: ast.AST) -> bool:
    """Whether this call makes a process, which would inherit an empty graph."""
    _, name = vm.trace.externals.get(getattr(site, "func", site), (None, ""))
    return name == PROCESS and not any(graph.nodes for graph in vm.graphs)


def in_own_graph(vm: Machine, site: ast.AST, run: Callable[[], Value]) -> Value:
    outer = vm.graphs, vm.sessions
    vm.graphs, vm.sessions = [vm.special("graph", site, graph=None, keywords={"process": Host()})], []
    try:
        return run()
    finally:
        vm.graphs, vm.sessions = outer


def check_start(vm: Machine, process: Value, site: ast.AST) -> None:
    """By now it would inherit variables, and a forked TensorFlow 2 that has run anything can hang."""
    is_late = isinstance(process, Host) and process.origin == PROCESS and any(graph.nodes for graph in vm.graphs)
    if is_late and any("process" in one.keywords and one.nodes for one in vm.trace.specials if one.kind == "graph"):
        vm.report(site, Code.SESSIONS, "this process gets a copy of its parent's graph; start it before building that")
