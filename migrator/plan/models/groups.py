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


Call = tuple[Group | None, list[Item]]  # the method to call, or None for an item that the step holds itself


def group_units(
    units: list[Unit], steps: list[Step], homes: Homes, effects: Effects, replay: Replay
) -> dict[Unit, Group]:
    """Each unit joins the latest group that fits it, unless that would put it before something that it must follow."""
    facts, needs = effects.facts, effects.needs
    users: dict[Unit, set[tuple[Step, str]]] = defaultdict(set)
    for step in steps:
        for route, unit in step.items:
            users[unit].add((step, route))
    # A step puts what it was fed between the unit that makes that tensor and those that use it.
    fed = {facts.units.of(cut.execution) for step in steps for demand in step.demands for cut in demand.cut}
    groups: list[Group] = []
    position: dict[Unit, int] = {}
    last_ordered: dict[object, int] = {}
    for unit in _in_source_order(units, needs):
        earlier, orders = _predecessors(unit, needs), _orders(unit, effects, replay)
        floors = [position[other] + 1 if other in fed else position[other] for other in earlier if other in position]
        floors += [last_ordered.get(order, 0) for order in orders]
        wish = Group(homes.of_unit(unit.executions[0]), frozenset(users[unit]), unit in effects.late)
        allowed = range(max(floors, default=0), len(groups))
        at = next((at for at in reversed(allowed) if _fits(groups[at], wish, earlier)), len(groups))
        if at == len(groups):
            groups.append(wish)
        groups[at].units.append(unit)
        position[unit] = at
        last_ordered.update(dict.fromkeys(orders, at))
    return {unit: groups[at] for unit, at in position.items()}


def _predecessors(unit: Unit, needs: Needs) -> set[Unit]:
    executions = (earlier for execution in unit.executions for earlier, _ in needs.after[execution])
    return {other for other in map(needs.facts.units.of, executions) if other and other is not unit}


def _orders(unit: Unit, effects: Effects, replay: Replay) -> list[object]:
    """The sequences in which the unit must keep its place: creating state, acting, and changing each container."""
    orders: list[object] = []
    if unit in replay.recorded or unit in replay.built:
        orders.append("state")
    if unit in effects.late:
        orders.append("effect")
    for need in effects.needs.of[unit.executions[0]]:
        if need.kind == "value":
            contents = effects.facts.contents(need.origin.value)
            orders += [held for held in contents if isinstance(held, Holder) and held.mutations]
    return orders


def _in_source_order(units: list[Unit], needs: Needs) -> list[Unit]:
    """One order that agrees with each model's own, though some models skip some units."""
    unit_of = {execution: unit for unit in units for execution in unit.executions}
    sequences: dict[Place, dict[Unit, None]] = defaultdict(dict)
    for execution in sorted(unit_of, key=lambda execution: execution.start):
        sequences[needs.place(execution)][unit_of[execution]] = None
    moment: dict[Unit, tuple[int, int]] = {}
    for sequence in sequences.values():
        following = None
        for unit in reversed(sequence):
            if unit not in moment:
                own = unit.executions[0].start, 0
                moment[unit] = min(own, (following[0], following[1] - 1)) if following else own
            following = moment[unit]
    return sorted(units, key=moment.__getitem__)


def _fits(group: Group, wish: Group, earlier: set[Unit]) -> bool:
    if group.home is not wish.home or group.users != wish.users or group.is_late != wish.is_late:
        return False
    if group.users:
        return True
    return not wish.is_late and not earlier.isdisjoint(group.units)  # What no step needs joins what it builds on.


def calls_of(step: Step, groups: dict[Unit, Group]) -> list[Call]:
    """The step's items, with those of each group that is a method of its own gathered into one call."""
    calls: list[Call] = []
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


def _in_dependency_order(step: Step, calls: list[Call]) -> list[Call]:
    index = {item: at for at, (_, items) in enumerate(calls) for item in items}
    waits: dict[int, set[int]] = defaultdict(set)
    for first, then in step.after:
        if index[first] != index[then]:
            waits[index[then]].add(index[first])
    order: dict[int, None] = {}
    remaining = list(range(len(calls)))
    while remaining:
        ready = next((at for at in remaining if waits[at] <= order.keys()), None)
        if ready is None:
            _, stuck = calls[remaining[0]]
            advice = "build them in one class"
            refuse(step.executions[stuck[0]], f"two models each need the other's tensors in turn; {advice}")
        remaining.remove(ready)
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
