"""Routes: the expressions by which a run names its model, and by which a step names each other model."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Definition, Execution, Read
from migrator.analyse.values import Instance, Module
from migrator.plan.edits import model_mark
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.needs import Need, Place
from migrator.plan.flow.units import encloses
from migrator.plan.models.captures import Captures
from migrator.plan.models.homes import Home
from migrator.plan.models.host_parameters import add_parameter, pass_expression
from migrator.plan.models.owners import Draft, Owners, Parts, is_at_hand
from migrator.plan.models.steps import run_of


class Routes:
    def __init__(self, owners: Owners, captures: Captures) -> None:
        self.owners, self.captures = owners, captures
        self.facts, self.needs, self.homes, self.edits = captures.facts, captures.needs, captures.homes, captures.edits
        self.carriers: dict[Read, Place] = {}  # escaping tensors that hand over their model instead

    def receiver(self, draft: Draft, parts: Parts) -> str:
        """How the place of the run refers to the model that gets the step."""
        root, need = draft.root, parts.named.get(draft.root)
        run = run_of(draft.demand)
        if need is None and not is_at_hand(root, run.frame) and (parameter := self.owners.parameter_for(root, run)):
            return parameter
        if need is None or is_at_hand(root, run.frame):
            return "self" if isinstance(root, Instance) else self.homes.of_place(root).this
        node, text = self._access(need, root)
        return self.edits.operand(node) + text if node else text

    def find(self, draft: Draft, parts: Parts) -> None:
        """Fills in the draft's routes. What the code mentions is preferred to any other name for the same object."""
        routes = draft.routes
        routes[draft.root] = "self"
        wanted = {self.needs.place(execution): execution for execution in parts.held}
        size = -1
        while size != len(routes):
            size = len(routes)
            self._follow_mentions(draft, parts)
            if size == len(routes):
                for place in wanted:
                    if place not in routes and (text := self._by_value(draft, place)):
                        routes[place] = text
        self._check(draft, wanted)
        self._check_mentions(draft, parts)

    def _follow_mentions(self, draft: Draft, parts: Parts) -> None:
        for execution in parts.held:
            if base := draft.routes.get(self.needs.place(execution)):
                self._follow(draft, execution, base)
        for execution in parts.local:
            self._follow(draft, execution, None)

    def _follow(self, draft: Draft, execution: Execution, base: str | None) -> None:
        """Adds the models that one unit mentions. `base` is the route to its own, or None if it goes with the run."""
        for need in self.owners.needs_of(execution, draft.demand):
            place = self.owners.named_model(need)
            if place and place not in draft.routes and (text := self._by_mention(draft, need, place, execution, base)):
                draft.routes[place] = text

    def _check(self, draft: Draft, wanted: dict[Place, Execution]) -> None:
        run, routes = draft.demand.run, draft.routes
        for place, execution in wanted.items():
            if place not in routes:
                where = f"line {getattr(execution.node, 'lineno', 1)} of {execution.file.path}"
                advice = "keep that object in an attribute"
                refuse(run or execution, f"this needs what {where} builds, and has no name for its owner; {advice}")
        for place, text in routes.items():
            is_other_call = place in wanted and text != "self" and not draft.step.home.cls
            if is_other_call and self.homes.of_unit(wanted[place]) is draft.step.home:
                message = "this function makes a placeholder, and builds on what an earlier call of it made"
                refuse(wanted[place], f"{message}; make the placeholder outside, and pass it in")
            twins = [other for other, same in routes.items() if same == text and other is not place]
            if any(self.homes.known(other) is not self.homes.known(place) for other in twins):
                advice = "move the shared part into their common base"
                refuse(run or wanted[place], f"this builds on a model that may be of several classes; {advice}")

    def _check_mentions(self, draft: Draft, parts: Parts) -> None:
        """A step has one route to each model, so each mention must surely stand for one model throughout."""
        spellings: dict[Place, set[str]] = defaultdict(set)
        for execution in [*parts.held, *parts.local]:
            for need in self.owners.needs_of(execution, draft.demand):
                place = self.owners.named_model(need)
                if not isinstance(place, Instance) or not isinstance(need.node, ast.Attribute) or need.carried:
                    continue
                owner = need.node.value
                if self._varies_within(owner, execution):
                    advice = "run each model on its own, or name them one by one"
                    refuse(need.read, f"this takes `{need.read.name}` from each of several models in one run; {advice}")
                if place.is_one_of_many and dotted_parts(owner) != ["self"]:
                    spellings[place].add(ast.dump(owner))
                    if len(spellings[place]) > 1:
                        advice = "make each of them in a statement of its own"
                        refuse(need.read, f"cannot tell apart the models from one list that this run uses; {advice}")

    def _varies_within(self, owner: ast.expr, execution: Execution) -> bool:
        """Whether the expression reads a name that a loop within the unit binds."""
        reads = (
            read for read in self.facts.reads[execution] if read.frame is execution.frame and encloses(owner, read.node)
        )
        return any(execution.covers(made.time) and _is_loop_target(made) for read in reads for made in read.definitions)

    def _access(self, need: Need, place: Place) -> tuple[ast.AST | None, str]:
        """The part of a mention that names its model, and what to add to that."""
        name = "" if isinstance(place, Instance) else self.homes.of_place(place).instance_name
        if need.carried and need.handover != "name" and not is_at_hand(place, need.read.frame):
            self.carriers[need.carried] = place
            return need.node, need.part
        if not need.carried and isinstance(need.node, ast.Attribute):
            return need.node.value, f".{name}" if isinstance(need.read.owner, Module) else ""
        return None, model_mark(name) if name else "self"

    def _by_mention(self, draft: Draft, need: Need, place: Place, execution: Execution, base: str | None) -> str | None:
        step = draft.step
        node, text = self._access(need, place)
        if node is None:
            if not isinstance(place, Instance) and step.home.sees(place[0]):
                return text
            if base:
                return None
            if isinstance(place, Instance):
                return add_parameter(step, "self", "owner", "self")
            return add_parameter(step, text, self.homes.of_place(place).instance_name, text)
        names = dotted_parts(node)
        is_in_root = base is None and execution.frame.instance is draft.root
        found = None
        if not is_in_root or names[:1] == ["self"]:
            found = self.captures.reach(node, execution, "self" if is_in_root else base, step.home)
        return (found or pass_expression(step, node, names[-1] if names else "owner", self.edits)) + text

    def _by_value(self, draft: Draft, place: Place) -> str | None:
        home = draft.step.home
        if not isinstance(place, Instance):
            return self.homes.of_place(place).this if home.sees(place[0]) else None
        definitions = self.owners.definitions_of(place)
        bound_once = (one for one in definitions if len(self.facts.rebindings[one.owner, one.name]) == 1)
        return first_in_reach(bound_once, home, draft.routes)


def _is_loop_target(definition: Definition) -> bool:
    around = next(
        one for one in definition.file.ancestors(definition.node) if not isinstance(one, ast.Tuple | ast.List)
    )
    return isinstance(around, ast.For | ast.comprehension)


def first_in_reach(definitions: Iterable[Definition], home: Home, routes: dict[Place, str]) -> str | None:
    """The first of the names and attributes that a method of `home` can write, as it writes it."""
    for definition in definitions:
        owner = definition.owner
        if isinstance(owner, Instance) and owner in routes:
            return f"{routes[owner]}.{definition.name}"
        if home.sees(owner):
            return definition.name
    return None
