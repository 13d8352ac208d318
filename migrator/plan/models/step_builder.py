"""Makes the step for one demand: finds its model, a route to each other model, and a source for each input."""

from __future__ import annotations

import ast
import re

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Execution, Read
from migrator.analyse.values import Api, Class, Const, External, Function, Instance, Module, Node, Value, options
from migrator.plan.edits import model_mark
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.needs import Need, Place, is_visible
from migrator.plan.flow.units import Unit, encloses
from migrator.plan.models.captures import Captures, is_imported, is_session_like
from migrator.plan.models.conditions import Conditions
from migrator.plan.models.homes import Home
from migrator.plan.models.steps import HostParameter, Item, Key, Step, StepInput, mention
from migrator.plan.replay.effects import Effects
from migrator.plan.replay.host_work import chain_around


class StepBuilder:
    def __init__(self, captures: Captures, effects: Effects, with_run: set[Unit]) -> None:
        self.captures, self.effects, self.with_run = captures, effects, with_run
        self.facts, self.needs, self.homes, self.edits = captures.facts, captures.needs, captures.homes, captures.edits
        self.carriers: dict[Read, Place] = {}  # escaping tensors that hand over their model instead
        self.conditions = Conditions(captures, with_run)

    def goes_with_run(self, execution: Execution) -> bool:
        unit = self.facts.units.by_node[execution.node]
        return unit.role == "fetch" or unit in self.with_run

    def needs_of(self, execution: Execution, demand: Demand) -> list[Need]:
        return [need for need in self.needs.of[execution] if need.origin.owner not in demand.others]

    def target(self, need: Need) -> Place | None:
        """The model that makes the value, unless the run's own code does."""
        maker = self.facts.outermost(need.makers[-1].execution) if need.makers else None
        if maker:
            return None if self.goes_with_run(maker) else self.needs.place(maker)
        owner = need.read.owner
        return owner if isinstance(owner, Instance) and owner in self.facts.units.models else None

    def _parts(self, demand: Demand) -> tuple[list[Execution], list[Execution], dict[Place, Need]]:
        """The units that go with the run, those that models hold, and the models that the former name."""
        local = [one for one in demand.all_executions if self.goes_with_run(one)]
        held = [one for one in demand.executions if not self.goes_with_run(one)]
        direct = {
            place: need
            for one in local
            for need in self.needs_of(one, demand)
            if need.lexical and need.handover != "name" and (place := self.target(need))
        }
        return local, held, direct

    def roots(self, demands: list[Demand]) -> list[Place]:
        """The model that gets the step, for each execution of one run. A script's own is best for all, if any needs it."""
        roots = [self._root(demand, *self._parts(demand)[1:]) for demand in demands]
        scripts = [root for root in roots if not isinstance(root, Instance)]
        return [
            next((one for one in scripts if self._is_at_hand(one, demand)), root)
            if isinstance(root, Instance)
            else root
            for demand, root in zip(demands, roots, strict=True)
        ]

    def build(self, demand: Demand, root: Place) -> Step:
        local, held, direct = self._parts(demand)
        step = Step(self._home(root, held), [demand])
        if demand.run:
            step.receiver = self._receiver(root, demand, direct.get(root))
        routes = self._routes(step, demand, root, local, held)
        items = {
            one: Item("self" if one in local else routes[self.needs.place(one)], self.facts.units.by_node[one.node])
            for one in demand.all_executions
        }
        for execution in (
            self.effects.in_step_order(demand.executions) if demand.run else demand.executions
        ) + demand.fetching:
            item = items[execution]
            if item in step.executions and self._same_place(step.executions[item], execution):
                self.conditions.leave_choice_to_host(item.unit)
                refuse(
                    execution,
                    "a run needs what several executions of this statement built; build it in one comprehension or helper",
                )
            if item not in step.executions:
                step.items.append(item)
            step.executions[item] = execution
            step.after.update(
                (items[one], item) for one, _ in self.needs.after[execution] if one in items and items[one] != item
            )
            self._bind(step, demand, execution, item.route, routes, root)
            if execution in held:
                self.conditions.check(step, demand, execution, root)
        return step

    def _same_place(self, one: Execution, other: Execution) -> bool:
        return self.needs.place(one) == self.needs.place(other) and not one.excludes(other)

    def _root(self, demand: Demand, held: list[Execution], direct: dict[Place, Need]) -> Place:
        assert demand.run
        frame = demand.run.frame
        places = [self.needs.place(one) for one in reversed(held)]
        reachable = [place for place in places if place in direct or self._is_at_hand(place, demand)]
        reachable.sort(key=lambda place: isinstance(place, Instance) or not self._is_at_hand(place, demand))
        if reachable or direct:
            return (reachable or list(direct))[0]
        if frame.instance and frame.instance in self.facts.units.models:
            return frame.instance
        graph = demand.run.nodes[0].graph
        scope = frame.scope
        while scope and not self.homes.known((scope, graph)):
            scope = scope.outer
        assert frame.scope
        return scope or frame.scope, graph

    def _is_at_hand(self, place: Place, demand: Demand) -> bool:
        assert demand.run
        frame = demand.run.frame
        return place is frame.instance if isinstance(place, Instance) else is_visible(place[0], frame.scope)

    def _home(self, root: Place, held: list[Execution]) -> Home:
        own = [self.homes.of_unit(one) for one in held if self.needs.place(one) == root]
        if isinstance(root, Instance) and own:
            return min(own, key=lambda home: root.cls.lineage.index(home.cls) if home.cls in root.cls.lineage else 0)
        return own[0] if own else self.homes.of_place(root)

    def _access(self, need: Need, place: Place) -> tuple[ast.AST | None, str]:
        """The part of a mention that names its model, and what to add to that."""
        name = "" if isinstance(place, Instance) else self.homes.of_place(place).instance_name
        if (
            need.carried
            and need.handover != "name"
            and (
                isinstance(place, Instance)
                and place is not need.read.frame.instance
                or not isinstance(place, Instance)
                and not is_visible(place[0], need.read.frame.scope)
            )
        ):
            self.carriers[need.carried] = place
            return need.node, need.part
        if not need.carried and isinstance(need.node, ast.Attribute):
            return need.node.value, f".{name}" if isinstance(need.read.owner, Module) else ""
        return None, model_mark(name) if name else "self"

    def _receiver(self, root: Place, demand: Demand, need: Need | None) -> str:
        if self._is_at_hand(root, demand) or need is None:
            return "self" if isinstance(root, Instance) else self.homes.of_place(root).this
        node, text = self._access(need, root)
        return self.edits.operand(node) + text if node else text

    def _routes(
        self, step: Step, demand: Demand, root: Place, local: list[Execution], held: list[Execution]
    ) -> dict[Place, str]:
        routes = {root: "self"}
        wanted = {self.needs.place(one): one for one in held}
        size = -1
        while size != len(routes):
            size = len(routes)
            for execution in held + local:
                base = None if execution in local else routes.get(self.needs.place(execution))
                for need in self.needs_of(execution, demand) if base or execution in local else ():
                    place = self.target(need)
                    if (
                        place
                        and place not in routes
                        and need.lexical
                        and need.handover != "name"
                        and (text := self._route(step, need, place, execution, base, root))
                    ):
                        routes[place] = text
            for place in wanted.keys() - routes.keys() if size == len(routes) else ():
                if text := self._route_by_value(step.home, place, routes):
                    routes[place] = text
        for place in wanted.keys() - routes.keys():
            refuse(
                demand.run or wanted[place],
                f"this needs what line {wanted[place].node.lineno} of {wanted[place].file.path} builds, and has no name for its owner; keep that object in an attribute",
            )  # type: ignore[attr-defined]
        for place, text in routes.items():
            twins = [other for other, same in routes.items() if same == text and other is not place]
            if any(self.homes.known(other) is not self.homes.known(place) for other in twins):
                refuse(
                    demand.run or wanted[place],
                    "this builds on a model that may be of several classes; move the shared part into their common base",
                )
        return routes

    def _route(
        self, step: Step, need: Need, place: Place, execution: Execution, base: str | None, root: Place
    ) -> str | None:
        node, text = self._access(need, place)
        if node is None:
            if isinstance(place, Instance):
                return None if base else self._parameter(step, None, "owner", False)
            return (
                text
                if step.home.sees(place[0])
                else None
                if base
                else self._parameter(step, None, self.homes.of_place(place).instance_name, False, text)
            )
        own = "self" if base is None and execution.frame.instance is root else base
        found = (
            self.captures.reach(node, execution, own, step.home)
            if base or not own or dotted_parts(node)[:1] == ["self"]
            else None
        )
        return (found or self._parameter(step, node, (dotted_parts(node) or ["owner"])[-1], False)) + text

    def _route_by_value(self, home: Home, place: Place, routes: dict[Place, str]) -> str | None:
        if not isinstance(place, Instance):
            return self.homes.of_place(place).this if home.sees(place[0]) else None
        for one in self.facts.trace.definitions:
            if one.value is place and len(self.facts.rebindings[one.owner, one.name]) == 1:
                if one.owner in routes:
                    return f"{routes[one.owner]}.{one.name}"  # type: ignore[index]
                if home.sees(one.owner):
                    return one.name
        return None

    def _parameter(self, step: Step, node: ast.AST | None, wish: str, varies: bool, text: str = "self") -> str:
        identity = ast.dump(node) if node else text
        if identity not in step.host_parameters:
            taken = {one.name for one in step.host_parameters.values()} | {"self", "feed"}
            name = wish if wish not in taken else "owner" if "owner" not in taken else f"{wish}_{len(taken)}"
            step.host_parameters[identity] = HostParameter(name, self.edits.bare(node) if node else text, varies)
        step.host_parameters[identity].varies |= varies
        return step.host_parameters[identity].name

    def _bind(
        self, step: Step, demand: Demand, execution: Execution, route: str, routes: dict[Place, str], root: Place
    ) -> None:
        local = self.goes_with_run(execution)
        needs = self.needs_of(execution, demand)
        for need in needs:
            if need.kind == "host":
                if (
                    local
                    and need.lexical
                    and not any(
                        other.kind != "host" and other.lexical and encloses(other.node, need.node) for other in needs
                    )
                ):
                    self._bind_host(step, demand, need, root)
                elif local and not need.lexical and not self._never_changes(need.read):
                    step.is_eager = True  # A helper of the run's own fetches reads it anew each time.
                continue
            if need.handover == "name":
                if not local:
                    refuse(
                        need.read, "this builds on a tensor that differs from call to call; write one function for each"
                    )
                step.host_names[need.node] = self._parameter(step, need.node, need.read.name, False)
            if need.carried and not need.handover:
                step.carried.setdefault((route, need.node), set()).add((need.part, need.slot))
            place = self.target(need)
            part = ast.dump(need.node) if need.kind == "input" and need.node is not need.read.node else ""
            key = step.keys[mention(route, need)] = Key(routes.get(place, route) if place else route, need.slot, part)
            is_cut = any(one in demand.cut for one in need.makers)
            if need.kind == "input" or need.seeds or is_cut:
                need.slot.exported |= is_cut
                self._add_input(step, key, need, execution, None if local else route, routes, root)
        if local and self.facts.host_effects[execution]:
            step.is_eager = True  # Its draws and prints happened at every run.

    def _add_input(
        self,
        step: Step,
        key: Key,
        need: Need,
        execution: Execution,
        base: str | None,
        routes: dict[Place, str],
        root: Place,
    ) -> None:
        if key in step.inputs:
            return
        read = need.read
        value = need.seeds[-1].value if need.seeds else need.value or read.value
        if (
            isinstance(read.owner, Instance)
            and read.owner in routes
            and need.node is read.node
            and self.captures.is_stable(read)
        ):
            entry: str | None = f"{routes[read.owner]}.{read.name}"
        else:
            own = base or (
                "self" if execution.frame.instance is root and dotted_parts(need.node)[:1] == ["self"] else None
            )
            is_alias = step.home.cls is not None and read.owner is execution.frame.scope and need.kind == "input"
            entry = self._input_by_value(step.home, value, {root: "self"}) if is_alias else None
            entry = entry or self.captures.reach(need.node, execution, own if need.lexical else None, step.home)
        parameters = tuple(one.name for one in step.host_parameters.values())
        if entry is None or entry.partition(".")[0] in parameters:
            entry = self._input_by_value(
                step.home,
                value,
                {place: text for place, text in routes.items() if text.partition(".")[0] not in parameters},
            )
        if (
            entry is None
            and isinstance(read.owner, Instance)
            and need.lexical
            and isinstance(need.node, ast.Attribute)
            and read.owner in routes
        ):
            entry = f"{routes[read.owner]}.{read.name}"
        if entry is None:
            entry = (
                self._parameter(step, need.node, f"{read.name}_input", False) if need.lexical and base is None else None
            )
        if entry is None:
            refuse(
                read,
                f"the step that needs `{read.name}` has no way to name it; pass it to this function as an argument",
            )
        first = min(
            (node.time for kind in ("input", "tensor") for node in self.facts.held_nodes(value, kind)), default=0
        )
        step.inputs[key] = StepInput(entry, _input_name(need), [value], first, read)

    def _input_by_value(self, home: Home, value: Value, routes: dict[Place, str]) -> str | None:
        for one in self.facts.trace.definitions:
            if one.value is value and not self.facts.units.in_step(one.execution):
                if self.facts.rebindings[one.owner, one.name][-1] is one:
                    if one.owner in routes:
                        return f"{routes[one.owner]}.{one.name}"  # type: ignore[index]
                    if home.sees(one.owner):
                        return one.name
        return None

    def _bind_host(self, step: Step, demand: Demand, need: Need, root: Place) -> None:
        read = need.read
        assert demand.run
        if not isinstance(read.node, ast.Name) or is_session_like(read):
            return
        if (
            isinstance(read.value, Api)
            and is_imported(read)
            or need.slot.kind == "owned"
            and self.captures.owned.get(need.slot, (step.home,))[0] is step.home
        ):
            return
        chain = chain_around(read)
        reads = [one for one in self.facts.reads[self.facts.outermost(read.execution)] if encloses(chain, one.node)]  # type: ignore[index]
        if any(
            read.time < one.time < demand.run.time
            for inner in reads
            for one in self.facts.rebindings[inner.owner, inner.name]
        ):
            refuse(
                read,
                f"`{read.name}` changes between this statement and the run that uses its result; move the two together",
            )
        is_fixed = all(self._never_changes(one) for one in reads)
        if read.value is root and all(map(self._never_changes, reads[1:])):
            step.host_names[read.node] = "self"
            return
        if is_fixed and step.home.sees_name(read) and read.node.id != "self":
            return
        if isinstance(read.value, External | Module | Class):
            chain = read.node
        final = max(reads, key=lambda one: one.time)
        value = final.value if final.node is chain else None
        name = self._parameter(
            step, chain, (dotted_parts(chain) or [read.name])[-1], not value or not _can_key_a_trace(value)
        )
        step.host_names[chain] = name

    def _never_changes(self, read: Read) -> bool:
        """Whether all runs see one value. A trace keeps the first that it sees."""
        bindings = self.facts.bindings_of(read)
        is_looped = any(
            one.repeats for made in bindings for one in made.execution.chain() if one.frame is made.execution.frame
        )
        if any(one.time > read.time for one in bindings) or is_looped:
            return False
        earlier = [one for one in self.facts.slots.of(read).reads if one.node is read.node and one.owner is read.owner]
        if any(one.value is not read.value for one in earlier):
            return False
        for held in self.facts.contents(read.value):
            changes = (
                [one.end for one in held.root.changes]
                if hasattr(held, "changes")
                else [one.time for one in getattr(held, "mutations", ())]
            )  # type: ignore[attr-defined]
            if any(time > read.time for time in changes):
                return False
        return True


def _can_key_a_trace(value: Value) -> bool:
    def one(option: Value) -> bool:
        if isinstance(option, Const):
            return isinstance(option.value, bool | str | None)
        return isinstance(option, Instance | Function | Class | External | Module | Node)

    return all(map(one, options(value)))


def _input_name(need: Need) -> str:
    if isinstance(need.node, ast.Subscript) and isinstance(need.node.slice, ast.Constant):
        return (
            re.sub(r"\W|^(?=\d)", "_", str(need.node.slice.value))
            if isinstance(need.node.slice.value, str)
            else need.read.name
        )
    return need.node.attr if isinstance(need.node, ast.Attribute) else need.read.name
