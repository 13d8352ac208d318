"""Puts the forward part of a step under a gradient tape."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from migrator.analyse.sources import argument
from migrator.analyse.values import Node, upstream
from migrator.dataflow.effects import Schedule
from migrator.dataflow.syntax import is_literal
from migrator.dataflow.units import Unit
from migrator.plan.data.changes import BuildOptimizer, Change, PassTape, TakeStep, Watch
from migrator.plan.data.models import Line, Return, RunUpdates, Tape
from migrator.plan.models.trained import Trained
from migrator.plan.steps.graph import StepGraph

# The endings of ops through which no gradient may flow.
_OFF_TAPE = ("stop_gradient", "cast", "to_float", "to_double", "one_hot", "shape", "_like", "argmax", "get_next")


@dataclass(frozen=True)
class Piece:
    """Some lines of a step: one of its own statements, or the call of a region."""

    lines: list[Line]
    nodes: list[Node]
    unit: Unit | None
    is_repeated: bool = False  # other steps have the same text, so no change may fit it to this one

    @property
    def is_fetch(self) -> bool:
        return self.unit is not None and self.unit.role == "fetch"


def with_tape(
    pieces: list[Piece], step: StepGraph, inputs: list[str], ending: Return, schedule: Schedule
) -> tuple[list[Line], bool, list[Change]]:
    """The body, with the simplest tape that serves its gradients; whether it returns already; and the changes."""
    is_run, wanted = bool(step.subgraphs[0].run), {node.site for subgraph in step.subgraphs for node in subgraph.nodes}
    made = ((at, node) for at, piece in enumerate(pieces) for node in piece.nodes if "gradient" in node.traits)
    taking = [
        (at, node) for at, node in made if not is_run or node.site in wanted or not schedule.is_in_postponed(node)
    ]
    if not taking:
        return _lines(pieces), False, []
    last, node = taking[-1]
    if len(taking) == 1 and _takes_a_plain_tape(pieces[last], node, schedule) and _lines(pieces[:last]):
        forward = upstream([node])
        end = max((at + 1 for at in range(last) if not forward.isdisjoint(pieces[at].nodes)), default=last)
        return [Tape(tuple(_lines(pieces[:end])), is_plain=True), *_lines(pieces[end:])], False, [PassTape(node.site)]
    sources = [source for _, gradient in taking for source in gradient.sources if source.kind != "variable"]
    waits = is_run and any(schedule.is_in_postponed(gradient) for _, gradient in taking)
    last = len(pieces) - 1 if waits else last
    inside = _lines(pieces[: last + 1])
    if waits and ending.values and not any(isinstance(line, RunUpdates) for line in pieces[last].lines):
        inside.append(RunUpdates(ending.values))  # It must run under the tape, and a returned one would run after.
    returns = pieces[last].is_fetch and any("gradient" in made.traits for made in pieces[last].nodes)
    if returns:
        inside += [*_lines(pieces[last + 1 :]), *[ending] * bool(ending.values)]
    tape = Tape(tuple(inside), is_plain=False, watched=tuple(inputs if sources else ()))
    changes: list[Change] = [Watch(_expression_of(source)) for source in sources if _needs_watching(source)]
    return [tape] if returns else [tape, *_lines(pieces[last + 1 :])], returns, changes


def step_optimizers(
    optimizers: Mapping[ast.AST, Trained], is_saved: bool, changes: Iterable[Change]
) -> tuple[list[Change], list[Change]]:
    """Builds the optimizers that have only plain tapes, or whose state a saver needs. Also gives the tapes' changes."""
    changes = list(changes)
    plain = {change.node for change in changes if isinstance(change, PassTape)}
    built = {site: trained for site, trained in optimizers.items() if is_saved or trained.calls <= plain}
    steps: dict[ast.AST, Change] = {}
    for call in (call for trained in built.values() for call in trained.calls):
        loss, count = argument(call, 0, "loss"), argument(call, 1, "global_step")
        assert loss
        steps[call] = TakeStep(call, loss, None if is_literal(count, None) else count)
    changes = [steps.get(change.node, change) if isinstance(change, PassTape) else change for change in changes]
    return [BuildOptimizer(site, trained.variables) for site, trained in built.items()], changes


def _lines(pieces: list[Piece]) -> list[Line]:
    return [line for piece in pieces for line in piece.lines]


def _takes_a_plain_tape(piece: Piece, node: Node, schedule: Schedule) -> bool:
    """Whether the gradient is of an earlier statement's loss, in this step's own text, for trainable variables."""
    if node.op not in ("minimize", "compute_gradients") or not piece.unit or piece.is_fetch or piece.is_repeated:
        return False
    if not piece.unit.spans(node.site, node.execution.frame.file) or schedule.is_in_postponed(node):
        return False
    if any(source.kind != "variable" or "untrainable" in source.traits for source in node.sources):
        return False
    return isinstance(node.site, ast.Call) and any(
        one.kind == "tensor" and one not in piece.nodes for one in node.inputs[:1]
    )


def _needs_watching(source: Node) -> bool:
    """Unless it surely comes from an input or a variable by ops that a tape records."""
    if source.kind != "tensor" or _is_target(_expression_of(source)):
        return False
    stops = (node for node in upstream([source]) if _is_off_tape(node))
    reached = upstream([source], stops)
    return not any(
        one.kind == "input" or (one.kind == "variable" and "untrainable" not in one.traits) for one in reached
    )


def _expression_of(source: Node) -> ast.AST:
    """One that was unpacked, as from a batch, is watched with its siblings."""
    while _is_target(source.site) and source.op == "part" and source.inputs:
        source = source.inputs[0]
    return source.site


def _is_target(site: ast.AST) -> bool:
    return not isinstance(getattr(site, "ctx", ast.Load()), ast.Load)


def _is_off_tape(node: Node) -> bool:
    return "random" in node.traits or (node.op.endswith(_OFF_TAPE) and node.op != "tf.reshape")
