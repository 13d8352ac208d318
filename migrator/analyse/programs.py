"""Analyses programs that share files: their entry points first, then the code that those never reach."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from functools import partial

from migrator.analyse import functions, imports
from migrator.analyse.interpreter import Interpreter, start
from migrator.analyse.machine import Flow
from migrator.analyse.sources import File, Sources, inner_blocks, walk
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
        skipped = (_skipped_branches(trace) | trace.counted) - forced
        if not skipped or not force:
            break
        forced |= skipped
    for vm in machines:
        for module in vm.modules.values():
            if module.file:
                _resolve_unvisited(module.file, module, trace)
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
            near_graph = execution.frame.node in functions_with_graph
            if any(_may_matter(block, near_graph) for block in unseen):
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
    return near_graph or any(isinstance(node, ast.Call) for statement in block for node in walk(statement))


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
                if cls.defines(step):
                    _call_unprompted(vm, cls.file, False, cls.node, method)


def _sweep(vm: Interpreter) -> None:
    """Calls what nothing called, with unknown arguments."""
    tried: set[ast.AST] = set()
    while pending := _uncalled(vm, tried):
        called = {_called_name(node) for function in pending for node in walk(function.node)}
        roots = [function for function in pending if function.own_name not in called] or pending[:1]
        for function in sorted(roots, key=lambda function: function.own_name != "__init__"):
            tried.add(function.node)
            if function.node.args not in vm.trace.visited:
                vm.maybe(partial(_speculate, vm, function))


def _uncalled(vm: Interpreter, tried: set[ast.AST]) -> list[Function]:
    untried = (function for node, function in vm.functions.items() if node not in tried)
    return [function for function in untried if function.node.args not in vm.trace.visited]


def _called_name(node: ast.AST) -> str | None:
    if not isinstance(node, ast.Call):
        return None
    return getattr(node.func, "attr", None) or getattr(node.func, "id", None)


def _speculate(vm: Interpreter, function: Function) -> Flow:
    owner, receiver = function.owner, list[Value]()
    if function.style == "property" and (stored := functions.getter_target(function.node)):
        instances = [instance for instance in vm.instances if owner in instance.cls.lineage]
        bindings = [instance.names[stored] for instance in instances if stored in instance.names]
        vm.trace.getters[function.node] = {store.node for binding in bindings for store in binding.definitions}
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
    is_constructor = function.own_name == "__init__"
    known = [instance for instance in vm.instances if cls in instance.cls.lineage]
    if known and not is_constructor:
        return known[-1]
    made = _call_unprompted(vm, function.file, True, function.node, cls)
    if isinstance(made, Instance):
        for journal in vm.journals:  # Its attributes are not in doubt: without the call it would not exist.
            for key in [key for key in journal if key[0] is made]:
                del journal[key]
    return made


def _resolve_unvisited(file: File, module: Scope, trace: Trace) -> None:
    """Code that no pass ran still gets its names resolved."""
    for node in file.parents:
        if not (type(node) is ast.Name or type(node) is ast.Attribute) or not isinstance(node.ctx, ast.Load):
            continue
        if node in trace.references or node in trace.externals:
            continue
        value = imports.resolve(module, node)
        if isinstance(value, Api) and _is_unreached(file, node, module, trace):
            trace.references[node] = file, value
        elif isinstance(value, External) and _is_unreached(file, node, module, trace):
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
    if scope is not file.tree:
        return not any(_binds(part, name) for part in walk(scope))
    return len({store.node for store in trace.definitions if store.owner is module and store.name == name}) <= 1


def _binds(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.arg):
        return node.arg == name
    return isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
