"""Runs whose fetch is chosen by their caller, as in `run_epoch(session, model, model.train_op)`.

Where the caller hands over one op each time, it hands over that op's step instead. Otherwise it hands over the op's
name, and one step picks by that name. A list or dict of fetches becomes one of names.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from itertools import chain

from migrator.analyse.trace import Run
from migrator.analyse.values import nodes_in
from migrator.plan.flow.demands import closure
from migrator.plan.flow.facts import Facts
from migrator.plan.flow.needs import Need, Needs
from migrator.plan.restate.expressions import inline_display

_Mentions = dict[ast.AST, list[Need]]


def mark_handed_over(facts: Facts, needs: Needs) -> None:
    by_site: dict[ast.AST, list[Run]] = defaultdict(list)
    for run in facts.trace.runs:
        by_site[run.node].append(run)
    mentions = _mentions_by_escape(needs)
    for runs in by_site.values():
        rounds = [_carried(run, needs) for run in runs]
        nodes = {node for carried in rounds for node in carried}
        varying = [node for node in nodes if _varies(node, rounds)]
        chosen = [need for carried in rounds for node in varying for need in carried.get(node, ())]
        is_one_each = len(varying) == 1 and all(len(carried.get(varying[0], ())) == 1 for carried in rounds)
        is_one_op = is_one_each and _is_only_use(chosen, mentions)
        for need in chosen:
            if is_one_op:
                need.handover = "step"
            else:
                _hand_over_name(need)
        _hand_over_lists(runs, needs)
    for node, read in needs.with_variables.items():
        if node not in needs.name_lists:
            needs.refuse_lost(read)


def _hand_over_lists(runs: list[Run], needs: Needs) -> None:
    """For `run(fetches)`, where the callers write out different containers."""
    whole = runs[0].fetching[0].node
    rounds = [[need for need in needs.of[run.fetching[0]] if need.carried and need.node is whole] for run in runs]
    chosen = list(chain.from_iterable(rounds))
    is_always_alike = len({tuple((need.part, need.slot) for need in parts) for parts in rounds}) == 1
    if is_always_alike and whole not in needs.with_variables:
        return
    for need in chosen:
        inline_display(need.origin, needs.facts)
    if whole not in needs.displays:
        return
    names_are_clear = len({need.slot.name for need in chosen}) == len({need.slot for need in chosen})
    if names_are_clear and all(len({need.origin.owner for need in parts}) == 1 for parts in rounds):
        del needs.displays[whole]
        needs.name_lists.add(whole)
        for need in chosen:
            _hand_over_name(need)


def _hand_over_name(need: Need) -> None:
    need.handover = "name"
    need.part = f"[{need.slot.name!r}]"
    for node in nodes_in(need.origin.value):
        node.traits |= {"selected"}


def _mentions_by_escape(needs: Needs) -> dict[ast.AST, set[ast.AST]]:
    """For each expression that passes a tensor to host code, where units mention that tensor."""
    mentions = defaultdict(set)
    for need in chain.from_iterable(needs.of.values()):
        if need.carried and need.lexical and not need.part:
            mentions[need.carried.node].add(need.node)
    return mentions


def _varies(node: ast.AST, rounds: list[_Mentions]) -> bool:
    """Whether the expression stands for several tensors, within one execution of the run or across them."""
    meanings = [carried.get(node, []) for carried in rounds]
    if any(len(needs) > 1 for needs in meanings):
        return True
    return len({frozenset(need.slot for need in needs) for needs in meanings}) > 1


def _carried(run: Run, needs: Needs) -> _Mentions:
    """The mentions, in the run's own function, of tensors that came through host code."""
    own = [one for one in closure(needs, run.fetching, set(), set()) if one.frame is run.frame]
    found = defaultdict(list)
    for need in chain.from_iterable(needs.of[execution] for execution in own):
        if need.carried and need.lexical and need.node not in needs.displays:
            found[need.node].append(need)
    return found


def _is_only_use(chosen: list[Need], mentions: dict[ast.AST, set[ast.AST]]) -> bool:
    """Whether one step for each op is enough: it is mentioned in no other place, and lies in the run's own model."""
    return all(node is chosen[0].node for need in chosen for node in mentions.get(need.origin.node, ()))
