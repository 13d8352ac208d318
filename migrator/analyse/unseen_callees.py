"""Calls that give a tensor to a function which the analysis could not find, such as one that `exec` imported."""

from __future__ import annotations

import ast

from migrator.analyse.causes import is_from_a_library
from migrator.analyse.graphs import special_of
from migrator.analyse.machine import Machine
from migrator.analyse.values import Arguments, Host, Instance, Map, Node, Seq, Value, leaves, nodes_in, options


def result_of(vm: Machine, owner: Value, method: str, arguments: Arguments, site: ast.AST) -> Value | None:
    """The project's own function builds on the tensor, unless it also gets a session to run it in.

    `owner` is the callee itself if there is no `method`. The call has been reported, so this serves the general form.
    """
    if not isinstance(owner, Host) or not isinstance(site, ast.Call) or not any(map(_holds_tensor, arguments.all)):
        return None
    if is_from_a_library(owner):  # The report then stands, as for one of that library's functions.
        vm.trace.externals[site.func] = vm.frame.file, f"{owner.origin}.{method or '__call__'}"
        return None
    if any(special_of(leaf, "session") for leaf in leaves(*arguments.all)):
        return None
    # `copy` and `random` hand the project's own objects back.
    is_statement = isinstance(vm.frame.file.parents.get(site), ast.Expr)
    if (is_statement or "." in owner.origin) and method and not vm.sources.mention(f"def {method}("):
        return None
    return vm.node("tensor", site, arguments.all, "unknown", ["nest"])


def gives_tensor_to_parameter(vm: Machine, receiver: ast.expr, call: ast.Call) -> bool:
    """In a function that unseen code calls: whether a parameter's method gets a tensor, a list or a feed of them."""
    parameters = [one.arg for one in getattr(getattr(vm.frame.node, "args", None), "args", ())]
    if vm.frame.direct or getattr(receiver, "id", None) not in parameters:
        return False
    parts = (part for one in call.args for part in getattr(one, "elts", getattr(one, "keys", [one])))
    return any(_may_be_tensor(vm, part) for part in parts)


def _may_be_tensor(vm: Machine, node: ast.AST | None) -> bool:
    if isinstance(node, ast.Name):
        scope = vm.scope_with(node.id)
        return bool(scope and nodes_in(scope.names[node.id].value))
    attributes = (made for made in vm.trace.definitions if isinstance(made.owner, Instance))
    return isinstance(node, ast.Attribute) and (
        node.attr == "initializer" or any(made.name == node.attr and nodes_in(made.value) for made in attributes)
    )


def _holds_tensor(value: Value) -> bool:
    """Whichever way the program goes. A name that may also hold an array is no sign of graph code."""
    if isinstance(value, Seq | Map):
        items = value.items if isinstance(value, Seq) else [entry.value for entry in value.entries]
        return value.exact and any(map(_is_tensor, items))
    return _is_tensor(value)


def _is_tensor(value: Value) -> bool:
    return all(isinstance(option, Node) and option.kind != "variable" for option in options(value))
