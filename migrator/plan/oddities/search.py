"""The oddities that the tool looks for."""

from __future__ import annotations

from migrator.analyse.trace import Problem
from migrator.dataflow.stages import Dataflow
from migrator.plan.oddities import gradients, names, ops, reflection, runs

_SEARCHES = (
    ops.shared_memory,
    ops.compared_types,
    ops.dependencies_without_op,
    gradients.zeros_for_none,
    runs.restarted_draws,
    runs.unfetched_ops,
    runs.caught_errors,
    names.numbered_variables,
    names.collected_elsewhere,
    reflection.rebound_globals,
    reflection.attributes_by_name,
)


def find_oddities(flow: Dataflow) -> list[Problem]:
    return [problem for search in _SEARCHES for problem in search(flow)]
