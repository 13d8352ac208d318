"""Tensors that host code mentions. One becomes its model, its step, a description from a build, or nothing."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import File
from migrator.analyse.trace import Frame, Read
from migrator.analyse.values import Module, Node, is_none, nodes_in, options
from migrator.plan.facts import refuse
from migrator.plan.returns import sole_returned_tuple, unpacking_targets
from migrator.plan.sites import Sites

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
        self.carrying = {read.node: place for read, place in self.builder.carriers.items()}
        self.handing = {read.node for read in sites.handed_over}
        inspected: dict[int, list[str]] = {}
        for found in self.facts.trace.inspections:
            if not self.facts.units.in_step(found.execution) and found.node not in sites.consumed:
                for node in nodes_in(found.value):
                    inspected.setdefault(id(node), []).append(found.how)
        for node in self.facts.trace.nodes:  # Host code takes it apart, as for the keys of a feed.
            for operand in node.inputs if not self.facts.units.in_step(node.execution) else ():
                inspected.setdefault(id(operand), []).append("part")
        dead: set[int] = set()
        for read in self.reads:
            hows = {how for node in nodes_in(read.value) for how in inspected.get(id(node), ())}
            is_passed = isinstance(read.file.parents[read.node], _PASSING)
            if read.node in self.carrying or read.node in self.handing:
                if hows - {"none", "test"} and is_passed:
                    refuse(
                        read, f"`{read.name}` is passed on both to be run and to be looked at; pass its model instead"
                    )
            elif (
                hows - {"none", "test"}
                or not is_passed
                and not hows
                or not all(isinstance(one, Node) for one in options(read.value) if not is_none(one))
            ):
                self.facts.slots.of(read).exported = True
            elif hows:
                self.carrying[read.node] = self.builder.needs.place(
                    self.facts.outermost(read.definitions[-1].execution) or read.execution
                )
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

    def edit(self) -> None:
        self._return_model_once()
        done = set()
        for read in self.reads:
            if read.node in done:
                continue
            done.add(read.node)
            if read.node in self.handing:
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
        steps = {
            self.sites.shared[step].name
            for other, handed in self.sites.handed_over.items()
            if other.node is read.node
            for _, step in handed
        }
        homes = {
            step.home.names
            for other, handed in self.sites.handed_over.items()
            if other.node is read.node
            for _, step in handed
        }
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
