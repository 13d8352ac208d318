"""A step: the units that one run needs, in order, with the models that hold them and the inputs that they take."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import NamedTuple

from migrator.analyse.trace import Execution, Read, Run
from migrator.analyse.values import Value, stands_for_many
from migrator.findings import Code
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.needs import Need
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit, encloses
from migrator.plan.models.homes import Home
from migrator.plan.retries import Split

PASSED = "None"  # The entry of an input whose description the run passes, since the step has no name for it.
_ADVICE = "write one run for each"


class Key(NamedTuple):
    """A value within a step: a slot of one model."""

    route: str
    slot: Slot
    part: str = ""


class Item(NamedTuple):
    """A unit within a step. The route is how the step refers to the model that holds the unit."""

    route: str
    unit: Unit


@dataclass
class StepInput:
    entry: str  # the expression that gives its description
    name: str
    values: list[Value]  # one for each demand
    time: int
    read: Read
    argument: str = ""  # how the place of the run names the description, if it can


@dataclass
class HostParameter:
    name: str
    argument: str
    varies: bool


@dataclass(eq=False, repr=False)
class Step:
    home: Home
    demands: list[Demand]
    items: list[Item] = field(default_factory=list)
    executions: dict[Item, Execution] = field(default_factory=dict)
    keys: dict[tuple[str, ast.AST, str], Key] = field(default_factory=dict)  # for each mention, by `mention`
    inputs: dict[Key, StepInput] = field(default_factory=dict)
    host_parameters: dict[str, HostParameter] = field(default_factory=dict)
    host_names: dict[ast.AST, str] = field(default_factory=dict)
    # What each mention was given by host code.
    carried: dict[tuple[str, ast.AST], set[tuple[str, Slot]]] = field(default_factory=dict)
    after: set[tuple[Item, Item]] = field(default_factory=set)
    receiver: str = ""  # how the place of the run refers to the model
    selector: Need | None = None  # the fetch that host code chose and handed over
    is_eager: bool = False
    name: str = ""

    @property
    def passed_inputs(self) -> dict[Key, str]:
        return {key: given.argument for key, given in self.inputs.items() if given.entry == PASSED}


def run_of(demand: Demand) -> Run:
    """For a demand that is known not to be a build."""
    assert demand.run
    return demand.run


def mention(route: str, need: Need) -> tuple[str, ast.AST, str]:
    return route, need.node, need.part


def merge(step: Step, other: Step) -> None:
    """Adds what another execution of the same run needs."""
    _check_same_models(step, other)
    _merge_items(step, other)
    _merge_mentions(step, other)
    _merge_inputs(step, other)
    step.demands += other.demands
    step.is_eager |= other.is_eager


def _check_same_models(step: Step, other: Step) -> None:
    """The step calls each model that any of its executions needs, and an attribute may hold none for the others."""
    for having, lacking in ((step, other), (other, step)):
        routes = {item.route for item in having.items} - {item.route for item in lacking.items}
        for (route, node, _), key in having.keys.items():
            if route == "self" and key.route in routes and key.route.startswith("self."):
                user = next((item.unit.node for item in having.items if encloses(item.unit.node, node)), None)
                if isinstance(user, ast.If):
                    raise Split(user)
                message = "this builds on another model for only some instances; give those a subclass or a method"
                refuse(having.demands[0].all_executions[-1], message)


def _merge_items(step: Step, other: Step) -> None:
    step.after |= other.after
    previous = None
    for item in other.items:
        if item not in step.executions:
            step.items.insert(step.items.index(previous) + 1 if previous else 0, item)
            step.executions[item] = other.executions[item]
        previous = item


def _merge_mentions(step: Step, other: Step) -> None:
    where = other.demands[0].all_executions[-1]
    has_other_route = any(step.keys.get(at, key).route != key.route for at, key in other.keys.items())
    receivers = {step.receiver, other.receiver}
    if has_other_route or (len(receivers) > 1 and any(map(str.isidentifier, receivers - {"self"}))):
        refuse(where, f"this reaches one model in different ways at different times; {_ADVICE}")
    for at, given in other.carried.items():
        if step.carried.setdefault(at, given) != given:
            refuse(where, f"the tensors that this needs differ from call to call; {_ADVICE}", Code.UNKNOWN_FETCH)
    step.keys = other.keys | step.keys
    step.host_names |= other.host_names


def _merge_inputs(step: Step, other: Step) -> None:
    for key, given in other.inputs.items():
        if key not in step.inputs:
            step.inputs[key] = given
        elif given.entry == step.inputs[key].entry:
            step.inputs[key].values += given.values
        elif given.argument and step.inputs[key].argument:
            step.inputs[key].entry = PASSED
            step.inputs[key].values += given.values
        else:
            refuse(given.read, f"`{given.read.name}` stands for different inputs at different times; {_ADVICE}")
    for identity, parameter in other.host_parameters.items():
        step.host_parameters.setdefault(identity, parameter).varies |= parameter.varies


def share_inputs(step: Step) -> None:
    """One input that is known under two names becomes one parameter."""
    first: dict[tuple[Value, ...], Key] = {}
    for key, given in list(step.inputs.items()):
        is_own = key.slot.kind == "local" or any(map(stands_for_many, given.values))
        kept = key if is_own else first.setdefault(tuple(given.values), key)
        if kept != key:
            del step.inputs[key]
            step.keys = {at: kept if old == key else old for at, old in step.keys.items()}
    step.inputs = dict(sorted(step.inputs.items(), key=lambda pair: pair[1].time))
