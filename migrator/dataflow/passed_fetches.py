"""Runs whose fetch is chosen by their caller, as in `run_epoch(session, model, model.train_op)`.

Where the caller passes one op each time, it passes that op's step instead. Otherwise it passes the op's name, and one
step picks by that name. A list or dict of fetches becomes one of names.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from dataclasses import replace
from itertools import chain

from migrator.analyse.trace import Run
from migrator.analyse.values import nodes_in
from migrator.dataflow.dependencies import Dependencies, Operand, lost
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import Lists, grouped
from migrator.dataflow.obstacles import Cause, Obstacle, refuse
from migrator.findings import Code


def mark_passed_fetches(facts: Facts, deps: Dependencies) -> tuple[Dependencies, list[Obstacle]]:
    passed: dict[Operand, Operand] = {}
    name_lists: set[ast.AST] = set()
    obstacles = []
    mentions = defaultdict(set)  # for each expression that passes a tensor to host code, where units mention that
    for operand in deps.all_operands():
        if operand.escape and operand.in_own_text and not operand.part:
            mentions[operand.escape.node].add(operand.node)
    for runs in facts.runs_at.values():
        own = [_own_operands(run, deps) for run in runs]
        calls = [grouped((one for one in listed if one.escape), lambda one: one.node) for listed in own]
        nodes = list(dict.fromkeys(chain.from_iterable(calls)))
        varying = [node for node in nodes if node not in deps.containers and _varies([call[node] for call in calls])]
        chosen = [operand for call in calls for node in varying for operand in call[node]]
        # One step for each op is enough if each call passes one, which is mentioned in no other place.
        is_one_op = len(varying) == 1 and all(len(call[varying[0]]) == 1 for call in calls)
        is_one_op &= all(mentions[operand.origin.node] <= {*varying} for operand in chosen)
        passed |= {one: replace(one, passed_as="step") if is_one_op else one.passed_by_name() for one in chosen}
        for node in nodes:
            lists = [call[node] for call in calls]
            contents = {tuple((one.part, one.symbol) for one in listed) for listed in lists}
            if len(contents) == 1 and node not in deps.with_variables:
                continue
            if node is runs[0].fetching[0].node:
                obstacles += [Obstacle(Cause.PASSED_FETCH_LIST, one.origin) for listed in lists for one in listed]
            if node in deps.containers and _can_hold_names(lists):
                name_lists.add(node)
                passed |= {one: one.passed_by_name() for listed in lists for one in listed}
        _check_no_input_is_named([passed.get(one, one) for listed in own for one in listed])
    named = [operand.origin.value for operand in passed.values() if operand.passed_as == "name"]
    operands = {execution: [passed.get(one, one) for one in listed] for execution, listed in deps.operands.items()}
    marked = replace(
        deps,
        operands=Lists(operands),
        containers={node: value for node, value in deps.containers.items() if node not in name_lists},
        selected={*deps.selected, *nodes_in(*named)},
        name_lists=name_lists,
    )
    return marked, obstacles + [lost(read) for node, read in deps.with_variables.items() if node not in name_lists]


def _own_operands(run: Run, deps: Dependencies) -> list[Operand]:
    """The mentions in the text of the run's own function."""
    own = [execution for execution in deps.closure(run.fetching) if execution.frame is run.frame]
    return [operand for execution in own for operand in deps.operands[execution] if operand.in_own_text]


def _varies(meanings: list[list[Operand]]) -> bool:
    """Whether one expression stands for several tensors, within one execution of the run or across them."""
    symbols = {frozenset(operand.symbol for operand in operands) for operands in meanings}
    return len(symbols) > 1 or any(len(operands) > 1 for operands in meanings)


def _can_hold_names(lists: list[list[Operand]]) -> bool:
    """Each name must stand for one binding of one symbol, and each list for tensors of one owner."""
    operands = list(chain.from_iterable(lists))
    bindings = {(operand.symbol, *(made.node for made in operand.makers)) for operand in operands}
    has_one_owner = all(len({operand.origin.owner for operand in listed}) <= 1 for listed in lists)
    return has_one_owner and len(bindings) == len({operand.symbol.name for operand in operands})


def _check_no_input_is_named(own: list[Operand]) -> None:
    named = {operand.node for operand in own if operand.passed_as == "name"}
    for read in (operand.read for operand in own if operand.kind == "input" and operand.node in named):
        message = f"`{read.name}` is a placeholder in one call and a tensor in another; write one run for each"
        refuse(read, message, Code.UNKNOWN_FETCH)
