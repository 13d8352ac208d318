"""The oddities that the tool looks for."""

from __future__ import annotations

from migrator.analyse.trace import Problem
from migrator.dataflow.facts import Facts
from migrator.dataflow.stages import Dataflow
from migrator.plan.oddities import gradients, losses, names, ops, races, reflection, runs

_IN_EVERY_FORM = (
    ops.compared_types,
    ops.weights_behind_wrapper,
    races.shared_by_reuse,
    races.read_beside_training,
    races.initialized_again,
    gradients.zeros_for_none,
    losses.skipped_terms,
    runs.restarted_draws,
    runs.reseeded_draws,
    runs.split_streams,
    names.numbered_variables,
    names.collected_elsewhere,
)
_IN_PLANNED_STEPS = (
    ops.shared_memory,
    ops.dependencies_without_op,
    runs.unfetched_ops,
    runs.caught_errors,
    reflection.rebound_globals,
    reflection.attributes_by_name,
)


def find_common_oddities(facts: Facts) -> list[Problem]:
    return [problem for search in _IN_EVERY_FORM for problem in search(facts)]


def find_oddities(flow: Dataflow) -> list[Problem]:
    return [*find_common_oddities(flow.facts), *(problem for search in _IN_PLANNED_STEPS for problem in search(flow))]
