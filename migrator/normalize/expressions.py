"""Gives part of a statement a name of its own, so that the plan can treat it apart."""

from __future__ import annotations

import ast

from migrator.analyse.sources import File, dotted_parts, walk
from migrator.analyse.trace import Definition, Frame
from migrator.analyse.values import Node
from migrator.dataflow.facts import Facts
from migrator.dataflow.syntax import DISPLAYS, LAZY
from migrator.dataflow.units import Unit
from migrator.normalize.text import Batch, Rewording, replacing, separator, source_of, span

_Simple = ast.Assign | ast.AugAssign | ast.Return | ast.Expr


def name_part(node: Node, facts: Facts, batch: Batch) -> Rewording | None:
    """`x = placeholder() / 255` and `return x, f(x)` each become two statements."""
    statement, part, opened = node.execution, node.site, facts.units.open
    while statement.frame.node not in opened and statement.frame.caller and statement.frame.call:
        part, statement = statement.frame.call, statement.frame.caller
    whole, file = statement.node, statement.frame.file
    if not isinstance(whole, _Simple) or not file.contains(whole, part):
        return None

    def opens(expression: ast.AST) -> bool:
        """Whether it makes an input, runs the graph, or calls a function that does."""
        makes_input = any(made.kind == "input" for made in facts.nodes_at[expression])
        calls_open = any(frame.node in opened for frame in facts.callees[expression])
        return makes_input or calls_open or bool(facts.runs_at.get(expression))

    def builds(expression: ast.AST) -> bool:
        return any(made.kind in ("tensor", "effect") for made in facts.nodes_at[expression])

    inner = next(filter(opens, walk(part)), None)
    while not inner and (outer := file.parents[part]) is not whole and not any(map(opens, walk(outer))):
        goes_on_building = any(map(builds, [outer, *file.ancestors(outer)]))
        if not goes_on_building and not isinstance(outer, (*LAZY, ast.comprehension, ast.Attribute)):
            break
        part = outer
    part = inner or part
    if isinstance(whole, ast.Assign) and whole.value is part:
        return None
    if node.op == "tf.no_op" and part is node.site and isinstance(part, ast.expr) and not isinstance(whole, ast.Return):
        return replacing(file, {part: "None"})
    target = dotted_parts(whole.targets[0]) if inner and isinstance(whole, ast.Assign) else []
    wish = f"raw_{target[-1]}" if target else "result" if isinstance(whole, ast.Return) else "tensor"
    return _extract(file, whole, part, wish, facts, batch)


def name_inner_call(node: Node, facts: Facts, batch: Batch) -> Rewording | None:
    """`h = tanh(layer(x))` becomes two statements, so that a guard can skip the outer part alone."""
    whole, file = node.execution.node, node.execution.file

    def is_own_call(part: ast.AST) -> bool:
        return any(frame.caller is node.execution and frame.direct for frame in facts.callees[part])

    for part in walk(whole) if isinstance(whole, _Simple) else ():
        is_call = is_own_call(part) or (isinstance(part, ast.IfExp) and any(map(is_own_call, walk(part))))
        if (
            is_call
            and file.parents[part] is not whole
            and (found := _extract(file, whole, part, "inner", facts, batch))
        ):
            return found
    return None


def name_item(node: Node, facts: Facts, batch: Batch) -> Rewording | None:
    """`return out, -likelihood` becomes two statements, so that a guard can skip the second item alone."""
    part, execution, unit = node.site, node.execution, facts.outermost(node.execution)
    while unit and execution.start >= unit.start:
        whole, file = execution.node, execution.file
        if isinstance(whole, _Simple) and isinstance(whole.value, DISPLAYS):
            around = [outer for outer in (part, *file.ancestors(part)) if file.contains(whole.value, outer)]
            item = next((outer for outer in reversed(around) if not isinstance(outer, DISPLAYS)), None)
            if isinstance(item, ast.expr) and not isinstance(item, ast.Starred | ast.Name):
                return _extract(file, whole, item, "result", facts, batch)
        if not execution.frame.caller or not execution.frame.call:
            break
        part, execution = execution.frame.call, execution.frame.caller
    return None


def name_value(definition: Definition, facts: Facts, batch: Batch) -> Rewording | None:
    """`state = first()` becomes `first_state = first(); state = first_state`."""
    whole = definition.execution.node
    if isinstance(whole, ast.Assign) and definition.node in whole.targets and not isinstance(whole.value, ast.Name):
        return _extract(definition.file, whole, whole.value, f"first_{definition.name.strip('_')}", facts, batch)
    return None


def name_operand(frame: Frame, facts: Facts, batch: Batch) -> Rewording | None:
    """Moves an operand of an op that runs only later into a statement before it."""
    assert frame.caller and frame.call
    return _extract(
        frame.caller.file, frame.caller.node, frame.call, (dotted_parts(frame.call) or ["operand"])[-1], facts, batch
    )


def _extract(
    file: File, whole: ast.AST, part: ast.AST | None, wish: str, facts: Facts, batch: Batch
) -> Rewording | None:
    if not isinstance(whole, _Simple) or not isinstance(part, ast.expr):
        return None
    is_lazy = any(isinstance(outer, LAZY) and file.contains(whole, outer) for outer in file.ancestors(part))
    if is_lazy or isinstance(getattr(part, "ctx", None), ast.Store | ast.Del):
        return None
    if _acts(part, facts):  # It may not overtake another that acts. That one goes first, and this in a later batch.
        part = next((one for one in _evaluated_before(part, whole, file) if _acts(one, facts)), part)
    name, value, (first, _) = batch.fresh(file, wish), source_of(file, part), span(file, whole)
    value = value if isinstance(part, ast.Call) or "\n" not in value else f"({value})"
    return Rewording(file, ((first, first, f"{name} = {value}; "), (*span(file, part), name)), name)


def _evaluated_before(part: ast.expr, whole: _Simple, file: File) -> list[ast.expr]:
    around = (outer for outer in file.ancestors(part) if whole.value and file.contains(whole.value, outer))
    siblings = [child for outer in around for child in ast.iter_child_nodes(outer)]
    found = []
    for one in siblings:
        while isinstance(one, ast.Attribute | ast.Starred | ast.keyword):
            one = one.value
        if isinstance(one, ast.expr) and span(file, one)[1] <= span(file, part)[0]:
            found.append(one)
    return sorted(found, key=lambda one: span(file, one))


def _acts(expression: ast.expr, facts: Facts) -> bool:
    """Whether its place in the order shows: variables are named and listed by it, and host effects happen in it."""
    calls = [part for part in walk(expression) if isinstance(part, ast.Call)]
    frames, trace = [frame for call in calls for frame in facts.callees[call]], facts.trace
    nodes = [node for call in calls for node in facts.nodes_at[call]]
    nodes += [node for frame in frames for node in facts.between(trace.nodes, frame)]
    has_effects = any(facts.between(trace.host_effects, frame) for frame in frames)
    lookups = (one for one in trace.specials if one.kind == "lookup")
    looks_up = any(one.site in calls or any(frame.start < one.time < frame.end for frame in frames) for one in lookups)
    return has_effects or looks_up or any(node.kind == "variable" for node in nodes)


def separate_targets(unit: Unit, facts: Facts, batch: Batch) -> Rewording | None:
    """`loss, size = f(x), 2` becomes two statements, since steps need only some of what it makes."""
    whole, file = unit.node, unit.file
    match whole:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)) if len(targets) == len(values):
            are_new = all(ast.unparse(value) in ("[]", "{}") for value in values)
            are_plain = all(isinstance(target, ast.Name | ast.Attribute) for target in targets)
            bound = {(made.owner, made.name) for listed in facts.written(unit).values() for made in listed}
            read = {(one.owner, one.name) for execution in unit.executions for one in facts.reads[execution]}
            has_star = any(isinstance(value, ast.Starred) for value in values)
            if are_new or (are_plain and not has_star and bound.isdisjoint(read) and whole.lineno == whole.end_lineno):
                pairs = zip(targets, values, strict=True)
                lines = (f"{source_of(file, target)} = {source_of(file, value)}" for target, value in pairs)
                return replacing(file, {whole: separator(file, whole).join(lines)})
    return None
