"""`if not self.built: self.build()`, in a method that is called again and again.

After a loop that may not have run, the test is unknown. Yet only one call builds, and the first stands for it.
"""

from __future__ import annotations

import ast

from migrator.analyse.machine import Machine
from migrator.analyse.trace import LazyBuild
from migrator.analyse.values import Const, Node, Special, Value


def close(vm: Machine, statement: ast.If, made: list[Node]) -> None:
    """Notes an `if` whose body has just made placeholders, and has surely set what its test found unset."""
    owner, name = vm.frame.instance, _found_unset(statement.test)
    if owner is None or statement.orelse or name not in owner.names:
        return
    if any(node.kind == "input" for node in made) and _is_set(owner.names[name].value):
        start = vm.execution.start
        bindings = {key: one for key, one in owner.names.items() if one.definitions[-1].time > start}
        vm.trace.lazy_builds[statement, owner] = LazyBuild(vm.frame.file, owner, name, bindings, vm.tick())


def passes(vm: Machine, statement: ast.If) -> bool:
    """Whether an earlier execution stands for this one. If so, the instance has what that one gave it."""
    build = vm.trace.lazy_builds.get((statement, vm.frame.instance)) if vm.frame.instance else None
    if build is None:
        return False
    vm.forbid_summary()
    if not _is_untouched(build, build.name):
        return False
    for name, binding in build.bindings.items():
        if _is_untouched(build, name):
            vm.store(build.owner, name, binding)
    return True


def _is_untouched(build: LazyBuild, name: str) -> bool:
    """Whether the body may have run on the way here, and nothing has set the attribute since."""
    present, given = build.owner.names.get(name), build.bindings.get(name)
    if present is None or given is None or given.definitions[-1] not in present.definitions:
        return False
    return all(definition.time < build.time for definition in present.definitions)


def _found_unset(test: ast.expr) -> str:
    """`x`, of `self.x is None`, `not self.x` and `not hasattr(self, "x")`."""
    match test:
        case ast.Compare(ast.Attribute(ast.Name("self"), name), [ast.Is() | ast.Eq()], [ast.Constant(None)]):
            return name
        case ast.UnaryOp(ast.Not(), ast.Attribute(ast.Name("self"), name)):
            return name
        case ast.UnaryOp(ast.Not(), ast.Call(ast.Name("hasattr"), [ast.Name("self"), ast.Constant(str(name))])):
            return name
    return ""


def _is_set(value: Value) -> bool:
    return bool(value.value) if isinstance(value, Const) else isinstance(value, Node | Special)
