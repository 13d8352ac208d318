"""Small rewordings of the source that let the plan work on one statement at a time."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection
from typing import NoReturn

from migrator.analyse.sources import File, dotted_parts, names_in
from migrator.analyse.trace import Execution, Run, Trace
from migrator.analyse.values import Node, Seq
from migrator.plan.flow.facts import Facts
from migrator.plan.names import Names
from migrator.plan.retries import Restate

_LAZY = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.IfExp, ast.BoolOp)
_Simple = ast.Assign | ast.AugAssign | ast.Return | ast.Expr


def _span(file: File, node: ast.stmt | ast.expr) -> tuple[int, int]:
    """Offsets into the text. Those of the syntax tree count bytes."""
    assert node.end_lineno is not None and node.end_col_offset is not None
    lines = file.text.split("\n")

    def offset(line: int, column: int) -> int:
        return sum(map(len, lines[: line - 1])) + line - 1 + len(lines[line - 1].encode()[:column].decode())

    return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)


def name_part(node: Node, trace: Trace, open_functions: set[ast.AST]) -> None:
    """`x = placeholder() / 255` and `return x, f(x)` each become two statements."""
    statement, file = node.execution, node.execution.frame.file
    part: ast.AST = node.site
    while statement.frame.node not in open_functions and statement.frame.caller and statement.frame.call:
        part, statement = statement.frame.call, statement.frame.caller
        file = statement.frame.file
    whole = statement.node
    if not isinstance(whole, _Simple) or not file.contains(whole, part):
        return
    opening = _opening_sites(trace, open_functions)
    inner = next((one for one in ast.walk(part) if one in opening), None)
    part = inner or _widened(part, whole, file, opening, trace)
    if not isinstance(part, ast.expr) or _is_target(part) or _is_lazy(part, whole, file):
        return
    if isinstance(whole, ast.Assign) and whole.value is part:
        return
    if node.op == "tf.no_op" and part is node.site and not isinstance(whole, ast.Return):
        start, end = _span(file, part)
        raise Restate(file, f"{file.text[:start]}None{file.text[end:]}")
    _extract(file, whole, part, _name_for(whole, is_raw=inner is not None))


def _opening_sites(trace: Trace, open_functions: set[ast.AST]) -> set[ast.AST]:
    """Expressions that make an input, run the graph, or call a function that does."""
    sites = {node.site for node in trace.nodes if node.kind == "input"} | {run.node for run in trace.runs}
    return sites | {frame.call for frame in trace.frames if frame.call and frame.node in open_functions}


def _widened(part: ast.AST, whole: ast.stmt, file: File, opening: set[ast.AST], trace: Trace) -> ast.AST:
    """The largest expression around `part` that only goes on building the graph."""
    building = {node.site for node in trace.nodes if node.kind in ("tensor", "effect")}
    while (outer := file.parents[part]) is not whole and opening.isdisjoint(ast.walk(outer)):
        builds = outer in building or not building.isdisjoint(file.ancestors(outer))
        if not builds and not isinstance(outer, (*_LAZY, ast.comprehension, ast.Attribute)):
            break
        part = outer
    return part


def _name_for(whole: ast.stmt, is_raw: bool) -> str:
    if is_raw and isinstance(whole, ast.Assign) and (target := dotted_parts(whole.targets[0])):
        return f"raw_{target[-1]}"
    return "result" if isinstance(whole, ast.Return) else "tensor"


def name_inner_call(node: Node, trace: Trace) -> None:
    """`h = tanh(layer(x))` becomes two statements, so that a guard can skip the outer part alone."""
    whole, file = node.execution.node, node.execution.file
    if not isinstance(whole, _Simple):
        return
    calls = {frame.call for frame in trace.frames if frame.caller is node.execution and frame.direct}
    for part in ast.walk(whole):
        if part in calls and isinstance(part, ast.expr) and part is not whole.value and not _is_lazy(part, whole, file):
            _extract(file, whole, part, "inner")


def _is_target(part: ast.expr) -> bool:
    return isinstance(getattr(part, "ctx", None), ast.Store | ast.Del)


def _is_lazy(part: ast.AST, whole: ast.AST, file: File) -> bool:
    return any(isinstance(outer, _LAZY) and file.contains(whole, outer) for outer in file.ancestors(part))


def _extract(file: File, whole: ast.stmt, part: ast.expr, wish: str) -> NoReturn:
    name = Names(file.identifiers).fresh(wish)
    (first, _), (start, end), text = _span(file, whole), _span(file, part), file.text
    value = text[start:end] if isinstance(part, ast.Call) or "\n" not in text[start:end] else f"({text[start:end]})"
    raise Restate(file, f"{text[:first]}{name} = {value}; {text[first:start]}{name}{text[end:]}")


def join_looped_runs(trace: Trace) -> None:
    """`for op in ops: sess.run(op)` runs them in order, and so does one step for the list."""
    for run in trace.runs:
        call, file = run.node, run.file
        loop = file.parents.get(file.parents[call])
        if not isinstance(loop, ast.For) or not isinstance(call, ast.Call):
            continue
        if not _only_runs_each(loop, run) or not all(map(_can_join, run.nodes)) or not _is_open_list(loop.iter, trace):
            continue
        (start, end), text = _span(file, loop), file.text
        if "#" not in text[start:end]:
            breaks = "\n" * text.count("\n", start, end)  # Later lines keep their numbers.
            raise Restate(file, f"{text[:start]}{ast.unparse(call.func)}({breaks}{ast.unparse(loop.iter)}){text[end:]}")


def _only_runs_each(loop: ast.For, run: Run) -> bool:
    if run.form != "run" or run.feed or loop.orelse or len(loop.body) > 1:
        return False
    is_whole_body = isinstance(loop.body[0], ast.Expr) and loop.body[0].value is run.node
    return is_whole_body and ast.unparse(run.fetching[0].node) == ast.unparse(loop.target)


def _can_join(node: Node) -> bool:
    """Runs that were apart each drew anew, and one step would share a draw."""
    draws = any("random" in operand.traits for operand in node.inputs)
    return node.kind == "effect" and "valued" in node.traits and not draws


def _is_open_list(node: ast.expr, trace: Trace) -> bool:
    """Whether it always names a list of unknown length."""
    values = [read.value for read in trace.reads if read.node is node]
    return bool(values) and all(isinstance(value, Seq) and not value.exact for value in values)


def separate_branches(execution_of: list[Execution], facts: Facts) -> None:
    """An `if` that both picks fetches and fills a feed becomes two: one for the host, and one for the step."""
    statement, file = execution_of[0].node, execution_of[0].file
    lines = file.text.split("\n")
    if not isinstance(statement, ast.If) or not _can_be_repeated(statement, lines):
        return
    children = {*statement.body, *statement.orelse}
    in_step = {child for child in children if any(_touches_step(one, facts) for one in facts.executions[child])}
    on_host = children - in_step
    if not in_step or not on_host or _stored(in_step) & {name for child in on_host for name in names_in(child)}:
        return
    text = _IfText(statement, file, lines)
    if text.is_plain():
        halves = text.with_only(on_host) + text.with_only(in_step)
        raise Restate(file, "\n".join([*lines[: statement.lineno - 1], *halves, *lines[statement.end_lineno :]]))


def _can_be_repeated(statement: ast.If, lines: list[str]) -> bool:
    """Whether its test gives the same answer twice, and each statement starts a line of its own."""
    children = [*statement.body, *statement.orelse]
    if any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(statement.test)):
        return False
    starts = [one.lineno for one in [statement, *children]]
    if len(set(starts)) < len(starts) or any(lines[start - 1].lstrip().startswith("elif") for start in starts):
        return False
    return not names_in(statement.test) & _stored(children)


class _IfText:
    """The lines of an `if`, by the statement that they belong to."""

    def __init__(self, statement: ast.If, file: File, lines: list[str]) -> None:
        self.statement = statement
        self.indent = lines[statement.lineno - 1][: statement.col_offset]
        self.header = lines[statement.lineno - 1 : statement.test.end_lineno]
        self.test = ast.get_source_segment(file.text, statement.test)
        self.lines: dict[ast.stmt, list[str]] = {}
        bare_else = re.compile(rf"{self.indent}else\s*:\s*$")
        start = statement.test.end_lineno
        for child in [*statement.body, *statement.orelse]:
            self.lines[child] = [line for line in lines[start : child.end_lineno] if not bare_else.match(line)]
            start = child.end_lineno

    def is_plain(self) -> bool:
        """Whether the header has no comment, and the `else` has its line to itself."""
        has_else = any(re.match(rf"{self.indent}else\b", line) for own in self.lines.values() for line in own)
        return not has_else and "#" not in "".join(self.header)

    def with_only(self, chosen: set[ast.stmt]) -> list[str]:
        body = [line for child in self.statement.body if child in chosen for line in self.lines[child]]
        orelse = [line for child in self.statement.orelse if child in chosen for line in self.lines[child]]
        if not body:
            test = self.test if isinstance(self.statement.test, ast.Name | ast.Attribute) else f"({self.test})"
            return [f"{self.indent}if not {test}:", *orelse]
        if not orelse:
            return [*self.header, *body]
        return [*self.header, *body, f"{self.indent}else:", *orelse]


def _stored(statements: Collection[ast.stmt]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _touches_step(execution: Execution, facts: Facts) -> bool:
    trace = facts.trace
    if not facts.live.isdisjoint(facts.between(trace.nodes, execution)):
        return True
    values = [definition.value for definition in facts.between(trace.definitions, execution)]
    values += [value for mutation in facts.between(trace.mutations, execution) for value in mutation.added]
    return any(map(facts.holds_traced, values))
