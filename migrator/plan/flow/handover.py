"""Runs whose fetch is chosen by their caller, as in `run_epoch(session, model, model.train_op)`.

Where the caller hands over one op each time, it hands over that op's step instead. Otherwise it hands over the op's
name, and one step picks by that name.
"""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.trace import Run
from migrator.analyse.values import nodes_in
from migrator.plan.flow.demands import closure
from migrator.plan.flow.facts import Facts
from migrator.plan.flow.needs import Need, Needs


def mark_handed_over(facts: Facts, needs: Needs) -> None:
    runs: dict[ast.AST, list[Run]] = defaultdict(list)
    for run in facts.trace.runs:
        runs[run.node].append(run)
    by_frame: dict[object, list[Need]] = defaultdict(list)
    for execution, listed in needs.of.items():
        by_frame[execution.frame] += [need for need in listed if need.lexical and not need.part]
    for listed_runs in runs.values():
        rounds = [_carried(run, needs) for run in listed_runs]
        nodes = {node for found in rounds for node in found}
        varying = [
            node
            for node in nodes
            if len({frozenset(need.slot for need in found.get(node, ())) for found in rounds}) > 1
            or any(len(found.get(node, ())) > 1 for found in rounds)
        ]
        chosen = [need for found in rounds for node in varying for need in found.get(node, ())]
        is_one_each = all(len(found.get(varying[0], ())) == 1 for found in rounds) if len(varying) == 1 else False
        is_one_op = is_one_each and _is_only_use(chosen, by_frame)
        for need in chosen:
            need.handover = "step" if is_one_op else "name"
            if not is_one_op:
                need.part = f"[{need.slot.name!r}]"
                for node in nodes_in(need.origin.value):
                    node.traits |= {"selected"}


def _carried(run: Run, needs: Needs) -> dict[ast.AST, list[Need]]:
    """The mentions, in the run's own function, of tensors that came through host code."""
    own = [one for one in closure(needs, run.fetching, set(), set()) if one.frame is run.frame]
    found = defaultdict(list)
    for need in (need for one in own for need in needs.of[one]):
        if need.carried and need.lexical and need.node not in needs.displays:
            found[need.node].append(need)
    return found


def _is_only_use(chosen: list[Need], by_frame: dict[object, list[Need]]) -> bool:
    """Whether one step for each op is enough: it is mentioned in no other place, and lies in the run's own model."""
    escapes = {need.origin.node for need in chosen}
    others = [need for listed in by_frame.values() for need in listed if need.carried and need.carried.node in escapes]
    return all(need.node is chosen[0].node for need in others)
