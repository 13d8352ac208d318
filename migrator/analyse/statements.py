"""Executes statements. A condition that is not known runs both ways; a loop of unknown length runs twice."""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

from migrator.analyse import (
    backward,
    containers,
    functions,
    graphs,
    imports,
    lazy_builds,
    rounds,
    singletons,
    whole_lists,
)
from migrator.analyse.alternatives import perhaps_cut_short
from migrator.analyse.dimensions import is_dimension
from migrator.analyse.expressions import MAX_UNROLLED, assign, set_attribute
from migrator.analyse.machine import Flow, Machine, merged
from migrator.analyse.operators import binary, truth
from migrator.analyse.sources import (
    attributes_set_in,
    names_in,
    names_set_in,
    parents_under,
    per_node,
    statements_in,
    walk,
    ways_of,
)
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
    Node,
    Seq,
    Special,
    Value,
    join,
    leaves,
    nodes_in,
    options,
)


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
    if isinstance(old, Seq) and old.kind in ("list", "deque") and isinstance(statement.op, ast.Add):
        containers.extend(vm, old, *containers.elements(vm, operand, statement), statement)
        write(old)
    elif isinstance(old, Host) and not nodes_in(operand) and not isinstance(operand, Seq) and not is_dimension(operand):
        vm.change(old, vm.execution)  # An array changes in place.
        if old.origin.startswith("numpy."):  # It may be a view of another.
            vm.inspect(statement, old.root, "change")
        write(old)
    else:
        if not isinstance(old, Const):
            vm.inspect(statement, old, "augment")
        for one in options(old):  # Its other names see the change too.
            if isinstance(one, Seq) and one.kind in ("list", "set", "deque"):
                containers.extend(vm, one, operand.items if isinstance(operand, Seq) else [], False, statement)
            elif isinstance(one, Host) and one.origin.startswith("numpy.") and not nodes_in(operand):
                containers.change_host(vm, one, [], statement)
        write(binary(vm, statement.op, old, operand, statement))


def branching(vm: Machine, statement: ast.If) -> Flow:
    test = vm.evaluate(statement.test)
    answer = truth(vm, test, statement.test)
    if vm.trace.lazy_builds and lazy_builds.passes(vm, statement):
        return Flow.NEXT
    first_node = len(vm.trace.nodes)
    flow = _run_branches(vm, statement, test, answer)
    if answer and len(vm.trace.nodes) > first_node:
        lazy_builds.close(vm, statement, vm.trace.nodes[first_node:])
    return flow


def _run_branches(vm: Machine, statement: ast.If, test: Value, answer: bool | None) -> Flow:
    if answer is not None:
        taken = statement.body if answer else statement.orelse
        if isinstance(test, Const) and test.shim:
            vm.trace.shims[statement] = vm.frame.file, taken
            return vm.run_block(taken)
        skipped = statement.orelse if answer else statement.body
        if not vm.frame.speculative and not vm.execution.branches:
            vm.trace.usual_branches.update(taken[:1])
        # A constant at the top of a script is a setting that its owner edits, so both ways must work.
        if not _is_forced(vm, statement, ways_of(statement, vm.frame.file)[1 if answer else 0]) and (
            vm.frame.function or "__name__" in names_in(statement.test)
        ):
            _read_error_message(vm, skipped)
            return vm.run_block(taken) if statement.orelse or not answer else _run_optional(vm, statement)
    vm.execution.undecided = True
    otherwise = partial(vm.run_block, statement.orelse) if statement.orelse else None
    if answer is None and (read := singletons.tested_for_none(vm, statement.test)):
        otherwise = partial(singletons.run_without_none, vm, read, statement.orelse)
    return vm.explore((partial(vm.run_block, statement.body), otherwise))


def _is_forced(vm: Machine, statement: ast.If, skipped: list[ast.stmt]) -> bool:
    is_new = bool(skipped) and skipped[0] not in vm.trace.visited
    if is_new and skipped in vm.lessons.nested.get(statement, ()):
        vm.forced.add(statement)
    if statement not in vm.forced:
        return False
    # No setting decides a value's type. In a large program it is enough that such a branch runs once.
    return is_new or not (vm.lessons.is_large and _tests_type(statement))


def _tests_type(statement: ast.If) -> bool:
    return isinstance(statement.test, ast.Call) and getattr(statement.test.func, "id", "") == "isinstance"


def _read_error_message(vm: Machine, skipped: list[ast.stmt]) -> None:
    """No pass runs a branch that only raises. If it moves into a method, it still needs the settings that it names."""
    if skipped and isinstance(skipped[0], ast.Raise):
        for node in walk(skipped[0]):
            scope = vm.scope_with(node.id) if isinstance(node, ast.Name) else None
            if scope and isinstance(node, ast.Name) and isinstance(scope.names[node.id].value, Const | Host):
                vm.evaluate(node)


def _run_optional(vm: Machine, statement: ast.If) -> Flow:
    """With another setting, a name that the body binds again would keep its tensor. So later reads see both."""
    places: list[tuple[Namespace, str]] = [(vm.scope, name) for name in names_set_in(statement)]
    if instance := vm.frame.instance:
        places += [(instance, name) for name in attributes_set_in(statement)]
    before = {(owner, name): owner.names[name] for owner, name in places if name in owner.names}
    flow = vm.run_block(statement.body)
    for (owner, name), old in before.items():
        new = owner.names.get(name)
        if new and new is not old and nodes_in(old.value):
            vm.store(owner, name, Binding(new.value, tuple(dict.fromkeys(old.definitions + new.definitions))))
    return flow


def _repeat(vm: Machine, loop: ast.For | ast.AsyncFor | ast.While, iteration: Callable[[], Flow]) -> Flow:
    vm.execution.undecided = vm.execution.repeats = True
    for name in names_set_in(loop):  # A counter takes more values than two rounds would show.
        binding = vm.scope.names.get(name)
        if binding and isinstance(binding.value, Const) and binding.value.value is not None:
            vm.store(vm.scope, name, Binding(Host("constant"), binding.definitions))
    rounds.loop(vm, loop, iteration)
    return vm.maybe(partial(vm.run_block, loop.orelse)) if loop.orelse else Flow.NEXT


@per_node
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
        first_mutation = len(vm.trace.mutations)
        flow = _repeat(vm, loop, lambda: iteration(join(items)))
        whole_lists.confirm_loop(vm, loop, first_mutation)
        return flow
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


@per_node
def _outside_mentions(statement: ast.stmt) -> tuple[list[str], list[ast.Attribute]]:
    """The dotted names that it imports, and those that it spells out."""
    imported = []
    for inner in statements_in([statement]):
        if isinstance(inner, ast.Import):
            imported += [alias.name for alias in inner.names]
        elif isinstance(inner, ast.ImportFrom) and not inner.level:
            imported += [f"{inner.module}.{alias.name}" for alias in inner.names]
    below = parents_under(statement).items()
    return imported, [node for node, up in below if type(node) is ast.Attribute and type(up) is not ast.Attribute]


def _tensorflow_names(vm: Machine, block: list[ast.stmt]) -> list[Api]:
    found: list[Value | None] = []
    for imported, spelled in map(_outside_mentions, block):
        found += map(imports.outside, imported)
        found += [imports.resolve(vm.scope, node) for node in spelled]
    return [value for value in found if isinstance(value, Api)]


@per_node
def _may_be_shim(statement: ast.Try) -> bool:
    if len(statement.handlers) != 1 or statement.finalbody or statement.orelse:
        return False
    kind = statement.handlers[0].type
    caught = ast.unparse(kind) if kind else "Exception"
    names = ("Exception", "AttributeError", "ImportError", "NotFoundError", "TypeError")
    return "errors." not in caught and any(name in caught for name in names)


def _shim_block(vm: Machine, statement: ast.Try) -> list[ast.stmt] | None:
    """The block that TensorFlow 1.15 runs, if this `try` only picks between TensorFlow's versions."""
    if not _may_be_shim(statement) or not (tried := _tensorflow_names(vm, statement.body)):
        return None
    handler = statement.handlers[0]
    if not all(map(imports.is_there, tried)):
        return handler.body
    is_twin = len(handler.body) == len(statement.body) and type(handler.body[0]) is type(statement.body[0])
    is_version_test = (is_twin and _tensorflow_names(vm, handler.body)) or _guards_imports(statement, tried)
    return statement.body if is_version_test else None


def _guards_imports(statement: ast.Try, tried: list[Api]) -> bool:
    """Whether the body only imports parts of TensorFlow, for which the handler has substitutes."""
    aliases = [alias for one in statement.body for alias in getattr(one, "names", ())]
    others = (one for one in statement.body if not isinstance(one, ast.Import | ast.ImportFrom))
    only_imports = all(isinstance(getattr(one, "value", None), ast.Constant) for one in others)
    in_handler = statement.handlers[0].body
    bound = {getattr(one, "name", "") for one in in_handler}.union(*map(names_in, in_handler))
    is_replaced = any((alias.asname or alias.name) in bound for alias in aliases)
    return only_imports and is_replaced and len(aliases) == len(tried) and all(one.name != "tf" for one in tried)


def attempt(vm: Machine, statement: ast.Try) -> Flow:
    if (block := _shim_block(vm, statement)) is not None:
        vm.trace.shims[statement] = vm.frame.file, block
        return vm.run_block(block)

    def handle(handler: ast.ExceptHandler) -> Flow:
        for name, binding in earlier.items() if len(vm.trace.runs) == runs else ():  # The body may have left it so.
            if (present := vm.scope.names.get(name)) is not binding:
                vm.store(vm.scope, name, merged([binding, present]))
        if handler.type:
            vm.evaluate(handler.type)
        if handler.name:
            vm.bind(vm.scope, handler.name, Host(), handler)
        return vm.run_block(handler.body)

    earlier = {name: binding for name, binding in vm.scope.names.items() if type(binding.value) is Node}
    runs = len(vm.trace.runs)
    with perhaps_cut_short(vm) if statement.handlers else nullcontext():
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
    value = vm.evaluate(statement.value) if statement.value else NONE
    if vm.frame.function and vm.frame.function.style == backward.STYLE:
        value = backward.without_backward(vm, value, statement.value or statement)
    vm.frame.results.append(value)
    return Flow.RETURN


def raising(vm: Machine, statement: ast.Raise) -> Flow:
    if statement.exc:
        vm.evaluate(statement.exc)
    return Flow.RAISE


def expression(vm: Machine, statement: ast.Expr) -> None:
    vm.evaluate(statement.value)


def assertion(vm: Machine, statement: ast.Assert) -> None:
    test = vm.evaluate(statement.test)
    if isinstance(test, Const) and test.shim:  # It asked for a release of TensorFlow 1.
        vm.trace.shims[statement] = vm.frame.file, []
        return
    truth(vm, test, statement.test)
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
            if not isinstance(target, ast.Name) or target.id in vm.scope.declared:
                vm.forbid_summary()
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

    return vm.explore([*(partial(run_case, case) for case in statement.cases), None])


EXECUTORS: dict[type, Callable[[Machine, Any], Flow | None]] = {
    ast.Assign: assignment,
    ast.AnnAssign: assignment,
    ast.AugAssign: augmented,
    ast.Expr: expression,
    ast.Assert: assertion,
    ast.If: branching,
    ast.For: for_loop,
    ast.AsyncFor: for_loop,
    ast.While: while_loop,
    ast.Try: attempt,
    getattr(ast, "TryStar", ast.Try): attempt,  # Python 3.10 lacks it.
    ast.With: with_block,
    ast.AsyncWith: with_block,
    ast.Match: matching,
    ast.Return: returning,
    ast.Raise: raising,
    ast.Break: lambda vm, statement: Flow.BREAK,
    ast.Continue: lambda vm, statement: Flow.CONTINUE,
    ast.Global: declaration,
    ast.Nonlocal: declaration,
    ast.Delete: deletion,
    ast.FunctionDef: function_definition,
    ast.AsyncFunctionDef: function_definition,
    ast.ClassDef: lambda vm, s: vm.bind(vm.scope, s.name, functions.define_class(vm, s), s),
    ast.Import: imports.import_modules,
    ast.ImportFrom: imports.import_names,
}
