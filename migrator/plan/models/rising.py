"""Where a script's set-up can sink no further, the rest of it may rise into `__init__` instead."""

from __future__ import annotations

import ast
from collections.abc import Container
from dataclasses import replace

from migrator.analyse.sources import dotted_parts, walk
from migrator.analyse.trace import Execution, Read
from migrator.analyse.values import Const
from migrator.dataflow.facts import Facts
from migrator.dataflow.units import Unit
from migrator.plan.models.setups import local_symbols
from migrator.plan.sessions import STORE_TRAITS


def can_rise(unit: Unit, time: int, present: Container[Unit | None], facts: Facts) -> bool:
    """Whether a statement that makes state does the same at `time`, right after the units in `present`."""
    execution, trace = unit.executions[0], facts.trace
    if unit.role != "host" or unit.executions[1:] or execution.skippable or facts.host_effects[execution]:
        return False
    if any(
        facts.units.of(made.execution) is not unit for one in local_symbols(unit, facts) for made in one.definitions
    ):
        return False
    passed = replace(execution, start=time, end=execution.start)
    # These depend on the variables that exist, or on the order in which they are made.
    observers = [
        *(node.execution for node in facts.between(trace.nodes, passed) if node.kind == "variable"),
        *(call.execution for call in facts.between(trace.api_calls, passed) if call.row.traits & STORE_TRAITS),
        *(one.execution for one in facts.between(trace.specials, passed) if one.kind not in ("session", "config")),
        *(run.execution for run in facts.between(trace.runs, passed)),
        *(change.execution for change in facts.between(trace.mutations, passed)),
        *(use.execution for use in facts.between(trace.inspections, passed) if use.how == "change"),
    ]
    if not all(facts.units.of(one) in present for one in observers):
        return False
    if any(
        passed.covers(moment) for moments in (*trace.settings.values(), *trace.deletions.values()) for moment in moments
    ):
        return False
    bindings = (made for read in facts.outer_reads(execution) for made in facts.bindings_of(read))
    return all(facts.units.of(made.execution) in present for made in bindings if passed.covers(made.time))


def optimizers_from_constants(unit: Unit, time: int, late: Container[Unit | None], facts: Facts) -> list[ast.AST]:
    """The calls by which a unit makes TensorFlow's optimizers, if all their arguments are settled before `time`.

    `late` holds the model's own units that have stayed out of `__init__`.
    """
    if len(unit.executions) != 1:
        return []
    execution = unit.executions[0]
    sites = [made.site for made in facts.specials[execution] if made.kind == "optimizer" and made.site]
    if not sites or _follows_variables(execution, time, late, facts):
        return []
    reads = {read.node: read for read in facts.reads[execution]}
    for site in sites:
        if not isinstance(site, ast.Call) or not unit.file.contains(unit.node, site) or not dotted_parts(site.func):
            return []
        root = next((reads[node] for node in walk(site.func) if isinstance(node, ast.Name) and node in reads), None)
        if not root or not isinstance(root.definitions[-1].node, ast.alias) or root.definitions[-1].time > time:
            return []
        given = [*site.args, *(keyword.value for keyword in site.keywords)]
        if not all(_is_settled(node, reads.get(node), time, facts) for node in given):
            return []
    return sites


def _is_settled(node: ast.expr, read: Read | None, time: int, facts: Facts) -> bool:
    if not isinstance(node, ast.Name) or not read:
        return isinstance(node, ast.Constant)
    bindings = facts.rebindings[read.owner, read.name]
    return isinstance(read.value, Const) and len(bindings) == 1 and bindings[0].time < time


def _follows_variables(execution: Execution, time: int, late: Container[Unit | None], facts: Facts) -> bool:
    """Whether the set-up may make variables between `time` and this unit. An optimizer is told those that it trains."""
    for node in facts.between(facts.trace.nodes, replace(execution, start=time)):
        outer = facts.outermost(node.execution)
        is_later = (
            node.kind == "variable" and outer is not None and outer.start >= time and facts.units.of(outer) in late
        )
        if is_later and outer and (node.execution.frame is outer.frame or not facts.units.in_step(outer)):
            return True
    return False
