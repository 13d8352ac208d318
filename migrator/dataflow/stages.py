"""The stages of the dataflow analysis, in order. None changes the trace, or what an earlier one gave."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from functools import cached_property

from migrator.analyse.trace import Execution, Problem, Refusal
from migrator.dataflow.control import find_repeats
from migrator.dataflow.dependencies import Dependencies, find_dependencies
from migrator.dataflow.effects import Schedule, schedule_effects
from migrator.dataflow.facts import Facts
from migrator.dataflow.guards import Guards, find_guards
from migrator.dataflow.inspections import check_questions
from migrator.dataflow.obstacles import Obstacle
from migrator.dataflow.placement import check_host_work, mixed_statements, units_of_runs
from migrator.dataflow.run_checks import check_options, check_passed_fetches, check_runs
from migrator.dataflow.shared_objects import check_shared_objects
from migrator.dataflow.subgraphs import Subgraph, fed_inside_units, find_subgraphs
from migrator.dataflow.units import Unit


@dataclass(frozen=True, eq=False, repr=False)
class Dataflow:
    facts: Facts
    deps: Dependencies
    subgraphs: list[Subgraph]
    schedule: Schedule
    guards: Guards
    with_run: Set[Unit]  # the units that become part of their run's step
    repeats: Mapping[Execution, list[Execution]]  # where one model reaches a statement again: each time that it does

    @cached_property
    def held(self) -> list[Unit]:
        """The units that models hold."""
        return [unit for unit in self.facts.units.with_role("compute") if unit not in self.with_run]

    def goes_with_run(self, execution: Execution) -> bool:
        return self.facts.units.by_node[execution.node] in self.with_run


@dataclass(frozen=True)
class Outcome:
    obstacles: list[Obstacle]  # in the order of the stages
    dataflow: Dataflow | None  # unless there are problems
    problems: tuple[Problem, ...] = ()


def find_dataflow(facts: Facts) -> Outcome:
    obstacles: list[Obstacle] = []
    try:
        return Outcome(obstacles, _run_stages(facts, obstacles))
    except Refusal as refusal:
        return Outcome(obstacles, None, refusal.problems)


def _run_stages(facts: Facts, obstacles: list[Obstacle]) -> Dataflow:
    def note(found: Iterable[Obstacle]) -> None:
        """Later stages cannot work past an obstacle that has a problem."""
        obstacles.extend(found)
        if problem := next((obstacle.problem for obstacle in obstacles if obstacle.problem), None):
            raise Refusal(problem)

    note(mixed_statements(facts))
    deps = find_dependencies(facts)
    check_passed_fetches(facts, deps)
    subgraphs, found = find_subgraphs(facts, deps)
    note([*found, *fed_inside_units(subgraphs, facts)])
    check_runs(subgraphs, facts, deps)
    schedule, found = schedule_effects(subgraphs, facts, deps)
    note(found)
    check_options(subgraphs, schedule, facts)
    guards, found = find_guards(subgraphs, facts, deps.selected, schedule)
    note(found)
    with_run = units_of_runs(subgraphs, facts)
    repeats, found = find_repeats(subgraphs, with_run, facts, deps)
    note(found)
    check_host_work(with_run, facts)
    check_questions(facts, deps)
    check_shared_objects(facts, deps)
    return Dataflow(facts, deps, subgraphs, schedule, guards, with_run, repeats)
