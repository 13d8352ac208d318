"""Names and writes all the methods, and gives them to their models in the order of the source."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from migrator.analyse.values import Node
from migrator.plan.calls.graph_calls import GraphCalls
from migrator.plan.edits import Method, use
from migrator.plan.methods.group_methods import GroupWriter
from migrator.plan.methods.naming import name_group, name_steps
from migrator.plan.methods.step_methods import StepWriter
from migrator.plan.methods.tidying import absorb, only_callee
from migrator.plan.models.builds import Builds
from migrator.plan.models.homes import Home
from migrator.plan.models.sites import Sites
from migrator.plan.models.steps import Step


class Written(NamedTuple):
    of_step: dict[Step, Method]
    group_writer: GroupWriter


def write_methods(sites: Sites, builds: Builds, writer: StepWriter, calls: GraphCalls) -> Written:
    group_writer = writer.group_writer
    groups = [group for group in dict.fromkeys(group_writer.groups.values()) if not group.inlined_in]
    name_steps(sites)  # First, since the user's code calls these.
    for group in groups:
        name_group(group, group_writer)

    of_group = {group: group_writer.write(group) for group in groups}
    of_step = {step: writer.write(step) for step in [*builds.own_steps, *sites.steps]}
    for step, method in of_step.items():
        if _needs_own_stream(step, calls):
            method.body.insert(0, f"{use('separate_stream')}()")

    placed: list[tuple[float, Home, Method]] = []
    placed += [(group.units[0].executions[0].start, group.home, method) for group, method in of_group.items()]
    placed += [(_last_statement_time(step), step.home, method) for step, method in of_step.items()]
    for _, home, method in sorted(placed, key=lambda entry: entry[0]):
        home.methods.append(method)

    anywhere = Counter(method.name for _, _, method in placed)
    in_family = Counter((id(home.names), method.name) for _, home, method in placed)
    steps = [step for step in sites.steps if in_family[id(step.home.names), of_step[step].name] == 1]
    free = {method for method in of_group.values() if anywhere[method.name] == 1}
    _absorb_groups({step: of_step[step] for step in steps}, free, sites.builder.homes.all)
    return Written(of_step, group_writer)


def _needs_own_stream(step: Step, calls: GraphCalls) -> bool:
    if not calls.separates_streams or not step.demands[0].run:
        return False
    return any(node in demand.nodes for demand in step.demands for node in calls.unseeded)


def _last_statement_time(step: Step) -> float:
    """A step that only fetches comes after all others."""
    times = [execution.start for item, execution in step.executions.items() if item.unit.role != "fetch"]
    return max(times, default=math.inf)


def _absorb_groups(of_step: dict[Step, Method], free: set[Method], homes: list[Home]) -> None:
    """A step that only calls one of the `free` groups becomes that group. No subclass may override either name."""
    for step, method in of_step.items():
        callee = only_callee(method, step.home)
        if callee and callee in free and callee.parameters == method.parameters and _takes_only_inputs(step, method):
            free.remove(callee)
            absorb(method, callee, step.home, homes)


def _takes_only_inputs(step: Step, method: Method) -> bool:
    if step.host_parameters or len(step.inputs) != len(method.parameters):
        return False
    values = (value for given in step.inputs.values() for value in given.values)
    return all(isinstance(value, Node) and value.kind == "input" for value in values)
