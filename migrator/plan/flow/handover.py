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
from migrator.findings import Code
from migrator.plan.flow.demands import Demand, closure
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.needs import Need, Needs
from migrator.plan.flow.slots import Slot
from migrator.plan.restate.expressions import inline_display

_Mentions = dict[ast.AST, list[Need]]


def mark_handed_over(facts: Facts, needs: Needs) -> None:
    by_site: dict[ast.AST, list[Run]] = defaultdict(list)
    for run in facts.trace.runs:
        by_site[run.node].append(run)
    mentions = _mentions_by_escape(needs)
    for runs in by_site.values():
        own = [_own_needs(run, needs) for run in runs]
        rounds = [_carried(listed, needs) for listed in own]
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
        _hand_over_lists(runs[0].fetching[0].node, own, needs)
        _check_no_input_is_named(list(chain.from_iterable(own)))
    for node, read in needs.with_variables.items():
        if node not in needs.name_lists:
            needs.refuse_lost(read)


def check_displays(demands: list[Demand], needs: Needs) -> None:
    """A container that steps write out again has one text, so it must hold the same each time that it is reached."""
    mentions = {need.read.node for listed in needs.of.values() for need in listed if need.node in needs.displays}
    contents: dict[ast.AST, set[tuple[str, Slot]]] = {}
    for execution in dict.fromkeys(one for demand in demands for one in demand.all_executions) if mentions else ():
        listed = [need for need in needs.of[execution] if need.read.node in mentions]
        for need in listed:
            parts = {(one.part, one.slot) for one in listed if one.read.node is need.read.node and one.carried}
            if contents.setdefault(need.read.node, parts) != parts:
                message = f"the tensors in `{need.read.name}` differ from call to call; write one run for each"
                refuse(need.read, message, Code.UNKNOWN_FETCH)


def _hand_over_lists(fetch: ast.AST, own: list[list[Need]], needs: Needs) -> None:
    """For `run(fetches)` and `run([loss] + extra)`, where the callers write out different containers."""
    rounds = [[need for need in listed if need.carried] for listed in own]
    for node in dict.fromkeys(need.node for carried in rounds for need in carried):
        parts = [[need for need in carried if need.node is node] for carried in rounds]
        is_always_alike = len({tuple((need.part, need.slot) for need in listed) for listed in parts}) == 1
        if is_always_alike and node not in needs.with_variables:
            continue
        chosen = list(chain.from_iterable(parts))
        if node is fetch:
            for need in chosen:
                inline_display(need.origin, needs.facts)
        names_are_clear = len({need.slot.name for need in chosen}) == len({need.slot for need in chosen})
        has_one_owner = all(len({need.origin.owner for need in listed}) <= 1 for listed in parts)
        if node in needs.displays and names_are_clear and has_one_owner and _is_one_binding_each(chosen):
            del needs.displays[node]
            needs.name_lists.add(node)
            for need in chosen:
                _hand_over_name(need)


def _is_one_binding_each(chosen: list[Need]) -> bool:
    """Whether no name stands for an earlier tensor in one call and for a later one in another."""
    return len({(need.slot, *(made.node for made in need.makers)) for need in chosen}) == len(
        {need.slot for need in chosen}
    )


def _check_no_input_is_named(own: list[Need]) -> None:
    named = {need.node for need in own if need.handover == "name"}
    for need in own:
        if need.kind == "input" and need.node in named:
            message = f"`{need.read.name}` is a placeholder in one call and a tensor in another; write one run for each"
            refuse(need.read, message, Code.UNKNOWN_FETCH)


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


def _own_needs(run: Run, needs: Needs) -> list[Need]:
    """The mentions in the text of the run's own function."""
    own = [one for one in closure(needs, run.fetching, set(), set()) if one.frame is run.frame]
    return [need for execution in own for need in needs.of[execution] if need.lexical]


def _carried(own: list[Need], needs: Needs) -> _Mentions:
    """The mentions of single tensors that came through host code."""
    found = defaultdict(list)
    for need in own:
        if need.carried and need.node not in needs.displays:
            found[need.node].append(need)
    return found


def _is_only_use(chosen: list[Need], mentions: dict[ast.AST, set[ast.AST]]) -> bool:
    """Whether one step for each op is enough: it is mentioned in no other place, and lies in the run's own model."""
    return all(node is chosen[0].node for need in chosen for node in mentions.get(need.origin.node, ()))
