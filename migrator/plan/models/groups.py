"""Groups: runs of units that the same steps need. Each is a method, so no line is written twice."""

from __future__ import annotations

import ast
from collections import defaultdict
from dataclasses import dataclass, field

from migrator.analyse.values import Holder
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.needs import Needs, Place
from migrator.plan.flow.units import Unit
from migrator.plan.models.homes import Home, Homes
from migrator.plan.models.steps import Item, Step
from migrator.plan.replay.effects import Effects
from migrator.plan.replay.host_work import Replay


@dataclass(eq=False, repr=False)
class Group:
    home: Home
    users: frozenset[tuple[Step, str]]
    is_late: bool
    units: list[Unit] = field(default_factory=list)
    name: str = ""

    @property
    def inlined_in(self) -> Step | None:
        if len(self.users) == 1:
            ((step, route),) = self.users
            if route == "self" and step.home is self.home:
                return step
        return None


def group_units(
    units: list[Unit], steps: list[Step], homes: Homes, effects: Effects, replay: Replay
) -> dict[Unit, Group]:
    facts, needs = effects.facts, effects.needs
    users: dict[Unit, set[tuple[Step, str]]] = defaultdict(set)
    for step in steps:
        for route, unit in step.items:
            users[unit].add((step, route))
    # A step puts what it was fed between the unit that makes that tensor and those that use it.
    fed = {facts.units.of(one.execution) for step in steps for demand in step.demands for one in demand.cut}
    groups: list[Group] = []
    position: dict[Unit, int] = {}
    last_ordered: dict[object, int] = {}
    upstream: dict[Unit, int] = {}
    for unit in _in_source_order(units, needs):
        execution = unit.executions[0]
        earlier = {facts.units.of(one) for each in unit.executions for one, _ in needs.after[each]} - {unit}
        # Creating state, acting, and changing a container each keep their order.
        orders: list[object] = ["state"] * (unit in replay.recorded or unit in replay.built) + ["effect"] * (
            unit in effects.late
        )
        orders += [
            held
            for need in needs.of[execution]
            if need.kind == "value"
            for held in facts.contents(need.origin.value)
            if isinstance(held, Holder) and held.mutations
        ]
        floor = max(
            [*(upstream.get(one, 0) for one in earlier if one), *(last_ordered.get(order, 0) for order in orders)],
            default=0,
        )
        floor = max([floor, *(upstream[one] + 1 for one in earlier if one in fed and one in upstream)])
        wish = Group(homes.of_unit(execution), frozenset(users[unit]), unit in effects.late)
        fitting = (at for at in range(len(groups) - 1, floor - 1, -1) if _fits(groups[at], wish, earlier, unit))
        at = next(fitting, len(groups))
        if at == len(groups):
            groups.append(wish)
        groups[at].units.append(unit)
        position[unit] = upstream[unit] = at
        last_ordered.update(dict.fromkeys(orders, at))
    return {unit: groups[at] for unit, at in position.items()}


def _in_source_order(units: list[Unit], needs: Needs) -> list[Unit]:
    """One order that agrees with each model's own, though some models skip some units."""
    sequences: dict[Place, dict[Unit, None]] = defaultdict(dict)
    for execution, unit in sorted(
        ((one, unit) for unit in units for one in unit.executions), key=lambda pair: pair[0].start
    ):
        sequences[needs.place(execution)][unit] = None
    moment: dict[Unit, tuple[int, int]] = {}
    for sequence in sequences.values():
        following = None
        for unit in reversed(sequence):
            if unit not in moment:
                own = unit.executions[0].start, 0
                moment[unit] = min(own, (following[0], following[1] - 1)) if following else own
            following = moment[unit]
    return sorted(units, key=moment.__getitem__)


def _fits(group: Group, wish: Group, earlier: set[Unit | None], unit: Unit) -> bool:
    if group.home is not wish.home or group.users != wish.users or group.is_late != wish.is_late:
        return False
    return bool(group.users) or not earlier.isdisjoint(group.units) and not wish.is_late


def calls_of(step: Step, groups: dict[Unit, Group]) -> list[tuple[Group | None, list[Item]]]:
    """The step's items, with those of each group that is a method of its own gathered into one call."""
    calls: list[tuple[Group | None, list[Item]]] = []
    gathered: dict[tuple[Group, str], list[Item]] = {}
    for item in step.items:
        group = groups.get(item.unit)
        if group is None or group.inlined_in:
            calls.append((None, [item]))
        elif (group, item.route) in gathered:
            gathered[group, item.route].append(item)
        else:
            calls.append((group, gathered.setdefault((group, item.route), [item])))
    return _in_dependency_order(step, calls)


def _in_dependency_order(
    step: Step, calls: list[tuple[Group | None, list[Item]]]
) -> list[tuple[Group | None, list[Item]]]:
    index = {item: at for at, (_, items) in enumerate(calls) for item in items}
    waits: dict[int, set[int]] = defaultdict(set)
    for first, then in step.after:
        if index[first] != index[then]:
            waits[index[then]].add(index[first])
    order: dict[int, None] = {}
    while len(order) < len(calls):
        ready = next((at for at in range(len(calls)) if at not in order and waits[at] <= order.keys()), None)
        if ready is None:
            stuck = next(items[0] for at, (_, items) in enumerate(calls) if at not in order)
            refuse(step.executions[stuck], "two models each need the other's tensors in turn; build them in one class")
        order[ready] = None
    return [calls[at] for at in order]


def is_definite(statement: ast.AST, targets: set[ast.AST]) -> bool:
    """Whether every way through `statement` assigns one of `targets`. A loop is taken to run."""
    if isinstance(statement, ast.If):
        return all(any(is_definite(one, targets) for one in block) for block in (statement.body, statement.orelse))
    if isinstance(statement, ast.With | ast.For | ast.Try):
        header = [getattr(statement, "target", None), *getattr(statement, "items", ())]
        return any(is_definite(one, targets) for one in [*filter(None, header), *statement.body])
    return isinstance(statement, ast.Raise) or any(node in targets for node in ast.walk(statement))
