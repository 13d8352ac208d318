"""Small rewordings of the source that let the plan work on one statement at a time."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection

from migrator.analyse.sources import File, dotted_parts, names_in
from migrator.analyse.trace import Execution, Trace
from migrator.analyse.values import Node, Seq
from migrator.plan.flow.facts import Facts
from migrator.plan.names import Names
from migrator.plan.retries import Restate

_LAZY = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.IfExp, ast.BoolOp)


def _span(file: File, node: ast.AST) -> tuple[int, int]:
    lines = file.text.split("\n")

    def offset(line: int, column: int) -> int:
        return sum(map(len, lines[: line - 1])) + line - 1 + len(lines[line - 1].encode()[:column].decode())

    return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)  # type: ignore[attr-defined]


def name_part(node: Node, trace: Trace, open_functions: set[ast.AST]) -> None:
    """`x = placeholder() / 255` and `return x, f(x)` each become two statements."""
    statement, file = node.execution, node.execution.frame.file
    part: ast.AST = node.site
    while statement.frame.node not in open_functions and statement.frame.caller and statement.frame.call:
        part, statement = statement.frame.call, statement.frame.caller
        file = statement.frame.file
    whole = statement.node
    if not isinstance(whole, ast.Assign | ast.AugAssign | ast.Return | ast.Expr) or not file.contains(whole, part):
        return
    opening = {one.site for one in trace.nodes if one.kind == "input"} | {run.node for run in trace.runs}
    opening |= {frame.call for frame in trace.frames if frame.call and frame.node in open_functions}
    inner = next((one for one in ast.walk(part) if one in opening), None)
    building = {one.site for one in trace.nodes if one.kind in ("tensor", "effect")}
    while not inner and (outer := file.parents[part]) is not whole and opening.isdisjoint(ast.walk(outer)):
        if (
            outer not in building
            and not isinstance(outer, (*_LAZY, ast.comprehension, ast.Attribute))
            and not building.intersection(file.ancestors(outer))
        ):
            break
        part = outer
    part = inner or part
    if (
        _is_lazy(part, whole, file)
        or not isinstance(part, ast.expr)
        or not isinstance(getattr(part, "ctx", ast.Load()), ast.Load)
    ):
        return
    if isinstance(whole, ast.Assign) and whole.value is part:
        return
    if node.op == "tf.no_op" and part is node.site and not isinstance(whole, ast.Return):
        start, end = _span(file, part)
        raise Restate(file, f"{file.text[:start]}None{file.text[end:]}")
    target = (dotted_parts(whole.targets[0]) or [""])[-1] if isinstance(whole, ast.Assign) else ""
    _extract(
        file,
        whole,
        part,
        f"raw_{target}" if inner and target else "result" if isinstance(whole, ast.Return) else "tensor",
    )


def name_inner_call(node: Node, trace: Trace) -> None:
    """`h = tanh(layer(x))` becomes two statements, so that a guard can skip the outer part alone."""
    whole, file = node.execution.node, node.execution.file
    calls = {frame.call for frame in trace.frames if frame.caller is node.execution and frame.direct}
    for part in ast.walk(whole) if isinstance(whole, ast.Assign | ast.AugAssign | ast.Return | ast.Expr) else ():
        if part in calls and part is not whole.value and not _is_lazy(part, whole, file):  # type: ignore[attr-defined]
            _extract(file, whole, part, "inner")


def _is_lazy(part: ast.AST, whole: ast.AST, file: File) -> bool:
    return any(isinstance(one, _LAZY) for one in file.ancestors(part) if file.contains(whole, one))


def _extract(file: File, whole: ast.AST, part: ast.AST, wish: str) -> None:
    name = Names(file.identifiers).fresh(wish)
    (first, _), (start, end), text = _span(file, whole), _span(file, part), file.text
    value = text[start:end] if isinstance(part, ast.Call) or "\n" not in text[start:end] else f"({text[start:end]})"
    raise Restate(file, f"{text[:first]}{name} = {value}; {text[first:start]}{name}{text[end:]}")


def join_looped_runs(trace: Trace) -> None:
    """`for op in ops: sess.run(op)` runs them in order, and so does one step for the list."""
    for run in trace.runs:
        call, file = run.node, run.file
        loop = file.parents.get(file.parents[call])
        if (
            not isinstance(loop, ast.For)
            or not isinstance(call, ast.Call)
            or run.form != "run"
            or run.feed
            or loop.orelse
        ):
            continue
        fetch = run.fetching[0].node
        is_whole_body = len(loop.body) == 1 and isinstance(loop.body[0], ast.Expr) and loop.body[0].value is call
        listed = [read.value for read in trace.reads if read.node is loop.iter]
        if (
            is_whole_body
            and ast.unparse(fetch) == ast.unparse(loop.target)
            and listed
            and all(isinstance(one, Seq) and not one.exact for one in listed)
        ):
            if all(
                node.kind == "effect"
                and "valued" in node.traits
                and not any("random" in one.traits for one in node.inputs)
                for node in run.nodes
            ):
                (start, end), text = _span(file, loop), file.text
                if "#" not in text[start:end]:
                    lines = "\n" * text.count("\n", start, end)
                    raise Restate(
                        file, f"{text[:start]}{ast.unparse(call.func)}({lines}{ast.unparse(loop.iter)}){text[end:]}"
                    )


def separate_branches(execution_of: list[Execution], facts: Facts) -> None:
    """An `if` that both picks fetches and fills a feed becomes two: one for the host, and one for the step."""
    statement, file = execution_of[0].node, execution_of[0].file
    if not isinstance(statement, ast.If) or any(
        isinstance(one, ast.Call | ast.NamedExpr) for one in ast.walk(statement.test)
    ):
        return
    children = [*statement.body, *statement.orelse]
    lines = file.text.split("\n")
    starts = [one.lineno for one in [statement, *children]]
    if len(set(starts)) < len(starts) or any(
        lines[one.lineno - 1].lstrip().startswith("elif") for one in [statement, *children]
    ):
        return
    in_step = {one for one in children if any(_touches_step(execution, facts) for execution in facts.executions[one])}
    if not in_step or len(in_step) == len(children) or names_in(statement.test) & _stored(children):
        return
    if _stored(in_step) & {name for one in children if one not in in_step for name in names_in(one)}:
        return
    indent = lines[statement.lineno - 1][: statement.col_offset]
    test = ast.get_source_segment(file.text, statement.test)
    own: dict[ast.stmt, list[str]] = {}
    at = statement.test.end_lineno or 0
    for one in children:
        own[one] = [line for line in lines[at : one.end_lineno] if not re.match(rf"{indent}else\s*:\s*$", line)]
        at = one.end_lineno or 0

    def half(header: list[str], chosen: Collection[ast.stmt]) -> list[str]:
        body, orelse = (
            [line for one in block if one in chosen for line in own[one]]
            for block in (statement.body, statement.orelse)
        )
        if not body:
            return [
                f"{indent}if not {test if isinstance(statement.test, ast.Name | ast.Attribute) else f'({test})'}:",
                *orelse,
            ]
        return [*header, *body, *([f"{indent}else:", *orelse] if orelse else [])]

    header = lines[statement.lineno - 1 : statement.test.end_lineno]
    if "#" not in "".join(header) and not any(
        re.match(rf"{indent}else\b", line) for listed in own.values() for line in listed
    ):
        halves = half(header, set(children) - in_step) + half(header, in_step)
        raise Restate(file, "\n".join([*lines[: statement.lineno - 1], *halves, *lines[statement.end_lineno :]]))


def _stored(statements: Collection[ast.stmt]) -> set[str]:
    return {
        node.id
        for one in statements
        for node in ast.walk(one)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def _touches_step(execution: Execution, facts: Facts) -> bool:
    values = [one.value for one in facts.between(facts.trace.definitions, execution)]
    values += [value for one in facts.between(facts.trace.mutations, execution) for value in one.added]
    return any(node in facts.live for node in facts.between(facts.trace.nodes, execution)) or any(
        map(facts.holds_traced, values)
    )
