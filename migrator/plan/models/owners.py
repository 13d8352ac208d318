"""Who holds each part of a demand: the run itself or a model. That decides which model gets the step."""

from __future__ import annotations

import ast
from collections import defaultdict
from dataclasses import dataclass, field

from migrator.analyse.trace import Definition, Execution, Frame, Run
from migrator.analyse.values import Instance, Value
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.needs import Need, Needs, Place, is_visible
from migrator.plan.flow.units import Unit
from migrator.plan.models.homes import Home, Homes
from migrator.plan.models.steps import Step, run_of


@dataclass
class Parts:
    local: list[Execution]  # those that go with the run
    held: list[Execution]  # those that models hold
    named: dict[Place, Need]  # the models that the local ones mention


@dataclass
class Draft:
    """A step while it is made for one demand."""

    step: Step
    demand: Demand
    root: Place  # the model that gets it
    routes: dict[Place, str] = field(default_factory=dict)  # how it refers to each model


class Owners:
    def __init__(self, needs: Needs, homes: Homes, with_run: set[Unit]) -> None:
        self.facts, self.needs, self.homes = needs.facts, needs, homes
        self._with_run = with_run
        self._definitions: dict[Value, list[Definition]] = defaultdict(list)
        for definition in self.facts.trace.definitions:
            self._definitions[definition.value].append(definition)

    def goes_with_run(self, execution: Execution) -> bool:
        unit = self.facts.units.by_node[execution.node]
        return unit.role == "fetch" or unit in self._with_run

    def needs_of(self, execution: Execution, demand: Demand) -> list[Need]:
        return [need for need in self.needs.of[execution] if need.origin.owner not in demand.others]

    def target(self, need: Need) -> Place | None:
        """The model that makes the value, unless the run's own code does."""
        maker = self.facts.outermost(need.makers[-1].execution) if need.makers else None
        if maker:
            return None if self.goes_with_run(maker) else self.needs.place(maker)
        owner = need.read.owner
        return owner if isinstance(owner, Instance) and owner in self.facts.units.models else None

    def named_model(self, need: Need) -> Place | None:
        """The target, if the text of the mention leads to it."""
        return self.target(need) if need.lexical and need.handover != "name" else None

    def definitions_of(self, value: Value) -> list[Definition]:
        """The names and attributes that were ever bound to it."""
        return self._definitions.get(value, [])

    def parts(self, demand: Demand) -> Parts:
        local = [one for one in demand.all_executions if self.goes_with_run(one)]
        held = [one for one in demand.executions if not self.goes_with_run(one)]
        named = {}
        for execution in local:
            for need in self.needs_of(execution, demand):
                if place := self.named_model(need):
                    named[place] = need
        return Parts(local, held, named)

    def roots(self, demands: list[Demand]) -> list[Place]:
        """The model that gets the step, for each execution of one run. If any needs a script's own, all prefer it."""
        roots = [self._root(demand) for demand in demands]
        scripts = list(dict.fromkeys(root for root in roots if not isinstance(root, Instance)))
        for at, demand in enumerate(demands):
            if isinstance(roots[at], Instance):
                frame = run_of(demand).frame
                roots[at] = next((script for script in scripts if is_at_hand(script, frame)), roots[at])
        return roots

    def _root(self, demand: Demand) -> Place:
        run, parts = run_of(demand), self.parts(demand)
        places = [self.needs.place(execution) for execution in reversed(parts.held)]
        reachable = [place for place in places if place in parts.named or is_at_hand(place, run.frame)]
        for place in reachable:
            if not isinstance(place, Instance) and is_at_hand(place, run.frame):
                return place
        candidates = [*reachable, *parts.named, *(place for place in places if self.parameter_for(place, run))]
        return candidates[0] if candidates else self._model_around(run)

    def parameter_for(self, place: Place, run: Run) -> str | None:
        """The parameter of the run's function that holds this model throughout."""
        for definition in self.definitions_of(place) if isinstance(place, Instance) else ():
            is_parameter = definition.owner is run.frame.scope and isinstance(definition.node, ast.arg)
            if is_parameter and len(self.facts.rebindings[definition.owner, definition.name]) == 1:
                return definition.name
        return None

    def _model_around(self, run: Run) -> Place:
        frame = run.frame
        outer: Frame | None = frame
        while outer and not outer.instance and outer.function:  # A closure has the `self` of the method around it.
            outer = outer.function.scope.frame
        if outer and outer.instance and outer.instance in self.facts.units.models:
            return outer.instance
        graph, scope = run.nodes[0].graph if run.nodes else run.execution.graph, frame.scope
        while scope and not self.homes.known((scope, graph)):
            scope = scope.outer
        assert frame.scope
        return scope or frame.scope, graph

    def home(self, root: Place, held: list[Execution]) -> Home:
        """The class that gets the step: the most derived of those that hold the root's units."""
        homes = [self.homes.of_unit(execution) for execution in held if self.needs.place(execution) == root]
        if not homes:
            return self.homes.of_place(root)
        if not isinstance(root, Instance):
            return homes[0]
        lineage = root.cls.lineage
        return min(homes, key=lambda home: lineage.index(home.cls) if home.cls in lineage else 0)


def is_at_hand(place: Place, frame: Frame) -> bool:
    """Whether code in the frame has the model as `self`, or sees its name."""
    return place is frame.instance if isinstance(place, Instance) else is_visible(place[0], frame.scope)
