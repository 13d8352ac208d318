"""Tensors that host code mentions. One becomes its model, its step, a description from a build, or nothing."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import File, is_tested
from migrator.analyse.trace import Frame, Read
from migrator.analyse.values import Module, Node, is_none, nodes_in, options
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.needs import Place
from migrator.plan.flow.returns import sole_returned_tuple, unpacking_targets
from migrator.plan.flow.slots import Slot
from migrator.plan.models.sites import Sites

_PASSING = (ast.Call, ast.keyword, ast.Return, ast.Tuple, ast.List, ast.Dict, ast.Assign, ast.ImportFrom)


class Escapes:
    def __init__(self, sites: Sites) -> None:
        self.sites, self.builder, self.facts, self.edits = sites, sites.builder, sites.facts, sites.edits
        self.unused: dict[ast.AST, File] = {}
        self.reads = [
            read
            for read in dict.fromkeys(one for reads in self.builder.needs.escapes.values() for one in reads)
            if read.node not in sites.consumed
        ]
        self.carrying: dict[ast.AST, Place] = {}
        named = (need.origin for listed in self.builder.needs.of.values() for need in listed if need.handover == "name")
        self.named = {read.node for read in named}
        self.handing = set(sites.handed_over) | self.named
        self._inspected: dict[Node, set[str]] = defaultdict(set)
        for found in self.facts.trace.inspections:
            if (
                not self.facts.units.in_step(found.execution)
                and found.node not in sites.consumed
                and found.how != "member"
            ):
                for node in nodes_in(found.value):
                    self._inspected[node].add(found.how)
        for node in self.facts.trace.nodes:  # Host code takes it apart, as for the keys of a feed.
            for operand in node.inputs if not self.facts.units.in_step(node.execution) else ():
                self._inspected[operand].add("part")
        needs = (need for listed in self.builder.needs.of.values() for need in listed)
        followed = {need.carried.node for need in needs if need.carried}
        self.described = {read.node for read in self.reads if self._is_looked_at(read, read.node in followed)}
        for read in self.reads:
            self.facts.slots.of(read).exported |= read.node in self.described

    def _uses(self, read: Read) -> set[str]:
        return {how for node in nodes_in(read.value) for how in self._inspected.get(node, ())}

    def _is_looked_at(self, read: Read, is_run_later: bool) -> bool:
        uses = self._uses(read)
        if uses - {"none", "test"}:
            return not (
                is_run_later
                and isinstance(read.file.parents[read.node], _PASSING)
                and self._is_also_named_directly(read)
            )
        is_passed = isinstance(read.file.parents[read.node], _PASSING)
        is_tensor = all(
            isinstance(one, Node) and self.facts.is_traced(one) for one in options(read.value) if not is_none(one)
        )
        return not is_run_later and (not is_passed and not uses or not is_tensor)

    def _is_also_named_directly(self, read: Read) -> bool:
        """Whether whatever looks at the tensor gets it from another mention than this one."""
        others = [one for one in self.facts.slots.of(read).reads if one.node is not read.node and one in self.reads]
        return any(not isinstance(one.file.parents[one.node], _PASSING[:3]) for one in others)

    def _check_questions(self) -> None:
        """Host code cannot ask any more whether a tensor was built, or which one it has."""
        advice = "keep the answer in a plain flag, and test that"
        for read in self.reads:
            may_be_none = any(
                is_none(one) for made in self.facts.slots.of(read).definitions for one in options(made.value)
            )
            is_asked = is_tested(read.node, read.file) or self._uses(read) & {"none", "test"}
            if may_be_none and is_asked or "same" in self._uses(read):
                refuse(read, f"this asks which tensor `{read.name}` is, or whether it was built; {advice}")
        gone = {
            (one.owner, one.name) for slot in self.facts.slots.all if slot.kind == "local" for one in slot.definitions
        }
        gone |= {(getattr(owner, "cls", None), name) for owner, name in gone}
        replaced = {id(read.value) for read in self.reads if read.node not in self.described}
        for found in self.facts.trace.inspections:
            name = (
                getattr(found.node.args[1], "value", None)
                if found.how == "hasattr" and isinstance(found.node, ast.Call)
                else None
            )
            is_in_host = not self.facts.units.in_step(found.execution)
            if (
                name
                and (getattr(found.value, "cls", None), name) in gone
                or found.how == "member"
                and is_in_host
                and id(found.value) in replaced
            ):
                refuse(found, f"this asks whether a tensor was built; {advice}")

    def _sort(self) -> None:
        self._check_questions()
        self.carrying = {read.node: place for read, place in self.builder.routes.carriers.items()}
        dead: set[int] = set()
        for read in self.reads:
            if read.node in self.carrying or read.node in self.handing:
                if read.node in self.described:
                    refuse(
                        read, f"`{read.name}` is passed on both to be run and to be looked at; pass its model instead"
                    )
            elif read.node in self.described:
                continue
            elif self._uses(read) & {"none", "test"}:
                maker = self.facts.outermost(read.definitions[-1].execution)
                self.carrying[read.node] = self.builder.needs.place(maker or read.execution)
            else:
                self.unused[read.node] = read.file
                dead.update(map(id, options(read.value)))
        alive = {id(one) for read in self.reads if read.node not in self.unused for one in options(read.value)}
        for found in self.facts.trace.uses:  # The parameters and names that only pass such a tensor on.
            if id(found.value) in dead - alive and isinstance(found.node, ast.Name | ast.Attribute):
                unit = self.facts.units.of(found.execution)
                is_carried = unit is not None and any(
                    need.carried and need.node is found.node
                    for one in unit.executions
                    for need in self.builder.needs.of[one]
                )
                if unit is None or not unit.in_step or is_carried:
                    self.unused[found.node] = found.file

    def _return_model_once(self) -> None:
        """`return x, loss, train_op` becomes `return x, model`, and its callers call that by a name of its own."""
        trace, slots = self.facts.trace, self.facts.slots
        callees: dict[ast.AST | None, list[Frame]] = defaultdict(list)
        for frame in trace.frames:
            callees[frame.call].append(frame)
        by_node = {read.node: read for read in self.reads}
        for function in {read.frame.node: None for read in self.reads if read.node in self.carrying}:
            result = sole_returned_tuple(function)
            places = (
                [at for at, one in enumerate(result.elts) if isinstance(one, ast.Name) and one in self.carrying]
                if result
                else []
            )
            targets = (
                unpacking_targets(
                    [frame for frame in trace.frames if frame.node is function], len(result.elts), callees
                )
                if result
                else None
            )
            if not result or not targets or len({self._owner(by_node[result.elts[at]]) for at in places}) != 1:
                continue
            bound = [
                [
                    next((slots.of(one) for one in trace.definitions if one.node is target.elts[at]), None)
                    for at in places
                ]
                for target in targets
            ]
            if not all(
                slot and not slot.is_attribute and len({one.node for one in slot.definitions}) == 1
                for listed in bound
                for slot in listed
            ):
                continue
            own = self._instance_name(by_node[result.elts[places[0]]]) or "model"
            for listed in bound:
                name = own if len(bound) == 1 else self.builder.homes.names.fresh(f"{listed[0].name}_{own}")  # type: ignore[union-attr]
                self.edits.replaced |= {node: name for slot in listed if slot for node in slot.mentions}
            for at in places[1:]:
                del self.carrying[result.elts[at]]
                self.unused[result.elts[at]] = by_node[result.elts[at]].file

    def _rename_receivers(self) -> None:
        """A parameter or an import that now holds a model is named so, where it is the only one."""
        carried = {id(read.value): read for read in self.reads if read.node in self.carrying}
        found: dict[ast.AST, list[Slot]] = defaultdict(list)
        for slot in self.facts.slots.all if carried else ():
            first = slot.definitions[0]
            if all(one.node is first.node and id(one.value) in carried for one in slot.definitions):
                if isinstance(first.node, ast.arg | ast.alias):
                    found[first.file.scope_of(first.node)].append(slot)
        for scope, slots in found.items():
            first = slots[0].definitions[0]
            name = self._instance_name(carried[id(first.value)])
            is_positional = not any(
                given.arg == first.name
                for frame in self.facts.trace.frames
                if frame.node is scope
                for given in getattr(frame.call, "keywords", ())
            )
            is_free = not any(
                name in text
                for node, text in self.edits.replaced.items()
                if node in first.file.parents and first.file.contains(scope, node)
            )
            has_home = any(home.node is scope and home.instance_name == name for home in self.builder.homes.all)
            if name and len(slots) == 1 and is_positional and is_free and not has_home:
                self.edits.replaced |= dict.fromkeys(slots[0].mentions, name)

    def edit(self) -> None:
        self._sort()
        self._return_model_once()
        self._rename_receivers()
        done = set()
        for read in self.reads:
            if read.node in done or read.node in self.edits.replaced and isinstance(read.node, ast.alias):
                continue
            done.add(read.node)
            if read.node in self.named:
                if read.node in self.carrying or read.node in self.sites.handed_over:
                    refuse(
                        read, f"`{read.name}` is passed on to runs that use it in different ways; write those runs out"
                    )
                self.edits.replaced[read.node] = f'"{read.name}"'
            elif read.node in self.handing:
                self.edits.replaced[read.node] = self._steps(read)
            elif read.node in self.carrying:
                owner = self._owner(read)
                self.edits.replaced[read.node] = (
                    f"{self._instance_name(read)} as {read.node.asname or read.name}"
                    if isinstance(read.node, ast.alias)
                    else owner
                )
            elif isinstance(read.node, ast.alias) and read.node in self.unused:
                del self.unused[read.node]
                statement = read.file.parents[read.node]
                assert isinstance(statement, ast.ImportFrom)
                self.edits.lists[statement].dropped.add(read.node)
                if len(self.edits.lists[statement].dropped) == len(statement.names):
                    self.edits.removed.add(statement)

    def _instance_name(self, read: Read) -> str:
        maker = self.facts.outermost(read.definitions[-1].execution)
        assert maker
        return self.builder.homes.of_unit(maker).instance_name

    def _owner(self, read: Read) -> str:
        if isinstance(read.node, ast.Attribute):
            return self.edits.operand(read.node.value) + (
                f".{self._instance_name(read)}" if isinstance(read.owner, Module) else ""
            )
        maker = self.facts.outermost(read.definitions[-1].execution)
        assert maker
        return self.builder.homes.of_unit(maker).this

    def _steps(self, read: Read) -> str:
        handed = self.sites.handed_over[read.node]
        steps = {self.sites.shared[step].name for step in handed}
        homes = {step.home.names for step in handed}
        maker = self.facts.outermost(read.definitions[-1].execution)
        if (
            len(steps) > 1
            or not maker
            or homes != {self.builder.homes.of_unit(maker).names}
            or read.node in self.carrying
        ):
            refuse(
                read, f"`{read.name}` is passed on to runs that fetch different things with it; write those runs out"
            )
        return f"{self._owner(read)}.{steps.pop()}"
