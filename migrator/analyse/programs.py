"""Analyses programs that share files: their entry points first, then the code that those never reach."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from functools import partial

from migrator.analyse import functions, imports
from migrator.analyse.interpreter import Interpreter, start
from migrator.analyse.machine import Flow
from migrator.analyse.sources import File, Sources, inner_blocks
from migrator.analyse.trace import Frame, Trace
from migrator.analyse.values import Api, Arguments, Class, External, Function, Host, Instance, Scope, Special, Value

_MAX_PASSES = 4


def analyse(sources: Sources, entries: Sequence[File], stubs: Collection[ast.AST] = (), force: bool = True) -> Trace:
    """A branch that constants rule out is still the owner's code, so later passes run it too."""
    forced: set[ast.AST] = set()
    for _ in range(_MAX_PASSES):
        trace = Trace()
        machines = [start(sources, entry, trace, forced, stubs) for entry in entries]
        for vm in machines:
            _run_tests(vm)
        for vm in machines:
            _sweep(vm)
        skipped = _skipped_branches(trace) - forced
        if not skipped or not force:
            break
        forced |= skipped
    for vm in machines:
        _resolve_unvisited(vm)
    return trace


def _skipped_branches(trace: Trace) -> set[ast.AST]:
    busy = {node.execution.frame for node in trace.nodes} | {run.frame for run in trace.runs}
    busy |= {use.frame for use in trace.uses}
    functions_with_graph = {frame.node for frame in busy}
    skipped: set[ast.AST] = set()
    for execution in trace.executions:
        node = execution.node
        if isinstance(node, ast.If) and node not in trace.shims and node not in skipped:
            unseen = [block for block in inner_blocks(node) if block[0] not in trace.visited]
            if any(_may_matter(block, execution.frame.node in functions_with_graph) for block in unseen):
                skipped.add(node)
    skipped.update(
        node
        for node, function in trace.conditionals.items()
        if function in functions_with_graph and _is_skipped(node, trace)
    )
    return skipped


def _is_skipped(node: ast.IfExp, trace: Trace) -> bool:
    return node.body not in trace.visited or node.orelse not in trace.visited


def _may_matter(block: list[ast.stmt], near_graph: bool) -> bool:
    if isinstance(block[0], ast.Raise):
        return False
    return near_graph or any(isinstance(node, ast.Call) for statement in block for node in ast.walk(statement))


def _call_unprompted(
    vm: Interpreter, file: File, speculative: bool, site: ast.AST, callee: Value, *args: Value
) -> Value:
    vm.frame = Frame(file, site, speculative=speculative)
    execution = vm.begin(site)
    execution.node = ast.Pass()
    try:
        return vm.call(callee, Arguments(list(args), more=[Host()] if speculative else []), site, direct=False)
    finally:
        vm.finish(execution)


def _run_tests(vm: Interpreter) -> None:
    """A test runner calls each test method on a new instance, in a new graph."""
    for cls in [cls for cls in vm.classes if cls.is_test_case and cls.file and cls.node]:
        assert cls.file and cls.node
        for name in dict.fromkeys(name for own in cls.lineage for name in own.names if name.startswith("test")):
            case = Instance(vm.execution, cls=cls)
            vm.graphs[:] = [Special("graph")]
            for step in ("setUp", name, "tearDown"):
                method = functions.member(vm, case, step, cls.node)
                if any(step in own.names for own in cls.lineage):
                    _call_unprompted(vm, cls.file, False, cls.node, method)


def _sweep(vm: Interpreter) -> None:
    """Calls what nothing called, with unknown arguments."""
    tried: set[ast.AST] = set()
    while pending := [
        function
        for node, function in vm.functions.items()
        if node.args not in vm.trace.visited and node not in tried  # type: ignore[attr-defined]
    ]:
        called = {_called_name(node) for function in pending for node in ast.walk(function.node)}
        roots = [function for function in pending if getattr(function.node, "name", "") not in called] or pending[:1]
        for function in sorted(roots, key=lambda function: getattr(function.node, "name", "") != "__init__"):
            tried.add(function.node)
            if function.node.args not in vm.trace.visited:
                vm.maybe(partial(_speculate, vm, function))


def _called_name(node: ast.AST) -> str | None:
    return (getattr(node.func, "attr", None) or getattr(node.func, "id", None)) if isinstance(node, ast.Call) else None


def _speculate(vm: Interpreter, function: Function) -> Flow:
    owner, receiver = function.owner, list[Value]()
    if function.style == "property" and (stored := functions.getter_target(function.node)):
        bindings = [one.names[stored] for one in vm.instances if owner in one.cls.lineage and stored in one.names]
        vm.trace.getters[function.node] = {one.node for binding in bindings for one in binding.definitions}
        return Flow.NEXT
    if owner and function.style == "classmethod":
        receiver = [owner]
    elif owner and function.style != "staticmethod":
        instance = _instance_of(vm, owner, function)
        if function.node.args in vm.trace.visited:
            return Flow.NEXT
        receiver = [instance]
    _call_unprompted(vm, function.file, True, function.node, function, *receiver)
    return Flow.NEXT


def _instance_of(vm: Interpreter, cls: Class, function: Function) -> Value:
    is_constructor = getattr(function.node, "name", "") == "__init__"
    known = [instance for instance in vm.instances if cls in instance.cls.lineage]
    if known and not is_constructor:
        return known[-1]
    made = _call_unprompted(vm, function.file, True, function.node, cls)
    if isinstance(made, Instance):
        for journal in vm.journals:  # Its attributes are not in doubt: without the call it would not exist.
            for key in [key for key in journal if key[0] is made]:
                del journal[key]
    return made


def _resolve_unvisited(vm: Interpreter) -> None:
    """Code that no pass ran still gets its names resolved."""
    trace = vm.trace
    for module in vm.modules.values():
        file = module.file
        for node in file.parents if file else ():
            if file and isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                if node not in trace.references and node not in trace.externals:
                    value = imports.resolve(module, node)
                    if isinstance(value, Api | External) and _is_unreached(file, node, module, trace):
                        if isinstance(value, Api):
                            trace.references[node] = file, value
                        else:
                            trace.externals[node] = file, value.name


def _is_unreached(file: File, node: ast.AST, module: Scope, trace: Trace) -> bool:
    """Whether the name is the module's own, in code that never ran."""
    root = node
    while isinstance(root, ast.Attribute):
        root = root.value
    if root in trace.references or root in trace.externals:
        return True
    scope = file.scope_of(node)
    name = getattr(root, "id", "")
    bound_here = scope is not file.tree and any(
        isinstance(part, ast.arg)
        and part.arg == name
        or isinstance(part, ast.Name)
        and part.id == name
        and isinstance(part.ctx, ast.Store)
        for part in ast.walk(scope)
    )
    return not bound_here and (
        scope is not file.tree or len({d.node for d in trace.definitions if d.owner is module and d.name == name}) <= 1
    )
