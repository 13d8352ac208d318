"""The remedy for each obstacle, and the two things that come of them: finer units, or one batch of rewordings."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from migrator.analyse.trace import Refusal, Trace
from migrator.dataflow.facts import Facts
from migrator.dataflow.liveness import computed_too_late, find_live
from migrator.dataflow.obstacles import Cause, Obstacle
from migrator.dataflow.roles import find_facts
from migrator.dataflow.stages import Dataflow, find_dataflow
from migrator.normalize import expressions, opening
from migrator.normalize.opening import Opening
from migrator.normalize.text import Batch, Rewording

Remedy = Callable[[Any, Facts, Batch], Opening | Rewording | None]

# The first that applies is taken.
REMEDIES: dict[Cause, tuple[Remedy, ...]] = {
    Cause.TENSOR_IN_OPEN_CODE: (expressions.name_part,),
    Cause.MIXED_ASSIGNMENT: (expressions.separate_targets,),
    Cause.MIXED_CONDITION: (opening.open_statement,),
    Cause.FED_INSIDE_UNIT: (opening.open_around,),
    Cause.FED_NAME_REBOUND: (expressions.name_value,),
    Cause.MIXED_SCOPE: (opening.open_statement,),
    Cause.UNFED_INPUT: (expressions.name_item, expressions.name_inner_call, opening.open_around),
    Cause.UNFED_CONTAINER: (opening.open_around,),
    Cause.STATE_IN_POSTPONED_OP: (expressions.name_operand,),
    Cause.REPEATED: (opening.open_own_method,),
}


def settle(trace: Trace) -> Dataflow | Batch:
    """The dataflow over units that are fine enough, or else the rewordings that the source needs first."""
    trace, live = find_live(trace)
    if problems := list(computed_too_late(trace, live)):
        raise Refusal(*problems)
    opened: set[ast.AST] = set()
    while True:  # Each round opens more, and there is only so much.
        facts, batch = find_facts(trace, live, opened), Batch()
        outcome = find_dataflow(facts)
        if openings := set(_remedy(outcome.obstacles, facts, batch)):
            opened |= openings
        elif batch.rewordings:
            return batch
        elif outcome.dataflow:
            return outcome.dataflow
        else:
            raise Refusal(*outcome.problems)


def _remedy(obstacles: list[Obstacle], facts: Facts, batch: Batch) -> Iterator[ast.AST]:
    """Fills the batch, unless an opening comes first. That changes the units, which makes later causes stale."""
    opening_for = None
    for cause, subject in dict.fromkeys((obstacle.cause, obstacle.subject) for obstacle in obstacles):
        if opening_for not in (None, cause):
            return
        found = next(filter(None, (remedy(subject, facts, batch) for remedy in REMEDIES[cause])), None)
        if isinstance(found, Rewording):
            batch.add([found])
        elif found and not batch.rewordings and not found <= facts.units.open:
            opening_for = cause
            yield from found
