"""A helper that reads a tensor from a global or an attribute gets it as a parameter instead."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable

from migrator.analyse.sources import FunctionNode, dotted_parts
from migrator.analyse.trace import Execution, Frame, Problem
from migrator.analyse.values import Namespace
from migrator.findings import Code
from migrator.plan.edits import Edits, use
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.needs import Need, Needs, frames_between
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import encloses


class Lifting:
    def __init__(self, facts: Facts, needs: Needs, edits: Edits, vanishes: Callable[[ast.AST], bool]) -> None:
        self.facts, self.edits = facts, edits
        self.warnings: list[Problem] = []
        self.arguments: dict[Need, ast.AST] = {}  # stands for the argument that the unit's own call passes
        self._names: dict[Slot, str] = {}
        self._parameters: dict[ast.AST, dict[Slot, None]] = defaultdict(dict)
        self._passed: dict[tuple[object, Slot], ast.AST | None] = {}
        self._bound: dict[ast.AST, list[str]] = defaultdict(list)  # what each callback gets through a partial
        self._frames: dict[ast.AST, list[Frame]] = defaultdict(list)
        self.callees: dict[ast.AST | None, list[Frame]] = defaultdict(list)
        for frame in facts.trace.frames:
            self._frames[frame.node].append(frame)
            self.callees[frame.call].append(frame)
        for execution, listed in list(needs.of.items()):
            deep = [need for need in listed if need.kind != "host" and not need.lexical and not vanishes(need.node)]
            self._lift_all(deep, execution)
        self._add_parameters()

    def _lift_all(self, needs: list[Need], execution: Execution) -> None:
        owners: dict[Slot, set[Namespace]] = defaultdict(set)
        for need in needs:
            owners[need.slot].add(need.origin.owner)
        for need in needs:
            if len(owners[need.slot]) > 1:
                refuse(
                    need.read,
                    f"one statement reads `{need.read.name}` of several models through helpers; pass the tensors in",
                )
            self._lift(need, execution)

    def _lift(self, need: Need, execution: Execution) -> None:
        unit = self.facts.units.by_node[execution.node]
        frames = [frame for frame in _frames_on_the_way(need, execution) if not unit.spans(frame.node, frame.file)]
        name = self._name(need, frames)
        self.edits.replaced[need.node] = name
        for frame in frames:
            is_outermost = frame is frames[0]
            self._parameters[frame.node][need.slot] = None
            if is_outermost and unit.role == "loose":
                function = getattr(frame.node, "name", "lambda")
                message = f"`{function}` now takes the tensor `{name}` as an argument; its callers must pass it"
                self.warnings.append(Problem(frame.file, frame.node, Code.CALLERS, message))
                continue
            assert frame.call
            if (key := (_passing_place(frame), need.slot)) not in self._passed:
                stand_in = self._passed[key] = ast.Name(name) if is_outermost else None
                self._pass(frame, need, f"{name}={self.edits.code(stand_in) if stand_in else name}")
            if is_outermost and (argument := self._passed[key]):
                self.arguments[need] = argument

    def _name(self, need: Need, frames: list[Frame]) -> str:
        if need.slot not in self._names:
            own = need.slot.mentions.keys() | {need.node}
            taken = {
                getattr(node, "id", None) or getattr(node, "arg", None)
                for frame in frames
                for node in ast.walk(frame.node)
                if node not in own and not isinstance(node, ast.keyword)
            }
            taken |= {self._names[slot] for frame in frames for slot in self._parameters[frame.node]}
            name = need.read.name
            while name in taken:
                name += "_"
            self._names[need.slot] = name
        return self._names[need.slot]

    def _pass(self, frame: Frame, need: Need, argument: str) -> None:
        call = frame.call
        advice = f"make `{need.read.name}` a parameter of this function"
        if not isinstance(call, ast.Call):
            refuse(
                need.read, f"this is reached through a property or an operator, which cannot pass a tensor on; {advice}"
            )
        if not frame.direct:
            name = getattr(frame.node, "name", None)
            given = [node for node in ast.walk(call) if dotted_parts(node)[-1:] == [name] and node is not call.func]
            if len(given) != 1:
                refuse(need.read, f"this function is called back by a library; {advice}")
            self._bound[given[0]].append(argument)
            return
        if call in self.facts.trace.foreign_calls:
            refuse(need.read, f"the call of this function also calls a library's; {advice}")
        self.edits.lists[call].added.append(argument)
        for other in self.callees[call]:
            self._parameters[other.node][need.slot] = None

    def _add_parameters(self) -> None:
        for callback, arguments in self._bound.items():
            self.edits.wrap(callback, f"{use('functools:')}.partial(", f", {', '.join(arguments)})")
        for function, slots in self._parameters.items():
            assert isinstance(function, FunctionNode)
            callers = [_passing_place(frame) for frame in self._frames[function] if not frame.speculative]
            is_always_passed = all((call, slot) in self._passed for call in callers for slot in slots)
            default = "" if is_always_passed and not function.args.defaults else "=None"
            self.edits.lists[function].added += [self._names[slot] + default for slot in slots]


def _passing_place(frame: Frame) -> object:
    """A call passes its arguments to whatever it reaches. Each function that it hands to a library gets its own."""
    return frame.call if frame.direct else (frame.call, frame.node)


def _frames_on_the_way(need: Need, execution: Execution) -> list[Frame]:
    """The calls, outermost first, that must each pass the tensor on."""
    frames = frames_between(execution, need.read.frame)
    found = []
    for at, frame in enumerate(frames):
        # A function that is written inside another one on the way sees that one's parameter.
        if not any(outer.file is frame.file and encloses(outer.node, frame.node) for outer in frames[:at]):
            found.append(frame)
        if frame.file is need.read.file and encloses(frame.node, need.node):
            return found
    refuse(need.read, f"cannot pass `{need.read.name}` down to here; make it a parameter of this function")
