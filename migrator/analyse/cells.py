"""The project's subclasses of TensorFlow's cells: what they inherit, and what TensorFlow calls on them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse import members, operations
from migrator.analyse.machine import Machine
from migrator.analyse.trace import ApiCall
from migrator.analyse.values import NONE, Api, Arguments, Host, Instance, Method, Special, Value, nodes_in
from migrator.api import lookup

_METHODS = frozenset(["__init__", "__call__", "apply", "build", "call", "add_weight", "add_variable"])
_SETTINGS = frozenset(["name", "dtype", "built", "trainable", "scope_name"])


def adopt(vm: Machine, instance: Instance, arguments: Arguments, site: ast.AST) -> None:
    """Gives an instance of a cell class the part that TensorFlow's base class makes."""
    for base in instance.cls.foreign_bases:
        if isinstance(base, Api) and base.row and base.row.object_type == "cell":
            held = [] if instance.cls.defines("__init__") else arguments.all
            instance.base = vm.special("cell", site, held, row=base.row)
            vm.trace.api_calls.append(ApiCall(*vm.here(site), base.row, vm.graphs[-1], False, ()))
            return


def inherited(vm: Machine, cell: Instance, name: str, site: ast.AST) -> Value:
    assert cell.base
    if name in _METHODS:
        return Method(cell, name)
    if name in _SETTINGS or name.startswith("_"):
        return Host()
    return members.special_attribute(vm, cell.base, name, site)


def call_method(vm: Machine, cell: Instance, name: str, arguments: Arguments, site: ast.AST) -> Value:
    assert cell.base
    if name == "__init__":
        cell.base.held += arguments.all
        return NONE
    if name in ("add_weight", "add_variable", "build"):
        return vm.node("variable", site, (), name, initial=nodes_in(*arguments.all))
    results = [] if name == "call" else list(_own_part(vm, cell, arguments, site))
    row = lookup("cell.__call__")
    assert row
    return operations.apply_row(vm, row, Arguments([*arguments.all, *results]), site, cell.base)


def _own_part(vm: Machine, cell: Instance, arguments: Arguments, site: ast.AST) -> Iterator[Value]:
    vm.name_scopes.append(None)  # The cell opens a scope, whose name may get a number.
    try:
        for name, given in ("build", Arguments([Special("shape")])), ("call", arguments):
            if cell.cls.defines(name):
                yield vm.call(vm.attribute(cell, name, site), given, site, direct=False)
    finally:
        vm.name_scopes.pop()
