"""Unsupported code that is never called, or is behind an option, may become a `raise`, so that the rest converts."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from weakref import WeakKeyDictionary

from migrator.analyse.sources import File, dotted_parts, inner_blocks, names_in, names_set_in, per_node, walk
from migrator.analyse.trace import Execution, Frame, Problem, Trace
from migrator.findings import Code
from migrator.plan.default_path import runs_by_default

_MAX_OPTIONAL_LINES = 30
_DOTTED_TEXT = re.compile(r"""['"](?:\w+\.)*(\w+)[.:](\w+)['"]""")
_NEVER = (Code.CHECK, Code.INTERNAL, Code.LIMIT, Code.BLOCKED, Code.UNINITIALIZED, Code.SESSIONS)
_called: WeakKeyDictionary[Trace, set[ast.AST]] = WeakKeyDictionary()  # Each problem may be asked about alone.


def stubs_for(problems: Iterable[Problem], trace: Trace) -> tuple[dict[ast.stmt, str], list[Problem]] | None:
    """The statements to comment out, each with the message of the `raise` after it; or None if any problem has none."""
    if (called := _called.get(trace)) is None:
        called = _called[trace] = {frame.node for frame in trace.frames if not frame.speculative}
        called |= trace.called_back
        while more := _called_out_of_sight(trace, called) - called:
            called |= more
    stubs: dict[ast.stmt, str] = {}
    findings = []
    for problem in problems:
        if problem.code in _NEVER:
            return None
        uncalled = _uncalled_body(problem, called)
        block = uncalled or _optional_branch(problem, trace)
        if not block or runs_by_default(block[0], trace):
            return None
        if block[0] not in stubs:
            stubs |= dict.fromkeys(block, "")
            stubs[block[-1]] = "not migrated from TensorFlow 1: see the lines above"
            where = "nothing calls" if uncalled else "an option selects"
            message = f"code that {where} now raises NotImplementedError, since {problem.message}"
            findings.append(Problem(problem.file, problem.node, Code.STUBBED, message))
    return (stubs, findings) if _leaves_enough_runs(stubs, trace) else None


def _called_out_of_sight(trace: Trace, called: set[ast.AST]) -> set[ast.AST]:
    """What TensorFlow calls, a text such as "train.main" names, or an unknown object may have; with its callees."""
    files = {frame.file for frame in trace.frames}
    texts = {name for file in files for name in _DOTTED_TEXT.findall(file.text)}
    stems = {file: file.path.removesuffix(".py").rpartition("/")[2] for file in files}
    asked = {name for function, name in trace.unknown_members if function in called and not name.startswith("__")}
    reached: set[Frame] = set()
    for frame in trace.frames:  # A caller comes before its callees.
        name = getattr(frame.node, "name", "")
        is_named = (stems[frame.file], name) in texts or name in asked
        if is_named or frame.node in trace.called_back or (frame.caller and frame.caller.frame in reached):
            reached.add(frame)
    return {frame.node for frame in reached}


def run_sites(trace: Trace) -> set[ast.AST]:
    return {run.node for run in trace.runs if not run.frame.speculative}


def _leaves_enough_runs(stubs: Mapping[ast.stmt, str], trace: Trace) -> bool:
    """Whether at least half of the program's runs still happen."""
    real = [run for run in trace.runs if not run.frame.speculative]
    left = [run for run in real if not any(outer.node in stubs for outer in run.execution.chain())]
    return bool(left) and len(left) * 2 >= len(real)


def left_out(trace: Trace, stubs: Mapping[ast.stmt, str]) -> set[ast.AST]:
    """The nodes that the output will not have: those of stubs, and of the parts of a version check that go."""
    dropped: list[ast.AST] = list(stubs)
    for shim, (_, kept) in trace.shims.items():
        dropped += [statement for block in inner_blocks(shim) if block is not kept for statement in block]
        if isinstance(shim, ast.If | ast.Assert):
            dropped.append(shim.test)
    return {node for root in dropped for node in walk(root)}


def bound_in_stubs(file: File, stubs: Iterable[ast.stmt]) -> set[str]:
    """Other code may go on reading these names: a run that would have bound them has stopped at the `raise`."""
    own = [statement for statement in stubs if statement in file.parents]
    named = (node for one in own for node in walk(one) if isinstance(node, ast.alias | ast.FunctionDef | ast.ClassDef))
    defined = {(getattr(node, "asname", None) or node.name).partition(".")[0] for node in named}
    return defined.union(*map(names_set_in, own))


def _uncalled_body(problem: Problem, called: set[ast.AST]) -> list[ast.stmt] | None:
    """The body of the outermost function around the problem that nothing calls."""
    around = problem.file.ancestors(problem.node)
    functions = [node for node in around if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    function = next((node for node in reversed(functions) if node not in called), None)
    if function is None or not any(problem.file.contains(statement, problem.node) for statement in function.body):
        return None
    return _without_docstring(function)


def _optional_branch(problem: Problem, trace: Trace) -> list[ast.stmt] | None:
    """The branch that an option selects, or the body of a function that only such branches call."""
    if block := _option_around(problem.node, problem.file, trace):
        return block
    function = next((node for node in problem.file.ancestors(problem.node) if isinstance(node, ast.FunctionDef)), None)
    callers = [frame.caller for frame in trace.frames if frame.node is function and frame.caller]
    if function and callers and all(_is_behind_option(one, trace) for one in callers):
        return _without_docstring(function)
    return None


def _is_behind_option(execution: Execution, trace: Trace) -> bool:
    return any(_option_around(outer.node, outer.file, trace) for outer in execution.chain())


def _option_around(node: ast.AST, file: File, trace: Trace) -> list[ast.stmt] | None:
    """Not a branch that the program takes as it is written."""
    block = _branch_around(node, file)
    return block if block and block[0] not in trace.usual_branches else None


def _without_docstring(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.stmt]:
    start = 0 if ast.get_docstring(function) is None else 1
    return function.body[start:]


@per_node
def _branch_around(node: ast.AST, file: File) -> list[ast.stmt] | None:
    inner = node
    for outer in file.ancestors(node):
        if isinstance(outer, ast.FunctionDef | ast.ClassDef):
            break
        if isinstance(outer, ast.If) and isinstance(inner, ast.stmt) and _is_option(outer, file):
            block = file.block_of(inner)
            is_elif = block is outer.orelse and isinstance(inner, ast.If) and len(block) == 1
            if not is_elif and (block[-1].end_lineno or 0) - block[0].lineno < _MAX_OPTIONAL_LINES:
                return block
        inner = outer
    return None


@per_node
def _is_option(statement: ast.If, file: File) -> bool:
    """Whether the condition only looks at settings, as opposed to the progress of a loop or the state of a file."""
    if any(isinstance(node, ast.Call | ast.BinOp | ast.Subscript) for node in walk(statement.test)):
        return False
    comparisons = (node for node in walk(statement.test) if isinstance(node, ast.Compare))
    if any(isinstance(one.ops[0], ast.In | ast.NotIn) and dotted_parts(one.comparators[0]) for one in comparisons):
        return False
    loops = [node for node in file.ancestors(statement) if isinstance(node, ast.For | ast.While)]
    changing = {
        node.id
        for loop in loops
        for node in walk(loop)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    return names_in(statement.test).isdisjoint({"__name__", *changing}) and not _tests_state(statement.test, file)


def _tests_state(test: ast.expr, file: File) -> bool:
    """Whether it reads an attribute of `self` that is set in several places."""
    tested = {
        node.attr for node in walk(test) if isinstance(node, ast.Attribute) and dotted_parts(node)[:1] == ["self"]
    }
    if not tested:
        return False
    stores = (node for node in file.parents if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    setters = Counter(store.attr for store in stores if store.attr in tested)
    return any(count > 1 for count in setters.values())
