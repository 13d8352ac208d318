"""Marks builders, so that every tensor is made within one: a function, a block of statements, or an expression."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from migrator.analyse.names_by_text import is_setting
from migrator.analyse.sources import SCOPE_NODES, File, dotted_parts, inner_blocks, statements_in, walk
from migrator.analyse.trace import Execution, Frame, Problem, Refusal
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import paired
from migrator.findings import Code
from migrator.plan.general.graph_code import GraphCode, scope_around, within_scope

_CELL_BORDER = "# %%tf2-migrate"
_STAY = (*SCOPE_NODES, ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal, ast.Return, ast.Delete)


@dataclass(eq=False)
class Marked:
    functions: dict[ast.AST, File] = field(default_factory=dict)  # lambdas too
    blocks: list[tuple[File, list[ast.stmt]]] = field(default_factory=list)
    expressions: dict[ast.AST, File] = field(default_factory=dict)
    callees: set[ast.AST] = field(default_factory=set)  # of calls whose arguments run the graph
    inside: set[ast.AST] = field(default_factory=set)  # the statements of the blocks, and the expressions
    _frames: dict[Frame, bool] = field(default_factory=dict)

    def covers(self, node: ast.AST, file: File, frame: Frame) -> bool:
        """Whether this evaluation of the node happens within a builder."""
        is_inside = node in self.inside or not self.inside.isdisjoint(within_scope(node, file))
        return is_inside or frame.node in self.functions or self.is_called_by_builder(frame)

    def is_called_by_builder(self, frame: Frame) -> bool:
        if frame not in self._frames:
            caller: Execution | None = frame.caller if frame.function else None
            file = frame.call_file or (caller and caller.file)
            call = frame.call if file and frame.call in file.parents else caller and caller.node
            self._frames[frame] = bool(caller and file and call and self.covers(call, file, caller.frame))
        return self._frames[frame]


def mark_builders(code: GraphCode, removed: Container[ast.AST], files: list[File], facts: Facts) -> Marked:
    marker = _Marker(code, removed, facts)
    scopes = paired((scope_around(site, file), site) for site, file in code.sites.items())
    mentions = (node for file in files for node in file.parents if node not in facts.trace.references)
    names = {getattr(node, "attr", None) or getattr(node, "id", None) for node in mentions}
    # In the order of the calls, so that a caller is marked before its callees ask whether it was.
    for frame in facts.trace.frames:
        scope, marked = frame.node, marker.marked
        if scope not in scopes or scope in marked.functions or marked.is_called_by_builder(frame):
            continue
        if scope in code.running and not isinstance(scope, ast.Lambda):
            marker.divide(getattr(scope, "body", []), frame.file)
        elif scope in code.running:
            marker.wrap_sites(scope, frame.file)
        elif not frame.speculative or getattr(scope, "name", "") in names or _makes_inputs(frame, facts):
            marked.functions[scope] = frame.file
    for scope in (scope for scope in scopes if isinstance(scope, ast.ClassDef)):
        message = "this makes a tensor in the body of a class; make it in a method, or before the class"
        raise Refusal(Problem(code.sites[scopes[scope][0]], scopes[scope][0], Code.TENSOR_IN_CLASS, message))
    return marker.marked


def _makes_inputs(frame: Frame, facts: Facts) -> bool:
    return any(node.kind == "input" for node in facts.between(facts.trace.nodes, frame))


class _Marker:
    def __init__(self, code: GraphCode, removed: Container[ast.AST], facts: Facts) -> None:
        self.code, self.removed, self.marked = code, removed, Marked()
        self._divided: set[ast.AST] = set()
        self._runs = {run.node for run in facts.trace.runs}
        self._runs |= {frame.call for frame in facts.trace.frames if frame.call and frame.node in code.running}
        # A print is made on the first call only, and should not cut a builder in two.
        effects = (event for event in facts.trace.host_effects if not _is_print(event.node, event.execution.node))
        self._busy = {event.execution.node for event in effects}
        self._busy |= {frame.caller.node for frame in facts.trace.frames if frame.caller}
        self._effects = {
            node.site for node in facts.trace.nodes if node.kind == "effect" and not node.traits - {"valued"}
        }
        self._controls = {one.site for one in facts.trace.specials if one.kind == "controls"}

    def divide(self, body: list[ast.stmt], file: File) -> None:
        """Groups the statements that make tensors, with the light ones between them."""
        if not body or body[0] in self._divided:
            return
        self._divided.add(body[0])
        group: list[ast.stmt] = []
        for before, statement in zip([None, *body], body, strict=False):
            is_graph = statement in self.code.direct or statement in self.code.indirect
            fits = self._can_be_enclosed(statement) and (is_graph or self._is_light(statement))
            if not fits or _in_new_cell(before, statement, file):
                self._enclose(group, file)
                group = []
            if fits:
                group.append(statement)
            elif statement in self.code.direct and statement not in self.removed:
                self.wrap_sites(statement, file)
                for block in () if isinstance(statement, SCOPE_NODES) else inner_blocks(statement):
                    self.divide(block, file)
        self._enclose(group, file)

    def _enclose(self, group: list[ast.stmt], file: File) -> None:
        """If they only call functions that make tensors, those are marked instead."""
        graph = [at for at, one in enumerate(group) if one in self.code.direct or one in self.code.indirect]
        if any(statement in self.code.direct for statement in group):
            self.marked.blocks.append((file, group[graph[0] : graph[-1] + 1]))
            self.marked.inside.update(self.marked.blocks[-1][1])

    def _is_light(self, statement: ast.stmt) -> bool:
        """Whether repeating it costs nothing, and has no effect."""
        return statement in self.removed or self._busy.isdisjoint(statements_in([statement]))

    def _can_be_enclosed(self, statement: ast.stmt) -> bool:
        inner = list(statements_in([statement], enter_scopes=False))
        if not self.code.running.isdisjoint(inner) or isinstance(statement, _STAY) or _jumps_out(statement):
            return False
        is_tied = any(isinstance(one, ast.Return | ast.Global | ast.Nonlocal) or _imports_all(one) for one in inner)
        return not is_tied and not any(map(_needs_own_frame, walk(statement)))

    def wrap_sites(self, holder: ast.AST, file: File) -> None:
        """Makes a builder of each largest expression that has a site and no run, outside the holder's blocks."""
        own = (part for part in ast.iter_child_nodes(holder) if not isinstance(part, ast.stmt | ast.ExceptHandler))
        pending: list[ast.AST] = [holder.body] if isinstance(holder, ast.Lambda) else list(own)
        for node in pending:
            if node not in self.code.direct:
                continue
            if node in self._controls and isinstance(file.parents[node], ast.withitem):
                message = "this block both makes tensors and runs the graph, or leaves early; end it before that"
                raise Refusal(Problem(file, node, Code.BLOCK_WITH_RUN, message))
            if node in self.code.sites and self._can_be_wrapped(node):
                self.marked.expressions[node] = file
                self.marked.inside.add(node)
            elif node in self.code.sites and isinstance(node, ast.Call):  # Its arguments are evaluated first.
                self.marked.callees.update([] if node in self._effects else [node.func])
                pending += ast.iter_child_nodes(node)
            elif node in self.code.sites and self._runs.isdisjoint(walk(node)):
                message = "this makes a tensor from `eval`, `locals`, `super` or `yield`; give that value a name first"
                raise Refusal(Problem(file, node, Code.BUILT_FROM_RUN, message))
            elif node in self.code.sites:
                message = "this makes a tensor from the result of a run, in one expression; give that result a name"
                raise Refusal(Problem(file, node, Code.BUILT_FROM_RUN, message))
            else:
                pending += ast.iter_child_nodes(node)

    def _can_be_wrapped(self, node: ast.AST) -> bool:
        parts = walk(node)
        is_plain = not any(_needs_own_frame(part) or isinstance(part, ast.NamedExpr) for part in parts)
        return isinstance(node, ast.expr) and is_plain and self._runs.isdisjoint(parts)


def _is_print(call: ast.AST, statement: ast.AST) -> bool:
    is_whole = isinstance(statement, ast.Expr) and statement.value is call
    return is_whole and isinstance(call, ast.Call) and dotted_parts(call.func) == ["print"]


def _needs_own_frame(node: ast.AST) -> bool:
    """Whether it would mean something else in an inner function."""
    match node:
        case ast.Call(ast.Name("eval"), [text]):
            return not is_setting(text)
        case ast.Call(ast.Name("super" | "locals" | "vars"), []) | ast.Call(ast.Name("eval" | "exec")):
            return True
    return isinstance(node, ast.Yield | ast.YieldFrom | ast.Await)


def _imports_all(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*"


def _jumps_out(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Break | ast.Continue):
        return True
    blocks: Iterator[list[ast.stmt]] = inner_blocks(statement)
    if isinstance(statement, ast.For | ast.While):
        blocks = iter([statement.orelse])
    return not isinstance(statement, SCOPE_NODES) and any(map(_jumps_out, itertools.chain(*blocks)))


def _in_new_cell(before: ast.stmt | None, statement: ast.stmt, file: File) -> bool:
    between = file.lines[before.end_lineno : statement.lineno] if before else []
    return any(line.startswith(_CELL_BORDER) for line in between)
