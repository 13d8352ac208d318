"""Executes statements. A condition that is not known runs both ways; a loop of unknown length runs twice."""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Any

from migrator.analyse import containers, functions, graphs, imports, lazy_builds
from migrator.analyse.expressions import MAX_UNROLLED, assign, set_attribute
from migrator.analyse.machine import Flow, Machine
from migrator.analyse.operators import binary, truth
from migrator.analyse.sources import names_in, parents_under, statements_in, walk
from migrator.analyse.trace import Binding
from migrator.analyse.values import (
    NONE,
    Api,
    Arguments,
    Const,
    Host,
    Instance,
    Module,
    Namespace,
    Seq,
    Special,
    Value,
    join,
    leaves,
    nodes_in,
    options,
)

_LOOPS_RUN_TWICE = 4


def assignment(vm: Machine, statement: ast.Assign | ast.AnnAssign) -> None:
    if statement.value:
        value = vm.evaluate(statement.value)
        for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
            assign(vm, target, value)


def augmented(vm: Machine, statement: ast.AugAssign) -> None:
    target = statement.target
    write: Callable[[Value], None]
    if isinstance(target, ast.Attribute):
        owner = vm.evaluate(target.value)
        old = vm.attribute(owner, target.attr, target)
        write = partial(set_attribute, vm, owner, target.attr, site=target)
    elif isinstance(target, ast.Subscript):
        owner, index = vm.evaluate(target.value), vm.evaluate(target.slice)
        old = containers.get_item(vm, owner, index, target)
        write = partial(containers.set_item, vm, owner, index, site=target)
    else:
        old, write = vm.evaluate(target), partial(assign, vm, target)
    operand = vm.evaluate(statement.value)
    if isinstance(old, Seq) and old.kind == "list" and isinstance(statement.op, ast.Add):
        containers.extend(vm, old, *containers.elements(vm, operand, statement), statement)
        write(old)
    elif isinstance(old, Host) and not nodes_in(operand) and not isinstance(operand, Seq):
        old.root.changes.append(vm.execution)  # An array changes in place.
        write(old)
    else:
        if not isinstance(old, Const):
            vm.inspect(statement, old, "augment")
        write(binary(vm, statement.op, old, operand, statement))


def branching(vm: Machine, statement: ast.If) -> Flow:
    test = vm.evaluate(statement.test)
    answer = truth(vm, test, statement.test)
    if lazy_builds.passes(vm, statement):
        return Flow.NEXT
    first_node = len(vm.trace.nodes)
    flow = _run_branches(vm, statement, test, answer)
    if answer:
        lazy_builds.close(vm, statement, vm.trace.nodes[first_node:])
    return flow


def _run_branches(vm: Machine, statement: ast.If, test: Value, answer: bool | None) -> Flow:
    if answer is not None:
        taken = statement.body if answer else statement.orelse
        if isinstance(test, Const) and test.shim:
            vm.trace.shims[statement] = vm.frame.file, taken
            return vm.run_block(taken)
        # A constant at the top of a script is a setting that its owner edits, so both ways must work.
        if statement not in vm.forced and (vm.frame.function or "__name__" in names_in(statement.test)):
            _read_error_message(vm, statement.orelse if answer else statement.body)
            return vm.run_block(taken) if statement.orelse or not answer else _run_optional(vm, statement)
    vm.execution.undecided = True
    return vm.explore([partial(vm.run_block, statement.body), partial(vm.run_block, statement.orelse)])


def _read_error_message(vm: Machine, skipped: list[ast.stmt]) -> None:
    """No pass runs a branch that only raises. If it moves into a method, it still needs the settings that it names."""
    if skipped and isinstance(skipped[0], ast.Raise):
        for node in walk(skipped[0]):
            scope = vm.scope_with(node.id) if isinstance(node, ast.Name) else None
            if scope and isinstance(node, ast.Name) and isinstance(scope.names[node.id].value, Const | Host):
                vm.evaluate(node)


def _run_optional(vm: Machine, statement: ast.If) -> Flow:
    """With another setting, a name that the body binds again would keep its tensor. So later reads see both."""
    places: list[tuple[Namespace, str]] = [(vm.scope, name) for name in _assigned_in(statement)]
    if instance := vm.frame.instance:
        places += [(instance, name) for name in _attributes_set_in(statement)]
    before = {(owner, name): owner.names[name] for owner, name in places if name in owner.names}
    flow = vm.run_block(statement.body)
    for (owner, name), old in before.items():
        new = owner.names.get(name)
        if new and new is not old and nodes_in(old.value):
            vm.store(owner, name, Binding(new.value, tuple(dict.fromkeys(old.definitions + new.definitions))))
    return flow


@lru_cache
def _attributes_set_in(block: ast.stmt) -> set[str]:
    return {node.attr for node in walk(block) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}


@lru_cache
def _assigned_in(block: ast.stmt) -> set[str]:
    return {node.id for node in walk(block) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _repeat(vm: Machine, loop: ast.For | ast.AsyncFor | ast.While, iteration: Callable[[], Flow]) -> Flow:
    vm.execution.undecided = vm.execution.repeats = True
    for name in _assigned_in(loop):  # A counter takes more values than two rounds would show.
        binding = vm.scope.names.get(name)
        if binding and isinstance(binding.value, Const) and binding.value.value is not None:
            vm.store(vm.scope, name, Binding(Host("constant"), binding.definitions))
    vm.loop_depth += 1
    try:
        for _ in range(2 if vm.loop_depth <= _LOOPS_RUN_TWICE else 1):
            vm.maybe(iteration)
    finally:
        vm.loop_depth -= 1
    return vm.maybe(partial(vm.run_block, loop.orelse)) if loop.orelse else Flow.NEXT


@lru_cache
def _may_leave(loop: ast.stmt) -> bool:
    return any(isinstance(s, ast.Break | ast.Continue) for s in statements_in([loop], enter_scopes=False))


def _may_be_number(value: Value) -> bool:
    return isinstance(value, Host) or (isinstance(value, Const) and not isinstance(value.value, str))


def for_loop(vm: Machine, loop: ast.For | ast.AsyncFor) -> Flow:
    items, exact = containers.elements(vm, vm.evaluate(loop.iter), loop.iter)

    def iteration(item: Value) -> Flow:
        assign(vm, loop.target, item)
        return vm.run_block(loop.body)

    only_counts = loop not in vm.forced and all(map(_may_be_number, leaves(*items)))
    if not exact or len(items) > MAX_UNROLLED or only_counts:
        objects = [option for item in items for option in options(item)]
        if 1 < len(objects) <= MAX_UNROLLED and all(isinstance(option, Instance) for option in objects):
            return _repeat(vm, loop, lambda: min(map(iteration, objects)))
        return _repeat(vm, loop, lambda: iteration(join(items)))
    for item in items:
        flow = vm.maybe(partial(iteration, item)) if _may_leave(loop) else iteration(item)
        if flow in (Flow.RETURN, Flow.RAISE):
            return flow
    return vm.run_block(loop.orelse)


def while_loop(vm: Machine, loop: ast.While) -> Flow:
    def iteration() -> Flow:
        vm.evaluate(loop.test)
        return vm.run_block(loop.body)

    return _repeat(vm, loop, iteration)


def _tensorflow_names(vm: Machine, block: list[ast.stmt]) -> list[Api]:
    found: list[Value | None] = []
    for statement in statements_in(block):
        if isinstance(statement, ast.Import):
            found += [imports.outside(alias.name) for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            found += [imports.outside(f"{statement.module}.{alias.name}") for alias in statement.names]
    for statement in block:
        for node, parent in parents_under(statement).items():
            if isinstance(node, ast.Attribute) and not isinstance(parent, ast.Attribute):
                found.append(imports.resolve(vm.scope, node))
    return [value for value in found if isinstance(value, Api)]


def _shim_block(vm: Machine, statement: ast.Try) -> list[ast.stmt] | None:
    """The block that TensorFlow 1.15 runs, if this `try` only picks between TensorFlow's versions."""
    if len(statement.handlers) != 1 or statement.finalbody or statement.orelse:
        return None
    handler = statement.handlers[0]
    caught = ast.unparse(handler.type) if handler.type else "Exception"
    if not any(name in caught for name in ("Exception", "AttributeError", "ImportError", "NotFoundError", "TypeError")):
        return None
    if "errors." in caught or not (tried := _tensorflow_names(vm, statement.body)):
        return None
    if not all(api.row for api in tried):
        return handler.body
    is_twin = len(handler.body) == len(statement.body) and type(handler.body[0]) is type(statement.body[0])
    return statement.body if is_twin and _tensorflow_names(vm, handler.body) else None


def attempt(vm: Machine, statement: ast.Try) -> Flow:
    if (block := _shim_block(vm, statement)) is not None:
        vm.trace.shims[statement] = vm.frame.file, block
        return vm.run_block(block)

    def handle(handler: ast.ExceptHandler) -> Flow:
        if handler.type:
            vm.evaluate(handler.type)
        if handler.name:
            vm.bind(vm.scope, handler.name, Host(), handler)
        return vm.run_block(handler.body)

    flow = vm.run_block(statement.body)
    vm.execution.undecided = True
    branches: list[Callable[[], Flow]] = [partial(handle, handler) for handler in statement.handlers]
    flow = vm.explore([lambda: vm.run_block(statement.orelse) if flow is Flow.NEXT else flow, *branches])
    last = vm.run_block(statement.finalbody)
    return flow if last is Flow.NEXT else last


def _only_names(context: Value) -> bool:
    if isinstance(context, Special):
        return not nodes_in(*context.held) if context.kind == "controls" else context.kind in ("scope", "name_scope")
    return isinstance(context, Host) and context.origin == "tf.device"


def with_block(vm: Machine, statement: ast.With | ast.AsyncWith) -> Flow:
    vm.execution.only_names = True
    with ExitStack() as leaving:
        for item in statement.items:
            site = item.context_expr
            value = vm.evaluate(site)
            vm.execution.only_names &= _only_names(value)
            if special := next((option for option in options(value) if isinstance(option, Special)), None):
                value = leaving.enter_context(graphs.entered(vm, special))
            elif isinstance(value, Instance):
                leaving.callback(vm.call, vm.attribute(value, "__exit__", site), Arguments([Host()] * 3), site, False)
                value = vm.call(vm.attribute(value, "__enter__", site), Arguments(), site, direct=False)
            if item.optional_vars:
                assign(vm, item.optional_vars, value)
        return vm.run_block(statement.body)


def returning(vm: Machine, statement: ast.Return) -> Flow:
    vm.frame.results.append(vm.evaluate(statement.value) if statement.value else NONE)
    return Flow.RETURN


def raising(vm: Machine, statement: ast.Raise) -> Flow:
    if statement.exc:
        vm.evaluate(statement.exc)
    return Flow.RAISE


def expression(vm: Machine, statement: ast.Expr) -> None:
    vm.evaluate(statement.value)


def assertion(vm: Machine, statement: ast.Assert) -> None:
    truth(vm, vm.evaluate(statement.test), statement.test)
    if statement.msg:
        vm.evaluate(statement.msg)


def declaration(vm: Machine, statement: ast.Global | ast.Nonlocal) -> None:
    is_global = isinstance(statement, ast.Global)
    for name in statement.names:
        scope = vm.scope.outer
        while scope and not isinstance(scope, Module) and (is_global or name not in scope.names):
            scope = scope.outer
        if scope:
            vm.scope.declared[name] = scope


def deletion(vm: Machine, statement: ast.Delete) -> None:
    for target in statement.targets:
        if isinstance(target, ast.Subscript):
            containers.forget(vm, vm.evaluate(target.value), vm.evaluate(target.slice), target)
        else:
            reads = len(vm.trace.reads)
            vm.evaluate(target)
            for read in vm.trace.reads[reads:]:
                if read.node is target:
                    vm.trace.deletions.setdefault((read.owner, read.name), []).append(vm.tick())


def function_definition(vm: Machine, statement: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    value = functions.decorated(vm, functions.define(vm, statement), statement.decorator_list)
    vm.bind(vm.scope, statement.name, value, statement)


def matching(vm: Machine, statement: ast.Match) -> Flow:
    subject = vm.evaluate(statement.subject)
    vm.execution.undecided = True

    def run_case(case: ast.match_case) -> Flow:
        for node in walk(case.pattern):
            if isinstance(node, ast.MatchAs | ast.MatchStar) and node.name:
                vm.bind(vm.scope, node.name, join([Host(), *leaves(subject)]), node)
        return vm.run_block(case.body)

    return vm.explore([*(partial(run_case, case) for case in statement.cases), lambda: Flow.NEXT])


EXECUTORS: dict[str, Callable[[Machine, Any], Flow | None]] = {
    "Assign": assignment,
    "AnnAssign": assignment,
    "AugAssign": augmented,
    "Expr": expression,
    "Assert": assertion,
    "If": branching,
    "For": for_loop,
    "AsyncFor": for_loop,
    "While": while_loop,
    "Try": attempt,
    "TryStar": attempt,
    "With": with_block,
    "AsyncWith": with_block,
    "Match": matching,
    "Return": returning,
    "Raise": raising,
    "Break": lambda vm, statement: Flow.BREAK,
    "Continue": lambda vm, statement: Flow.CONTINUE,
    "Global": declaration,
    "Nonlocal": declaration,
    "Delete": deletion,
    "FunctionDef": function_definition,
    "AsyncFunctionDef": function_definition,
    "ClassDef": lambda vm, s: vm.bind(vm.scope, s.name, functions.define_class(vm, s), s),
    "Import": imports.import_modules,
    "ImportFrom": imports.import_names,
}
