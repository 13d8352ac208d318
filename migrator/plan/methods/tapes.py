"""Puts the forward part of a step under a gradient tape."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from migrator.analyse.values import Node, upstream
from migrator.plan.edits import TF, Block, Edits, Line, use
from migrator.plan.flow.units import Unit
from migrator.plan.models.steps import Step
from migrator.plan.replay.effects import Effects

# The endings of ops through which no gradient may flow.
_OFF_TAPE = ("stop_gradient", "cast", "to_float", "to_double", "one_hot", "shape", "_like", "argmax", "get_next")


@dataclass
class Piece:
    """Some lines of a step: one of its own statements, or the call of a group."""

    lines: list[Line]
    nodes: list[Node]
    unit: Unit | None
    is_repeated: bool = False  # other steps have the same text, so no edit may fit it to this one

    @property
    def is_fetch(self) -> bool:
        return self.unit is not None and self.unit.role == "fetch"


def with_tape(
    pieces: list[Piece], step: Step, inputs: list[str], results: list[str], effects: Effects, edits: Edits
) -> list[Line]:
    """The body of a step, with the simplest tape that serves its gradients."""
    ending: list[Line] = [f"return {', '.join(results)}"] if results else []
    taking = _gradients(pieces, step, effects)
    if not taking:
        return _lines(pieces) + ending
    last, node = taking[-1]
    if len(taking) == 1 and _takes_a_plain_tape(pieces[last], node, effects) and _lines(pieces[:last]):
        edits.lists[node.site].added.append("tape=tape")
        forward = upstream([node])
        end = max((at + 1 for at in range(last) if not forward.isdisjoint(pieces[at].nodes)), default=last)
        return _split(f"with {TF}.GradientTape() as tape:", pieces, end) + ending
    gradients = [gradient for _, gradient in taking]
    sources = [source for gradient in gradients for source in gradient.sources if source.kind != "variable"]
    header = f"with {use('gradient_tape')}({', '.join(inputs if sources else ())}):"
    for source in filter(_needs_watching, sources):
        edits.wrap(source.site, f"{use('watch')}(")
    if step.demands[0].run and any(map(effects.is_in_postponed, gradients)):
        last = len(pieces) - 1
        runs_them = any(use("run_updates") in line for line in pieces[last].lines if isinstance(line, str))
        if results and not runs_them:  # It must run under the tape, and a returned one would run after.
            pieces[last].lines.append(f"{use('run_updates')}({', '.join(results)})")
    if pieces[last].is_fetch and any("gradient" in made.traits for made in pieces[last].nodes):
        return [Block(header, _lines(pieces) + ending)]
    return _split(header, pieces, last + 1) + ending


def _gradients(pieces: list[Piece], step: Step, effects: Effects) -> list[tuple[int, Node]]:
    """The gradients that the step takes, each with the position of its piece."""
    found = [(at, node) for at, piece in enumerate(pieces) for node in piece.nodes if "gradient" in node.traits]
    if not found or step.demands[0].run is None:
        return found
    wanted = {node.site for demand in step.demands for node in demand.nodes}
    return [(at, node) for at, node in found if node.site in wanted or not effects.is_in_postponed(node)]


def _lines(pieces: list[Piece]) -> list[Line]:
    return [line for piece in pieces for line in piece.lines]


def _split(header: str, pieces: list[Piece], end: int) -> list[Line]:
    return [Block(header, _lines(pieces[:end])), *_lines(pieces[end:])]


def _takes_a_plain_tape(piece: Piece, node: Node, effects: Effects) -> bool:
    """Whether the gradient is of an earlier statement's loss, in this step's own text, for trainable variables."""
    if node.op not in ("minimize", "compute_gradients") or not piece.unit or piece.is_fetch or piece.is_repeated:
        return False
    if not piece.unit.spans(node.site, node.execution.frame.file) or effects.is_in_postponed(node):
        return False
    if any(source.kind != "variable" or "untrainable" in source.traits for source in node.sources):
        return False
    loss = node.inputs[0] if node.inputs else None
    return isinstance(node.site, ast.Call) and loss is not None and loss not in piece.nodes and loss.kind == "tensor"


def _needs_watching(source: Node) -> bool:
    is_expression = isinstance(getattr(source.site, "ctx", ast.Load()), ast.Load)
    return source.kind == "tensor" and is_expression and not _is_on_tape(source)


def _is_on_tape(source: Node) -> bool:
    """Whether it surely comes from an input or a variable by ops that a tape records."""
    pending, seen = [source], {source}
    for node in pending:
        if node.kind == "input" or (node.kind == "variable" and "untrainable" not in node.traits):
            return True
        if _is_recorded(node):
            pending += [earlier for earlier in node.inputs if earlier not in seen]
            seen.update(node.inputs)
    return False


def _is_recorded(node: Node) -> bool:
    if node.op == "tf.reshape":  # It only ends like `shape`.
        return True
    return not node.op.endswith(_OFF_TAPE) and "random" not in node.traits
