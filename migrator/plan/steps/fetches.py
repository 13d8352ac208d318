"""What each run's step returns, and what it only does."""

from __future__ import annotations

import ast
import re
from collections.abc import Set
from dataclasses import dataclass
from typing import Literal

from migrator.analyse.sources import walk
from migrator.analyse.trace import Run
from migrator.analyse.values import Node, Seq, Special, Value, leaves, nodes_in, options, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.syntax import elements

# A sparse or ragged tensor has no `numpy` that gives what a run gave.
_GIVES_PARTS = re.compile(r"parse|string_split|strings\.\w*split|sets\.|[rR]agged|IndexedSlices")
_GIVES_DENSE = re.compile(r"entropy|matmul|to_dense|segment|lookup")
_KEEPS_SPARSE = re.compile(r"operator|tf\.(math\.)?(identity|cast|to_\w+|abs|negative|sign|square|sqrt|tanh)")


@dataclass(frozen=True)
class Fetch:
    """One element of a run's fetches."""

    node: ast.expr
    # value: returned. done: an effect that has happened by then. act: an expression to execute. wait: an update to run.
    how: Literal["value", "done", "act", "wait"]
    values: tuple[Value, ...]  # one for each execution of the run


@dataclass(frozen=True)
class Fetches:
    parts: tuple[Fetch, ...]
    shape: Literal["nothing", "as written", "unpacked"]
    subscript: ast.Subscript | None = None  # that picks its one value, as in `run([loss, train_op])[0]`


def plan_fetches(flow: Dataflow) -> dict[ast.AST, Fetches]:
    """By call."""
    facts = flow.facts
    unread = {made.node for symbol in facts.symbols.all if not symbol.reads for made in symbol.definitions}
    ops = {found.node for found in facts.trace.inspections if found.how == "op"}  # as in `tensor.op`
    return {site: _plan(runs, unread, ops, flow) for site, runs in facts.runs_at.items()}


def _plan(runs: list[Run], unread: Set[ast.AST], ops: Set[ast.AST], flow: Dataflow) -> Fetches:
    run = runs[0]
    nodes = [execution.node for execution in run.fetching if isinstance(execution.node, ast.expr)]
    if run.form == "scipy":
        return Fetches(tuple(Fetch(node, "value", ()) for node in nodes), "unpacked")
    if run.form == "freeze":
        return Fetches(tuple(Fetch(node, "value", ()) for node in elements(nodes[0]) or ()), "unpacked")

    def is_unread(target: ast.AST | None, name: str | None = None) -> bool:
        return isinstance(target, ast.Name) and target in unread and name in (None, target.id)

    statement, fetched = run.file.parents[run.node], [one.fetch for one in runs]
    display = elements(nodes[0]) if all(isinstance(fetch, Seq) and fetch.exact for fetch in fetched) else None
    target = statement.targets[0] if isinstance(statement, ast.Assign) and len(statement.targets) == 1 else None
    pattern = elements(target)
    if display is None or pattern is None or len(pattern) != len(display):
        pattern = None
    is_ignored = isinstance(statement, ast.Expr) or is_unread(target, "_")
    wants_nothing = run.form == "eval" and getattr(getattr(run.node, "func", None), "attr", "") == "run"
    if display and isinstance(statement, ast.Subscript) and (one := _picked(statement, display, fetched, flow)):
        return one
    kept = [
        fetch.items[at]
        for at, name in enumerate(pattern or ())
        for fetch in fetched
        if isinstance(fetch, Seq) and not is_unread(name, "_")
    ]
    parts = []
    for at, node in enumerate(nodes[:1] if display is None else display):
        values = [fetch.items[at] if display and isinstance(fetch, Seq) else fetch for fetch in fetched]
        is_void = wants_nothing or node in ops or all(_is_void(one) for value in values for one in options(value))
        if is_ignored:  # A trace would drop a draw that nothing uses, and later ones would shift.
            is_wanted = _draws_for_nothing(values, runs, flow.deps.selected, kept)
        elif pattern and is_unread(pattern[at]):
            only_acts = all(getattr(leaf, "kind", "") in ("effect", "action") for leaf in leaves(*values))
            is_dropped = is_unread(pattern[at], "_") and not _draws_for_nothing(values, runs, flow.deps.selected, kept)
            is_wanted = not (is_void or only_acts or is_dropped)
        else:
            is_wanted = bool(pattern) or not is_void
        parts.append(Fetch(node, "value" if is_wanted else _how_to_do(node, values, flow), tuple(values)))
    if is_ignored or (pattern is not None and all(part.how != "value" for part in parts)):
        return Fetches(tuple(parts), "nothing")
    return Fetches(tuple(parts), "as written" if pattern is None else "unpacked")


def _picked(subscript: ast.Subscript, display: list[ast.expr], fetched: list[Value], flow: Dataflow) -> Fetches | None:
    """Where a run's result is indexed at once, and its other fetches are ops without a value."""
    columns = [[fetch.items[at] for fetch in fetched if isinstance(fetch, Seq)] for at in range(len(display))]
    valued = [at for at, column in enumerate(columns) if not all(map(_is_void, leaves(*column)))]
    if len(valued) != 1 or len(display) < 2:
        return None
    if ast.unparse(subscript.slice) not in (str(valued[0]), str(valued[0] - len(display))):
        return None
    parts = (
        Fetch(node, "value" if at in valued else _how_to_do(node, column, flow), tuple(column))
        for at, (node, column) in enumerate(zip(display, columns, strict=True))
    )
    return Fetches(tuple(parts), "unpacked", subscript)


def _how_to_do(node: ast.expr, values: list[Value], flow: Dataflow) -> Literal["done", "act", "wait"]:
    initializes = any(isinstance(leaf, Special) and leaf.kind == "action" for leaf in leaves(*values))
    if initializes or any(map(flow.schedule.holds_postponed, values)):
        return "wait"
    return "done" if does_nothing(node, flow.facts) else "act"


def does_nothing(node: ast.AST, facts: Facts) -> bool:
    """Whether evaluating the expression has no effect."""
    parts = walk(node)
    acts = any(made.kind == "effect" for part in parts for made in facts.nodes_at[part])
    return not acts and not any(isinstance(part, ast.Call | ast.NamedExpr) for part in parts)


def _draws_for_nothing(values: list[Value], runs: list[Run], selected: Set[Node], kept: list[Value]) -> bool:
    """Whether the fetched tensors take a random draw that neither a sure effect of the run nor a kept value needs."""
    tensors = [node for node in nodes_in(*values) if node.kind == "tensor"]
    draws = {node for node in upstream(tensors) if "random" in node.traits}
    sure = (node for run in runs for node in run.nodes if node.kind == "effect" and node not in selected)
    return bool(draws and draws - upstream([*sure, *nodes_in(*kept)])) and not any(run.actions for run in runs)


def _is_void(value: Value) -> bool:
    if isinstance(value, Node):
        return value.kind == "effect" and "valued" not in value.traits
    return isinstance(value, Special) and value.kind == "action"


def _may_be_sparse(node: Node) -> bool:
    while _KEEPS_SPARSE.fullmatch(node.op) and node.inputs:
        node = node.inputs[0]
    return bool(_GIVES_PARTS.search(node.op)) and not _GIVES_DENSE.search(node.op)


def is_one_tensor(value: Value) -> bool:
    if not isinstance(value, Node) or value.traits & {"nest", "optional", "postpones"} or _may_be_sparse(value):
        return False
    is_whole = value.op != "part" or all(map(is_one_tensor, value.inputs[:1]))
    return is_whole and (value.kind != "effect" or "valued" in value.traits)
