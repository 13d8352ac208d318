"""A loop that gets placeholders or values and computes with them becomes two: the host's, and the step's."""

from __future__ import annotations

import ast
from typing import Any

from migrator.analyse.sources import attributes_set_in, has_jump, names_in
from migrator.analyse.trace import Execution
from migrator.dataflow.facts import Facts
from migrator.dataflow.placement import touches_step
from migrator.dataflow.syntax import stored_names
from migrator.normalize.text import Batch, Rewording, replacing_lines


def separate_inputs(statement: Execution, facts: Facts, batch: Batch) -> Rewording | None:
    """`statement` is graph code in the loop's body, or in scopes that fill that body. Those go with the step's half."""
    block = execution = statement.parent
    while execution and execution.only_names and execution.parent:
        if getattr(execution.parent.node, "body", None) != [execution.node]:
            return None
        execution = execution.parent
    if not block or not execution or not isinstance(loop := execution.node, ast.For):
        return None
    assert isinstance(block.node, ast.For | ast.With)
    body = block.node.body
    later = _step_half(body, facts)
    first = [child for child in body if child not in later]
    if not first or not later or not _can_be_cut(execution, block.node) or not _can_go_first(first, later, facts):
        return None
    withs = (inner for inner in ast.walk(loop) if isinstance(inner, ast.With) and inner.lineno < body[0].lineno)
    scopes = [item for inner in withs for item in inner.items]
    if any(stored_names(scopes) & names_in(child) for child in first):
        return None
    read_later = {name for node in [*scopes, *later] for name in names_in(node)}
    handed = sorted(stored_names([loop.target, *first]) & read_later)
    return _write(execution, block.node, first, handed, batch) if handed else None


def _step_half(body: list[ast.stmt], facts: Facts) -> list[ast.stmt]:
    """Where graph code makes variables, whatever else makes or shares some keeps its order with it."""
    trace = facts.trace

    def has_state(child: ast.stmt) -> bool:
        nodes = (node for execution in facts.executions[child] for node in facts.between(trace.nodes, execution))
        has_specials = any(facts.between(trace.specials, execution) for execution in facts.executions[child])
        return has_specials or any(node.kind == "variable" for node in nodes)

    later = [child for child in body if any(touches_step(execution, facts) for execution in facts.executions[child])]
    return [child for child in body if child in later or has_state(child)] if any(map(has_state, later)) else later


def _header_end(block: ast.For | ast.With) -> int:
    last = block.iter if isinstance(block, ast.For) else block.items[-1].optional_vars or block.items[-1].context_expr
    return last.end_lineno or 0


def _can_be_cut(loop: Execution, block: ast.For | ast.With) -> bool:
    """Whether it always goes through its whole body, and has each statement on lines of its own."""
    if getattr(loop.node, "orelse", None):
        return False
    ends = [_header_end(block), *(child.end_lineno or 0 for child in block.body)]
    if any(child.lineno <= end for child, end in zip(block.body, ends, strict=False)):
        return False
    return not has_jump(block)


def _write(
    execution: Execution, block: ast.For | ast.With, first: list[ast.stmt], handed: list[str], batch: Batch
) -> Rewording | None:
    loop, file, lines = execution.node, execution.file, execution.file.lines
    assert isinstance(loop, ast.For)
    own, start = {}, _header_end(block)
    for child in block.body:
        own[child], start = lines[start : child.end_lineno], child.end_lineno or 0
    outer, inner, deepest = (lines[one.lineno - 1][: one.col_offset] for one in (loop, loop.body[0], block.body[0]))
    early = [line for child in first for line in own[child]]
    if inner != deepest and any(quotes in line for line in early for quotes in ('"""', "'''")):
        return None  # The lines of a string cannot be moved to the left.
    rounds, names = batch.fresh(file, "round_inputs"), ", ".join(handed)
    halves = [
        f"{outer}{rounds} = []",
        *lines[loop.lineno - 1 : _header_end(loop)],
        *(inner + line.removeprefix(deepest) if line.startswith(deepest) else line for line in early),
        f"{inner}{rounds}.append({names if len(handed) == 1 else f'({names})'})",
        f"{outer}for {names} in {rounds}:",
        *lines[_header_end(loop) : _header_end(block)],
        *(line for child in block.body if child not in first for line in own[child]),
    ]
    return replacing_lines(file, loop, halves, rounds)


def _can_go_first(first: list[ast.stmt], later: list[ast.stmt], facts: Facts) -> bool:
    """Whether all rounds of `first` may come before those of `later`."""
    trace = facts.trace
    early, late = ([one for child in half for one in facts.executions[child]] for half in (first, later))
    if any(node.kind == "input" for execution in late for node in facts.between(trace.nodes, execution)):
        return False
    if any(facts.between(trace.runs, execution) for execution in late):
        return False
    if stored_names(later) & {name for child in first for name in names_in(child)}:
        return False
    if max(child.lineno for child in first) > later[0].lineno:  # A name that is handed over must have its last value.
        rebound = stored_names(child for child in first if child.lineno > later[0].lineno)
        if any(rebound & names_in(child) for child in later):
            return False

    def both_have(events: list[Any]) -> bool:
        return all(any(facts.between(events, execution) for execution in half) for half in (early, late))

    if both_have([node for node in trace.nodes if node.kind == "variable"]) or both_have(trace.host_effects):
        return False
    return not any(map(attributes_set_in, first)) and not _reads_growing_end(early, late, facts)


def _reads_growing_end(early: list[Execution], late: list[Execution], facts: Facts) -> bool:
    """Whether one half reads a container that the other changes, other than under the key of its own round."""
    trace = facts.trace
    for changing, reading in ((early, late), (late, early)):
        changed = {change.holder for one in changing for change in facts.between(trace.mutations, one)}
        for read in (read for one in reading for read in facts.between(trace.reads, one) if read.value in changed):
            parent = read.file.parents[read.node]
            if changing is late or not isinstance(parent, ast.Subscript) or not isinstance(parent.slice, ast.Name):
                return True
    return False
