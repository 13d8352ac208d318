"""Analyses programs that share files: their entry points first, then the code that those never reach."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from migrator.analyse import folding, functions
from migrator.analyse.causes import with_causes
from migrator.analyse.interpreter import Interpreter, start
from migrator.analyse.machine import LARGE_TRACE, Flow, Lessons
from migrator.analyse.off_path import unseen_graph_code
from migrator.analyse.repeats import lessons_for
from migrator.analyse.sources import File, Sources, per_node, statements_in, walk, ways_of
from migrator.analyse.trace import Frame, Problem, Refusal, Trace
from migrator.analyse.unvisited import resolve_unvisited
from migrator.analyse.values import Arguments, Class, Function, Host, Instance, Special, Value
from migrator.findings import Code
from migrator.workers import collect_garbage

_MAX_PASSES = 4
_MAX_GROUP = 600_000  # executions, as the first pass estimates them; the next would take a minute, and gigabytes
_OBJECTS_TO_SPARE = 9_000_000  # about 1 GiB; freeing a trace takes a quarter of the time that making it took


def analyse(
    sources: Sources,
    entries: Sequence[File],
    stubs: Collection[ast.AST] = (),
    force: bool = True,
    ends_early: Callable[[Trace], object] = lambda scouted: False,
) -> Trace:
    """A branch that constants rule out is still the owner's code, so later passes run it too.

    `ends_early` sees the trace of a pass that only scouted, and may make that the result.
    """
    lessons = lessons_for(sources, entries, stubs) if force else Lessons()
    for _ in range(_MAX_PASSES):
        trace, machines = _run_pass(sources, entries, lessons, stubs)
        is_large, has_scouted = machines[0].size > LARGE_TRACE, machines[0].is_scouting
        if len(entries) > 1 and machines[0].size > _MAX_GROUP:
            raise Refusal(_too_many(machines))
        if has_scouted and ends_early(trace):
            return trace
        skipped = (_skipped_branches(trace, lessons) | trace.counted) - lessons.forced if force else set()
        if not has_scouted and (not skipped or (is_large and skipped.isdisjoint(trace.counted))):
            break
        lessons.forced |= skipped
        lessons.may_scout, lessons.is_large = False, is_large
    resolve_unvisited([module for vm in machines for module in vm.modules.values()], trace)
    trace.problems = [*with_causes(trace, sources), *unseen_graph_code(trace, sources)]
    return trace


def _too_many(machines: list[Interpreter]) -> Problem:
    """It stands in the file that most of them share, since no one of them is at fault."""
    loaded = Counter(module.file for vm in machines for module in vm.modules.values() if module.file)
    file = max(loaded, key=lambda one: (loaded[one], len(one.text)))
    message = (
        f"this and other files tie {len(machines)} programs together, which pass the limit of {_MAX_GROUP:,} executed "
        "statements; --exclude those that you can do without, such as tests"
    )
    return Problem(file, file.tree, Code.LIMIT, message)


def _run_pass(
    sources: Sources, entries: Sequence[File], lessons: Lessons, stubs: Collection[ast.AST]
) -> tuple[Trace, list[Interpreter]]:
    """It starts over when a class is folded or unfolded, which happens to each at most once."""
    while True:
        collect_garbage(_OBJECTS_TO_SPARE)
        trace = Trace()
        lessons.experience.clear()
        lessons.scouted.clear()
        lessons.spared = 0
        with suppress(folding.Restart):
            machines = [start(sources, entry, trace, lessons, stubs) for entry in entries]
            for phase in (_run_tests, _sweep, folding.check):
                for vm in machines:
                    if len(entries) > 1 and vm.size > _MAX_GROUP:
                        return trace, machines
                    with vm.resumed():
                        phase(vm)
            return trace, machines


def _skipped_branches(trace: Trace, lessons: Lessons) -> set[ast.AST]:
    """It also notes the conditions within those branches, or each `elif` would take a pass of its own."""
    busy = {node.execution.frame for node in trace.nodes} | {run.frame for run in trace.runs}
    busy |= {use.frame for use in trace.uses}
    functions_with_graph = {frame.node for frame in busy}
    skipped: set[ast.AST] = set()
    ifs = {one.node: one.frame for one in trace.executions if type(one.node) is ast.If}
    for node, frame in ifs.items():
        unseen = [way for way in ways_of(node, frame.file) if way and way[0] not in trace.visited]
        near_graph = frame.node in functions_with_graph
        if node not in trace.shims and any(_may_matter(way, near_graph) for way in unseen):
            skipped.add(node)
            for inner in statements_in(chain(*unseen), enter_scopes=False):
                if isinstance(inner, ast.If):
                    ways = ways_of(inner, frame.file)
                    lessons.nested[inner] = [way for way in ways if way and _may_matter(way, near_graph)]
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
        called = set[str | None]().union(*(_called_names(function.node) for function in pending))
        roots = [function for function in pending if function.own_name not in called] or pending[:1]
        for function in sorted(roots, key=lambda function: function.own_name != "__init__"):
            tried.add(function.node)
            if function.node.args not in vm.trace.visited:
                vm.maybe(partial(_speculate, vm, function))


def _uncalled(vm: Interpreter, tried: set[ast.AST]) -> list[Function]:
    untried = (function for node, function in vm.functions.items() if node not in tried)
    return [function for function in untried if function.node.args not in vm.trace.visited]


@per_node
def _called_names(function: ast.AST) -> set[str | None]:
    callees = [node.func for node in walk(function) if type(node) is ast.Call]
    return {getattr(callee, "attr", None) or getattr(callee, "id", None) for callee in callees}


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
