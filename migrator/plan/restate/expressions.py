"""Gives part of a statement a name of its own, so that the plan can treat it apart."""

from __future__ import annotations

import ast
from typing import NoReturn

from migrator.analyse.sources import File, argument, dotted_parts
from migrator.analyse.trace import Definition, Execution, Read, Trace
from migrator.analyse.values import Node
from migrator.plan.flow.facts import Facts
from migrator.plan.flow.units import Unit
from migrator.plan.names import Names
from migrator.plan.restate.text import restate, separator, source_of, span, statements_after
from migrator.plan.retries import Restate

_LAZY = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.IfExp, ast.BoolOp)
DISPLAYS = (ast.Tuple, ast.List, ast.Dict)
_Simple = ast.Assign | ast.AugAssign | ast.Return | ast.Expr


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
        start, end = span(file, part)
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
        is_call = part in calls or (isinstance(part, ast.IfExp) and not calls.isdisjoint(ast.walk(part)))
        if is_call and isinstance(part, ast.expr) and part is not whole.value and not _is_lazy(part, whole, file):
            _extract(file, whole, part, "inner")


def name_item(node: Node, unit: Execution) -> None:
    """`return out, -likelihood` becomes two statements, so that a guard can skip the second item alone."""
    part, execution = node.site, node.execution
    while execution.start >= unit.start:
        whole, file = execution.node, execution.file
        if isinstance(whole, _Simple) and isinstance(whole.value, DISPLAYS):
            around = [outer for outer in (part, *file.ancestors(part)) if file.contains(whole.value, outer)]
            item = next((outer for outer in reversed(around) if not isinstance(outer, DISPLAYS)), None)
            if isinstance(item, ast.expr) and not isinstance(item, ast.Starred | ast.Name):
                _extract(file, whole, item, "result")
        if not execution.frame.caller or not execution.frame.call:
            return
        part, execution = execution.frame.call, execution.frame.caller


def name_value(definition: Definition) -> None:
    """`state = first()` becomes `first_state = first(); state = first_state`."""
    whole = definition.execution.node
    if isinstance(whole, ast.Assign) and definition.node in whole.targets and not isinstance(whole.value, ast.Name):
        _extract(definition.file, whole, whole.value, f"first_{definition.name.strip('_')}")


def name_argument(read: Read) -> None:
    """`Layer(first.output)` becomes two statements, so that a function which makes inputs gets a named tensor."""
    frame, parameter = read.frame, read.definitions[0].node
    call, file = frame.call, frame.call_file
    if not isinstance(parameter, ast.arg) or not isinstance(call, ast.Call) or not frame.direct or not file:
        return
    assert frame.function
    positional = [*frame.function.node.args.posonlyargs, *frame.function.node.args.args]
    position = positional.index(parameter) - frame.implicit if parameter in positional else -1
    given, whole = argument(call, position, parameter.arg), file.statement_of(call)
    if (
        isinstance(given, (ast.Attribute, ast.Subscript, *DISPLAYS))
        and isinstance(whole, _Simple)
        and not _is_lazy(given, whole, file)
    ):
        _extract(file, whole, given, (dotted_parts(given) or [parameter.arg])[-1])


def inline_display(read: Read, facts: Facts) -> None:
    """`fetches = [net.op, net.loss]`, passed on once, is written out in that call: it builds nothing."""
    slot, file = facts.slots.of(read), read.file
    whole = slot.definitions[0].execution.node
    if not isinstance(read.node, ast.Name) or len(slot.mentions) != 2 or not isinstance(whole, ast.Assign):
        return
    if len(whole.targets) > 1 or whole.targets[0] not in slot.mentions or not _lists_attributes(whole.value):
        return
    if slot.definitions[0].execution.frame.node is not read.frame.node:
        return
    for use in slot.reads:
        for item in (item for made in use.definitions for item in facts.reads[made.execution]):
            if any(item.time < later.time < use.time for later in facts.rebindings[item.owner, item.name]):
                return
    (first, last), (start, end), text = span(file, whole), span(file, read.node), file.text
    is_alone = file.text.split("\n")[whole.lineno - 1].strip() == text[first:last]
    if is_alone and any(file.contains(later, read.node) for later in statements_after(file, whole)):
        value = source_of(file, whole.value)
        value = value if value[0] in "([{" else f"({value})"
        before, between = text[:first].rstrip(" \t"), text[last:start].partition("\n")[2]
        raise Restate(file, f"{before}{between}{value}{text[end:]}")


def _lists_attributes(node: ast.expr) -> bool:
    items = node.values if isinstance(node, ast.Dict) else getattr(node, "elts", [])
    return bool(items) and all(len(dotted_parts(item)) > 1 for item in items)


def name_operand(call: ast.AST, statement: Execution) -> None:
    """Moves an operand of an op that runs only later into a statement before it."""
    whole, file = statement.node, statement.file
    if isinstance(whole, _Simple) and isinstance(call, ast.expr) and not _is_lazy(call, whole, file):
        _extract(file, whole, call, (dotted_parts(call) or ["operand"])[-1])


def separate_targets(unit: Unit, facts: Facts) -> None:
    """`inputs, losses = [], []` becomes two statements, if steps need only some of what it makes."""
    whole, file = unit.node, unit.file
    match whole:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)) if len(targets) == len(values):
            if all(map(_is_empty_display, values)) and _mixes_host_and_step(unit, facts):
                pairs = [
                    f"{source_of(file, one)} = {source_of(file, value)}"
                    for one, value in zip(targets, values, strict=True)
                ]
                restate(file, {whole: separator(file, whole).join(pairs)})


def _is_empty_display(node: ast.expr) -> bool:
    return isinstance(node, ast.List | ast.Dict) and not any(
        isinstance(part, ast.expr) for part in ast.iter_child_nodes(node)
    )


def _mixes_host_and_step(unit: Unit, facts: Facts) -> bool:
    definitions = facts.definitions[unit.executions[0]]
    return len({facts.holds_traced(definition.value) for definition in definitions}) > 1


def _is_target(part: ast.expr) -> bool:
    return isinstance(getattr(part, "ctx", None), ast.Store | ast.Del)


def _is_lazy(part: ast.AST, whole: ast.AST, file: File) -> bool:
    return any(isinstance(outer, _LAZY) and file.contains(whole, outer) for outer in file.ancestors(part))


def _extract(file: File, whole: ast.stmt, part: ast.expr, wish: str) -> NoReturn:
    name = Names(file.identifiers).fresh(wish)
    (first, _), (start, end), text = span(file, whole), span(file, part), file.text
    value = text[start:end] if isinstance(part, ast.Call) or "\n" not in text[start:end] else f"({text[start:end]})"
    raise Restate(file, f"{text[:first]}{name} = {value}; {text[first:start]}{name}{text[end:]}")
