"""Regions: runs of units that the same steps need. Each is a method, so that no line is written twice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from migrator.analyse.trace import Definition, Read
from migrator.analyse.values import Holder, Map, Seq, Value
from migrator.dataflow.dependencies import ModelObject
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import paired
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.units import Unit
from migrator.plan.data.values import SELF, Ref
from migrator.plan.models.classes import ModelClass, ModelClasses
from migrator.plan.replay.recording import Replay
from migrator.plan.steps.graph import Item, StepGraph


@dataclass(frozen=True, eq=False, repr=False)
class Region:
    cls: ModelClass
    users: frozenset[tuple[StepGraph, Ref]]  # each with how it refers to the region's model
    is_late: bool
    units: list[Unit] = field(default_factory=list)

    @property
    def is_only_for_own_steps(self) -> bool:
        return all(model == SELF and step.cls is self.cls for step, model in self.users)

    @property
    def is_inlined(self) -> bool:
        return len(self.users) == 1 and self.is_only_for_own_steps


def find_regions(steps: list[StepGraph], flow: Dataflow, replay: Replay, classes: ModelClasses) -> list[Region]:
    """Each unit joins the latest region that fits it, unless that would put it before something that it must follow."""
    units = flow.facts.units
    users = paired((unit, (step, model)) for step in steps for model, unit in step.items)
    # A step puts what it was fed between the unit that makes that tensor and those that use it.
    fed = {units.of(cut.execution) for step in steps for subgraph in step.subgraphs for cut in subgraph.cut}
    regions: list[Region] = []
    position: dict[object, int] = {}  # of each unit, and of the last one in each sequence
    for unit in _in_source_order(flow):
        earlier = {units.of(one) for execution in unit.executions for one, _ in flow.deps.after[execution]} - {unit}
        sequences = _sequences(unit, flow, replay)
        floor = max((position[one] + (one in fed) for one in [*earlier, *sequences] if one in position), default=0)
        wish = Region(classes.of_unit[unit.executions[0]], frozenset(users[unit]), unit in flow.schedule.late)
        at = next(
            (at for at in reversed(range(floor, len(regions))) if _fits(regions[at], wish, earlier)), len(regions)
        )
        if at == len(regions):
            regions.append(wish)
        regions[at].units.append(unit)
        position.update(dict.fromkeys([unit, *sequences], at))
    return regions


def _sequences(unit: Unit, flow: Dataflow, replay: Replay) -> list[object]:
    """Those in which the unit must keep its place: creating state, acting, and using each container that changes,
    or each attribute of a plain object that is set again."""
    facts, execution = flow.facts, unit.executions[0]
    computed = (operand.origin.value for operand in flow.deps.operands[execution] if operand.kind == "computed")
    held = [value for whole in computed for value in facts.contents(whole)]
    held += (read.value for read in facts.reads[execution] if _is_changed_by_steps(read.value, facts))
    mentions: list[Read | Definition] = [*facts.reads[execution], *facts.definitions[execution]]
    kept = ((one.owner, one.name) for one in mentions if facts.symbols.of(one).kind == "kept")
    named = ["state"] * (unit in replay.recorded or unit in replay.built) + ["effect"] * (unit in flow.schedule.late)
    changing = (value for value in held if isinstance(value, Holder) and value.mutations)
    return [*named, *changing, *(place for place in kept if facts.rebindings[place][1:])]


def _is_changed_by_steps(value: Value, facts: Facts) -> bool:
    return isinstance(value, Seq | Map) and any(facts.units.in_step(one.execution) for one in value.mutations)


def _in_source_order(flow: Dataflow) -> list[Unit]:
    """One order that agrees with each model's own, though some models skip some units."""
    unit_of = {execution: unit for unit in flow.held for execution in unit.executions}
    sequences: dict[ModelObject, dict[Unit, None]] = defaultdict(dict)
    for execution in sorted(unit_of, key=lambda execution: execution.start):
        sequences[flow.deps.model[execution]][unit_of[execution]] = None
    moment: dict[Unit, tuple[int, int]] = {}
    for sequence in sequences.values():
        following = None
        for unit in reversed(sequence):
            own = unit.executions[0].start, 0
            following = moment.setdefault(unit, min(own, (following[0], following[1] - 1)) if following else own)
    return sorted(flow.held, key=moment.__getitem__)


def _fits(region: Region, wish: Region, earlier: set[Unit | None]) -> bool:
    """What no step needs joins what it builds on."""
    is_alike = region.cls is wish.cls and region.users == wish.users and region.is_late == wish.is_late
    return is_alike and (bool(region.users) or (not wish.is_late and not earlier.isdisjoint(region.units)))


def parts_of(step: StepGraph, called: Mapping[Unit, Region]) -> list[tuple[Region | None, list[Item]]]:
    """The step's items in an order that works, with those of each region that it calls gathered."""
    gathered = paired(((called.get(item.unit) or item.unit, item.model), item) for item in step.items)
    remaining = [(called.get(items[0].unit), items) for items in gathered.values()]
    waits_for, done, parts = paired((then, first) for first, then in step.after), set[Item](), []
    while remaining:
        ready = (
            part for part in remaining if {*part[1], *done} >= {one for item in part[1] for one in waits_for[item]}
        )
        if (part := next(ready, None)) is None:
            stuck = step.executions[remaining[0][1][0]]
            refuse(stuck, "two models each need the other's tensors in turn; build them in one class")
        remaining.remove(part)
        parts.append(part)
        done.update(part[1])
    return parts
