"""Freezing asks for tensors by name. Where the program also holds them, it is a run of those tensors."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse import graphs
from migrator.analyse.graph_names import GraphNames
from migrator.analyse.machine import Machine
from migrator.analyse.primitives import Handler
from migrator.analyse.trace import Freezing
from migrator.analyse.values import Arguments, Instance, Node, Scope, Seq, Value, options, text_of, upstream
from migrator.api.library.sessions import FREEZE
from migrator.api.row import Row


def _freeze_by_name(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    session = graphs.special_of(arguments.named(row, "sess"), "session")
    listed = arguments.named(row, "output_node_names")
    holders = []
    # Should the program get the general form after all, that form looks for the names in the newest graph.
    newest = vm.trace.nodes[-1].graph if vm.trace.nodes else None
    if session and newest and session.graph is newest and isinstance(listed, Seq) and listed.exact:
        names, visible = GraphNames(newest, vm.trace), dict(_visible(vm))
        for named in (names.find(text_of(item) or "") for item in listed.items):
            fitting = {text: options(value) for text, value in visible.items() if _fits(value, named)}
            holders.append({text: not set(named).isdisjoint(held) for text, held in fitting.items()})
    vm.trace.freezings.append(Freezing(*vm.here(site), holders))
    return vm.host(row.name)


def _visible(vm: Machine) -> Iterator[tuple[str, Value]]:
    """The names that code can use here, and the attributes of the objects among them."""
    scopes: list[Scope] = [vm.scope]
    while outer := scopes[0].outer:
        scopes.insert(0, outer)
    for name, binding in {name: binding for scope in scopes for name, binding in scope.names.items()}.items():
        yield name, binding.value
        if isinstance(binding.value, Instance):
            yield from ((f"{name}.{member}", held.value) for member, held in binding.value.names.items())


def _fits(value: Value, named: list[Node]) -> bool:
    """Whether the value is the named tensor on each way through the program that makes one."""
    return bool(named) and all(
        isinstance(one, Node)
        and (one in named or all(one.execution.excludes(node.execution) for node in named))
        and _stands_alone(one)
        for one in options(value)
    )


def _stands_alone(node: Node) -> bool:
    """Whether it is a tensor that needs only placeholders and the values of variables."""
    needed = upstream([node])
    return node.kind == "tensor" and not any(
        one.kind == "effect" or "table" in one.op or "iterator" in one.op for one in needed
    )


def freezing_run(vm: Machine, call: ast.Call) -> Value:
    session, tensors, _ = call.args
    owner = vm.evaluate(session)
    fetch, execution = graphs.fetching(vm, tensors)
    graphs.run(vm, "freeze", owner, fetch, [execution], None, call)
    run = vm.trace.runs[-1]
    run.fed = run.surely_fed = sorted(
        (one for one in upstream(run.nodes) if one.kind == "input"), key=lambda one: one.time
    )
    return vm.host(FREEZE.name)


HANDLERS: dict[str, Handler] = {"tf.graph_util.convert_variables_to_constants": _freeze_by_name}
