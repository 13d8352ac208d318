"""Cuts the program into units: the statements that move, or stay, as a whole.

Code that makes inputs or sessions, or runs the graph, is *open*: the plan works inside it. A unit is an outermost
statement that is not open, with all that it calls; or the fetch expression of a run.
"""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Collection, Set
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal, Protocol, TypeVar

from migrator.analyse.sources import SCOPE_NODES, File, inner_blocks
from migrator.analyse.trace import Execution, Frame, Trace
from migrator.analyse.values import Instance, Node, is_none, nodes_in
from migrator.dataflow.lists import Lists
from migrator.dataflow.syntax import is_elif

# host: plain Python. compute: part of steps. loose: a function that nothing calls.
Role = Literal["host", "compute", "fetch", "loose"]
_OPENING = frozenset({"session", "graph", "default"})
_NEVER_UNITS = (ast.Import, ast.ImportFrom, ast.Return, ast.Global, ast.Nonlocal, ast.Break, ast.Continue, ast.Raise)


class Happening(Protocol):
    @property
    def execution(self) -> Execution | None: ...


Item = TypeVar("Item", bound=Happening)


@dataclass(eq=False, repr=False)
class Unit:
    node: ast.AST
    file: File
    role: Role = "host"
    executions: list[Execution] = field(default_factory=list)

    @property
    def in_step(self) -> bool:
        return self.role != "host"

    @property
    def frame(self) -> Frame:
        return self.executions[0].frame

    def spans(self, node: ast.AST, file: File) -> bool:
        return file is self.file and encloses(self.node, node)


def encloses(outer: Any, inner: Any) -> bool:
    """By position, for two nodes of one file. A node without a position neither encloses nor is enclosed."""
    try:
        start = inner.lineno, inner.col_offset
        return (outer.lineno, outer.col_offset) <= start < (outer.end_lineno, outer.end_col_offset)
    except (AttributeError, TypeError):
        return False


def _jumps_out(statement: ast.AST, in_loop: bool = False) -> bool:
    if isinstance(statement, ast.Break | ast.Continue):
        return not in_loop
    if isinstance(statement, ast.Return):
        return True
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Yield | ast.YieldFrom)
    if isinstance(statement, SCOPE_NODES):
        return False
    in_loop = in_loop or isinstance(statement, ast.For | ast.While)
    return any(_jumps_out(inner, in_loop) for block in inner_blocks(statement) for inner in block)


def _opening_executions(trace: Trace) -> list[Execution | None]:
    """Those that make an input, a session or a graph, or that run the graph."""
    return [
        *(node.execution for node in trace.nodes if node.kind == "input"),
        *(special.execution for special in trace.specials if special.kind in _OPENING),
        *(run.execution for run in trace.runs),
        *(use.execution for use in trace.inspections if use.how == "load"),
    ]


def _returns_nothing(frame: Frame) -> bool:
    return all(map(is_none, frame.results))


def _builders(trace: Trace, live: Set[Node]) -> set[Frame]:
    """Calls of methods that leave live nodes in their instance's attributes, and return nothing."""
    calls = Counter((frame.node, frame.instance) for frame in trace.frames if frame.instance and not frame.speculative)
    builders = set()
    for definition in trace.definitions:
        frame, owner = definition.execution.frame, definition.owner
        if not isinstance(owner, Instance) or owner is not frame.instance or frame in builders:
            continue
        is_repeated = calls[frame.node, owner] > 1  # Such a method, as `add_layer` is, stays whole.
        if not is_repeated and _returns_nothing(frame) and not live.isdisjoint(nodes_in(definition.value)):
            builders.add(frame)
    return builders


def factory_methods(trace: Trace) -> set[ast.AST]:
    """Methods that make placeholders, and return a new network from each of several calls on one instance."""
    calls: dict[tuple[ast.AST, Instance], dict[Frame, None]] = defaultdict(dict)
    for node in trace.nodes:
        frame = node.execution.frame
        if node.kind == "input" and frame.instance and not frame.speculative and nodes_in(*frame.results):
            calls[frame.node, frame.instance][frame] = None
    found = set()
    for (method, _), (first, *others) in calls.items():
        if any(first.caller and other.caller and not other.caller.excludes(first.caller) for other in others):
            found.add(method)
    return found


class Units:
    def __init__(self, trace: Trace, live: Set[Node], opened: Set[ast.AST]) -> None:
        self.trace = trace
        self.open: set[ast.AST] = set(opened)  # statements, functions and modules
        self.models: set[Instance] = set()  # instances whose own methods are open
        self._opened: set[Execution] = set()
        self._open_up(live)
        self.by_node: dict[ast.AST, Unit] = {}
        self.outermost: dict[Execution, Execution | None] = {}
        self._cut()

    def _open_up(self, live: Set[Node]) -> None:
        for execution in _opening_executions(self.trace):
            self._open_around(execution)
        builders = _builders(self.trace, live)
        self.open.update(frame.node for frame in self.trace.frames if frame.function is None)
        changed = True
        while changed:
            changed = False
            for frame in self.trace.frames:
                if frame.node in self.open or (frame in builders and self._builds_model(frame)):
                    changed |= self._open_frame(frame)

    def _open_around(self, execution: Execution | None) -> None:
        while execution and execution not in self._opened:
            self._opened.add(execution)
            self.open.update((execution.node, execution.frame.node))
            execution = execution.parent

    def _open_frame(self, frame: Frame) -> bool:
        """Opens a function with its caller, its maker and its instance. Tells whether any of those three was new."""
        changed = frame.caller is not None and frame.caller not in self._opened
        self.open.add(frame.node)
        self._open_around(frame.caller)
        maker = frame.function.scope.frame if frame.function else None
        if maker and maker.node not in self.open and not frame.speculative:  # It reads that function's names.
            self.open.add(maker.node)
            changed = True
        if frame.instance and frame.instance not in self.models and not frame.instance.cls.is_test_case:
            self.models.add(frame.instance)
            changed = True
        return changed

    def _builds_model(self, frame: Frame) -> bool:
        return frame.instance in self.models and self._is_own_call(frame)

    def _is_own_call(self, frame: Frame) -> bool:
        """Whether only open code and the instance's other builders lie between this method and its statement."""
        caller = frame.caller
        while caller and caller.frame.node not in self.open:
            if caller.frame.instance is not frame.instance or not _returns_nothing(caller.frame):
                return getattr(frame.node, "name", "") == "__init__"
            caller = caller.frame.caller
        return True

    def _cut(self) -> None:
        fetching = {execution for run in self.trace.runs for execution in run.fetching}
        for execution in self.trace.executions:
            node, parent = execution.node, execution.parent
            outer = self.outermost.get(parent) if parent else None
            role: Role | None = None
            if execution in fetching:
                role = "fetch"
            elif outer is None and execution.frame.scope is None:  # A call that the analysis makes itself.
                role = None if node in self.open else "loose"
            elif outer is None and execution.frame.node in self.open and self._is_unit(execution):
                role = "host"
            if role:
                outer = execution
                if node not in self.by_node:
                    self.by_node[node] = Unit(node, execution.file, role)
                self.by_node[node].executions.append(execution)
            self.outermost[execution] = outer

    def _is_unit(self, execution: Execution) -> bool:
        node = execution.node
        if node in self.by_node:
            return True
        if node in self.open or not isinstance(node, ast.stmt) or isinstance(node, _NEVER_UNITS):
            return False
        if is_elif(node, execution.file) or (node in self.trace.shims and self._defines_only(node)) or _jumps_out(node):
            self.open.add(node)
            return False
        return True

    def _defines_only(self, shim: ast.stmt) -> bool:
        _, block = self.trace.shims[shim]
        return all(isinstance(statement, (*SCOPE_NODES, ast.Import, ast.ImportFrom)) for statement in block)

    def of(self, execution: Execution | None) -> Unit | None:
        outer = self.outermost.get(execution) if execution else None
        return self.by_node[outer.node] if outer else None

    def with_role(self, role: Role) -> list[Unit]:
        return [unit for unit in self.by_node.values() if unit.role == role]

    def role_of(self, execution: Execution | None) -> Role | None:
        unit = self.of(execution)
        return unit.role if unit else None

    def in_step(self, execution: Execution | None) -> bool:
        outer = self.outermost.get(execution) if execution else None
        return outer is not None and self.by_node[outer.node].role != "host"

    def index(self, items: Collection[Item]) -> dict[Execution, list[Item]]:
        """Events, nodes or definitions, by the execution of the unit in which they happen."""
        outermost, found = self.outermost, Lists[Execution, Item]()
        for execution, run in groupby(items, attrgetter("execution")):  # Those of one statement follow each other.
            if outer := outermost.get(execution):
                found.setdefault(outer, []).extend(run)
        return found
