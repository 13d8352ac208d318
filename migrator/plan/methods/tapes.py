"""Puts the forward part of a step under a gradient tape."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from migrator.analyse.values import Node, upstream
from migrator.plan.edits import TF, Block, Edits, Line, use
from migrator.plan.flow.units import Unit
from migrator.plan.models.steps import Step
from migrator.plan.replay.effects import Effects


@dataclass
class Piece:
    """Some lines of a step: one of its own statements, or the call of a group."""

    lines: list[Line]
    nodes: list[Node]
    unit: Unit | None


def with_tape(
    pieces: list[Piece], step: Step, inputs: list[str], results: list[str], effects: Effects, edits: Edits
) -> list[Line]:
    ending: list[Line] = [f"return {', '.join(results)}"] if results else []
    is_build = step.demands[0].run is None
    wanted = {node.site for demand in step.demands for node in demand.nodes}
    taking = [(at, node) for at, piece in enumerate(pieces) for node in piece.nodes if "gradient" in node.traits]
    taking = [(at, node) for at, node in taking if is_build or node.site in wanted or not effects.is_in_postponed(node)]
    if not taking:
        return [line for piece in pieces for line in piece.lines] + ending
    last, node = taking[-1]
    if (
        len(taking) == 1
        and _takes_a_plain_tape(pieces[last], node, effects)
        and any(piece.lines for piece in pieces[:last])
    ):
        edits.lists[node.site].added.append("tape=tape")
        forward = upstream([node])
        end = max((at + 1 for at in range(last) if not forward.isdisjoint(pieces[at].nodes)), default=last)
        return _split(f"with {TF}.GradientTape() as tape:", pieces, end) + ending
    sources = [source for _, one in taking for source in one.sources if source.kind != "variable"]
    header = f"with {use('gradient_tape')}({', '.join(inputs if sources else ())}):"
    for source in sources:
        if (
            source.kind == "tensor"
            and not _is_on_tape(source)
            and isinstance(getattr(source.site, "ctx", ast.Load()), ast.Load)
        ):
            edits.wrap(source.site, f"{use('watch')}(")
    if any(effects.is_in_postponed(one) for _, one in taking) and not is_build:
        last = len(pieces) - 1
        if results and not pieces[last].lines:  # It must run under the tape, and a returned one would run after.
            pieces[last].lines.append(f"{use('run_updates')}({', '.join(results)})")
    piece = pieces[last]
    if piece.unit and piece.unit.role == "fetch" and any("gradient" in one.traits for one in piece.nodes):
        return [Block(header, [line for piece in pieces for line in piece.lines] + ending)]
    return _split(header, pieces, last + 1) + ending


def _split(header: str, pieces: list[Piece], end: int) -> list[Line]:
    inside = [line for piece in pieces[:end] for line in piece.lines]
    return [Block(header, inside), *(line for piece in pieces[end:] for line in piece.lines)]


def _takes_a_plain_tape(piece: Piece, node: Node, effects: Effects) -> bool:
    """Whether the gradient is of an earlier statement's loss, in this step's own text, for trainable variables."""
    if node.op not in ("minimize", "compute_gradients") or not piece.unit or piece.unit.role == "fetch":
        return False
    if not piece.unit.spans(node.site, node.execution.frame.file) or effects.is_in_postponed(node):
        return False
    if any(source.kind != "variable" or "untrainable" in source.traits for source in node.sources):
        return False
    loss = node.inputs[0] if node.inputs else None
    return isinstance(node.site, ast.Call) and loss is not None and loss not in piece.nodes and loss.kind == "tensor"


_OFF_TAPE = ("stop_gradient", "cast", "to_float", "to_double", "one_hot", "shape", "_like", "argmax", "get_next")


def _is_on_tape(source: Node) -> bool:
    """Whether it surely comes from an input or a variable by ops that a tape records."""
    pending, seen = [source], {source}
    for node in pending:
        if node.kind == "input" or node.kind == "variable" and "untrainable" not in node.traits:
            return True
        if node.op == "tf.reshape" or not node.op.endswith(_OFF_TAPE) and "random" not in node.traits:
            pending += [one for one in node.inputs if one not in seen]
            seen.update(node.inputs)
    return False
