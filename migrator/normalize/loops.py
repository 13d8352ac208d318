"""Loops in host code over tensors and ops, which a step cannot take as they are."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import File, dotted_parts, names_in
from migrator.analyse.trace import Read, Run, Trace
from migrator.analyse.values import Node, Seq
from migrator.dataflow.facts import Facts
from migrator.dataflow.syntax import stored_names
from migrator.normalize.text import Batch, Positioned, Rewording, replacing, source_of

_Loop = ast.For | ast.comprehension


def join_looped_runs(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """`for op in ops: sess.run(op)` runs them in order, and so does one step for the list."""
    for run in trace.runs:
        call, file = run.node, run.file
        loop = file.parents.get(file.parents[call])
        if not isinstance(loop, ast.For) or not isinstance(call, ast.Call):
            continue
        if not _only_runs_each(loop, run) or not all(map(_can_join, run.nodes)) or not _is_open_list(loop.iter, trace):
            continue
        if "#" not in (text := source_of(file, loop)):
            breaks = "\n" * text.count("\n")  # Later lines keep their numbers.
            yield replacing(file, {loop: f"{ast.unparse(call.func)}({breaks}{ast.unparse(loop.iter)})"})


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


def index_loop(read: Read, facts: Facts, batch: Batch) -> Rewording | None:
    """`for loss in losses: run(loss)` counts instead, and runs `losses[index]`: a step can be given an index."""
    symbol, file = facts.symbols.of(read), read.file
    target = symbol.definitions[0].node
    loop = next((outer for outer in file.ancestors(target) if isinstance(outer, _Loop)), None)
    if loop is None or not isinstance(target, ast.Name) or any(made.node is not target for made in symbol.definitions):
        return None
    if not all(map(facts.is_builtin, ("range", "len", "enumerate"))):
        return None
    around = loop if isinstance(loop, ast.For) else file.parents[loop]
    mentions = [node for node in symbol.mentions if isinstance(node, ast.Name) and node is not target]
    if not all(file.contains(around, node) for node in symbol.mentions):
        return None
    index = batch.fresh(file, "index", f"{target.id}_index")
    if isinstance(loop.target, ast.Tuple) and target in loop.target.elts and _is_steady(loop.iter, around):
        listed = source_of(file, loop.iter)
        header: dict[Positioned, str] = {
            loop.target: f"{index}, ({source_of(file, loop.target)})",
            loop.iter: f"enumerate({listed})",
        }
        item = f"{listed}[{index}][{loop.target.elts.index(target)}]"
        return replacing(file, header | dict.fromkeys(mentions, item), index)
    for container, key, header in _indexed_forms(loop, target, index, file):
        if _is_steady(container, around) and not _is_rebound(key, around, loop):
            return replacing(file, header | dict.fromkeys(mentions, f"{source_of(file, container)}[{key}]"), key)
    return None


def _indexed_forms(
    loop: _Loop, target: ast.Name, fresh: str, file: File
) -> Iterator[tuple[ast.expr, str, dict[Positioned, str]]]:
    """The container that `target` comes from, the name of its index, and the edits that make the loop give that."""
    source, is_alone = loop.iter, loop.target is target
    pair = loop.target.elts if isinstance(loop.target, ast.Tuple) else []
    key = pair[0].id if len(pair) == 2 and pair[1] is target and isinstance(pair[0], ast.Name) else ""
    match source:
        case ast.Call(
            func=ast.Name(id="sorted"), args=[ast.Call(func=ast.Attribute(attr="items")) as items], keywords=[]
        ):
            assert isinstance(items.func, ast.Attribute)
            if key:
                yield items.func.value, key, {loop.target: key, items: source_of(file, items.func.value)}
        case ast.Call(func=ast.Attribute(value=mapping, attr="items"), args=[]) if key:
            yield mapping, key, {loop.target: key, source: source_of(file, mapping)}
        case ast.Call(func=ast.Attribute(value=mapping, attr="values"), args=[]) if is_alone:
            yield mapping, fresh, {target: fresh, source: source_of(file, mapping)}
        case ast.Call(func=ast.Name(id="enumerate"), args=[listed], keywords=[]) if key:
            yield listed, key, {loop.target: key, source: f"range(len({source_of(file, listed)}))"}
        case ast.Call(func=ast.Name(id="zip"), args=columns) if target in pair and len(pair) == len(columns):
            listed = columns[pair.index(target)]
            yield listed, fresh, {target: fresh, listed: f"range(len({source_of(file, listed)}))"}
        case _ if is_alone:
            yield source, fresh, {target: fresh, source: f"range(len({source_of(file, source)}))"}


def _is_steady(container: ast.expr, loop: ast.AST) -> bool:
    """Whether it is a dotted name, or constant items and slices of one, that the loop does not bind again."""
    while isinstance(container, ast.Subscript) and not names_in(container.slice):
        container = container.value
    return bool(dotted_parts(container)) and stored_names([loop]).isdisjoint(names_in(container))


def _is_rebound(name: str, around: ast.AST, loop: _Loop) -> bool:
    body = loop.body if isinstance(loop, ast.For) else [one for one in ast.iter_child_nodes(around) if one is not loop]
    return name in stored_names(body)
