"""An example that one method keeps in attributes, and another batches, becomes a function in an attribute."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import argument, attributes_set_in, names_in, names_set_in, walk
from migrator.analyse.trace import Batching, Execution, Trace
from migrator.api.library.queues import BATCHES
from migrator.dataflow.lists import grouped
from migrator.normalize.moving import JUMPS, indent_of, indent_unit, leaves_statement, lines_of, owns_its_lines
from migrator.normalize.text import Batch, Rewording, source_of, span

_BATCHES = frozenset(row.name for row in BATCHES if row.params[0] == "tensors")


def store_examples(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    names = {call.node: call.row.name for call in trace.api_calls} if trace.batchings else {}
    for call, batchings in grouped(trace.batchings, lambda one: one.node).items():
        tensors = argument(call, 0, "tensors") if isinstance(call, ast.Call) and names.get(call) in _BATCHES else None
        made = [_makers(one) for one in batchings if one.nodes]
        if not tensors or not made or not all(made) or len({frozenset(one.node for one in some) for some in made}) > 1:
            continue
        real = [one for one in batchings if one.nodes]
        if all(_has_one_use(one, makers, trace) for one, makers in zip(real, made, strict=True)):
            yield from filter(None, [_reworded(tensors, real[0], made[0], trace, batch)])


def _makers(batching: Batching) -> set[Execution]:
    """The statements of one other method of the same object that made the example, or none if there is no such."""
    owner, found = batching.frame.instance, set[Execution]()
    for node in batching.nodes:
        own = [one for one in node.execution.chain() if owner and one.frame.instance is owner]
        if not own or own[-1].frame is batching.frame or own[-1].file is not batching.file:
            return set()
        found.add(own[-1])
    return found if len({one.frame for one in found}) == 1 else set()


def _has_one_use(batching: Batching, makers: set[Execution], trace: Trace) -> bool:
    """Whether nothing but this batch takes examples from the same input."""
    users = [node for node in trace.nodes if not batching.nodes.isdisjoint(node.inputs)]
    outside = [node for node in users if makers.isdisjoint(node.execution.chain()) and node.op != "part"]
    is_fetched = any(not batching.nodes.isdisjoint(run.nodes) for run in trace.runs)
    return len(outside) == 1 and not is_fetched


def _reworded(
    tensors: ast.expr, batching: Batching, makers: set[Execution], trace: Trace, batch: Batch
) -> Rewording | None:
    file, method, user = batching.file, next(iter(makers)).frame.node, batching.frame.node
    if not isinstance(method, ast.FunctionDef) or not isinstance(user, ast.FunctionDef):
        return None
    own, places = method.args.args[0].arg, [at for at, one in enumerate(method.body) if one in _nodes(makers)]
    moved = method.body[places[0] : places[-1] + 1] if len(places) == len(_nodes(makers)) else []
    later = method.body[places[-1] + 1 :] if moved else []
    if len(moved) != len(places) or not moved or names_in(tensors) != {own} or user.args.args[0].arg != own:
        return None
    parts = [node for one in (*moved, tensors) for node in walk(one)]
    attributes = {node.attr for node in parts if isinstance(node, ast.Attribute)}
    bound, kept = set[str]().union(*map(names_set_in, moved)), set[str]().union(*map(attributes_set_in, moved))
    others = [one for one in method.body if one not in moved]
    # The function runs later than these statements did, and must find what they found.
    is_changed = any(names_set_in(one) & names_in(part) for one in later for part in moved) or any(
        one.owner is batching.frame.instance and one.name in attributes and one.time > max(m.end for m in makers)
        for one in trace.definitions
    )
    is_shared = any(bound & (names_in(one) | names_set_in(one)) for one in others) or bound & _parameters(method)
    acts = any(not makers.isdisjoint(effect.execution.chain()) for effect in trace.host_effects)
    jumps = any(isinstance(node, JUMPS) or leaves_statement(node, one, file) for one in moved for node in walk(one))
    if is_changed or is_shared or acts or jumps or not all(owns_its_lines(one, file) for one in moved):
        return None

    texts = [one.text for one in {frame.file for frame in trace.frames}]
    name = next((one for one in ("example", "make_example") if not any(f".{one}" in text for text in texts)), "")
    local, indent = batch.fresh(file, name or "example"), indent_of(moved[0], file)
    start, end = lines_of(moved[0], file)[0], lines_of(moved[-1], file)[1]
    body = file.text[start:end].strip("\n").split("\n")
    lines = [
        "",
        f"{indent}def {local}():",
        *(indent_unit(file) + line if line.strip() else line for line in body),
        f"{indent}{indent_unit(file)}return {source_of(file, tensors)}",
        "",
        f"{indent}{own}.{name} = {local}",
        *[f"{indent}{local}()"] * _is_read_elsewhere(kept, parts, trace),
    ]
    splices = ((start, end, "\n".join(lines) + "\n"), (*span(file, tensors), f"{own}.{name}"))
    return Rewording(file, splices, local) if name else None


def _nodes(executions: set[Execution]) -> set[ast.AST]:
    return {one.node for one in executions}


def _parameters(method: ast.FunctionDef) -> set[str]:
    return {node.arg for node in walk(method.args) if isinstance(node, ast.arg)}


def _is_read_elsewhere(attributes: set[str], parts: list[ast.AST], trace: Trace) -> bool:
    """Another program may take single examples from the attributes."""
    inside, files = set(parts), {frame.file for frame in trace.frames}
    reads = (node for file in files for node in file.parents if isinstance(node, ast.Attribute) and node not in inside)
    return any(node.attr in attributes and node not in trace.references for node in reads)
