"""A helper that reads a tensor from a global or an attribute gets it as a parameter instead."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass

from migrator.analyse import backward
from migrator.analyse.sources import FunctionNode, dotted_parts, walk
from migrator.analyse.trace import Execution, Frame, Problem
from migrator.dataflow.dependencies import Operand, frames_between
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.units import encloses
from migrator.findings import Code
from migrator.plan.data.changes import AddParameters, BindTensors, Change, PassTensor, Rename, Substitute
from migrator.plan.data.values import Ref


@dataclass(frozen=True, eq=False, repr=False)
class Helpers:
    changes: list[Change]
    arguments: Mapping[Operand, ast.AST]  # a made-up name for what the unit's own call now passes
    warnings: list[Problem]


def keyword_gradients(helpers: Helpers, facts: Facts) -> list[Rename]:
    """`tf.custom_gradient` takes no keyword arguments, by which a function under it now gets tensors."""
    frames = (
        one for added in helpers.changes if isinstance(added, AddParameters) for one in facts.calls_of[added.node]
    )
    files = {frame.file for frame in frames if frame.function and frame.function.style == backward.STYLE}
    named = ((node, api) for node, (file, api) in facts.trace.references.items() if file in files) if files else ()
    decorators = (node for node, api in named if api.name == "tf.custom_gradient" and not isinstance(node, ast.alias))
    return [Rename(node, "support.custom_gradient") for node in decorators]


def pass_tensors(flow: Dataflow, vanished: Set[ast.AST]) -> Helpers:
    facts, found = flow.facts, _Passer(flow.facts)
    for execution, operands in flow.deps.operands.items():
        deep = [one for one in operands if one.kind != "host" and not one.in_own_text and one.node not in vanished]
        for operand in deep:
            if not all(facts.units.in_step(read.execution) for read in facts.reads_at[operand.read.node]):
                if facts.units.role_of(execution) == "loose":
                    continue  # The program's own calls are host code, which needs the mention as it is.
                cause = f"this reads `{operand.read.name}` for graph code in one call, and for host code in another"
                refuse(operand.read, f"{cause}; make it a parameter of this function")
            if any(other.symbol is operand.symbol and other.origin.owner is not operand.origin.owner for other in deep):
                cause = f"one statement reads `{operand.read.name}` of several models through helpers"
                refuse(operand.read, f"{cause}; pass the tensors in")
            found.pass_down(operand, execution)
    changes: list[Change] = [*found.mentions.values(), *found.calls]
    changes += [BindTensors(callback, tuple(tensors)) for callback, tensors in found.bound.items()]
    for function, symbols in found.parameters.items():
        assert isinstance(function, FunctionNode)
        callers = [_passing_place(frame) for frame in facts.calls_of[function] if not frame.speculative]
        is_always_passed = all((call, symbol) in found.passed for call in callers for symbol in symbols)
        names = tuple(found.names[symbol] for symbol in symbols)
        changes.append(AddParameters(function, names, optional=not is_always_passed or bool(function.args.defaults)))
    return Helpers(changes, found.arguments, found.warnings)


class _Passer:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.names: dict[Symbol, str] = {}
        self.parameters: dict[ast.AST, dict[Symbol, None]] = defaultdict(dict)
        self.passed: dict[tuple[object, Symbol], ast.Name] = {}
        self.bound: dict[ast.AST, list[tuple[str, ast.Name]]] = defaultdict(list)
        self.mentions: dict[ast.AST, Change] = {}
        self.calls: list[Change] = []
        self.arguments: dict[Operand, ast.AST] = {}
        self.warnings: list[Problem] = []

    def pass_down(self, operand: Operand, execution: Execution) -> None:
        unit = self.facts.units.by_node[execution.node]
        frames = [frame for frame in _frames_on_the_way(operand, execution) if not unit.spans(frame.node, frame.file)]
        name = self.names.get(operand.symbol) or self._name(operand, frames)
        self.mentions[operand.node] = Substitute(operand.node, Ref(name))
        for frame in frames:
            self.parameters[frame.node][operand.symbol] = None
            if frame is frames[0] and unit.role == "loose":
                function = getattr(frame.node, "name", "lambda")
                message = f"`{function}` now takes the tensor `{name}` as an argument; its callers must pass it"
                self.warnings.append(Problem(frame.file, frame.node, Code.CALLERS, message))
                continue
            if (key := (_passing_place(frame), operand.symbol)) not in self.passed:
                self.passed[key] = ast.Name(name)
                self._pass(frame, operand, self.passed[key])
            if frame is frames[0]:
                self.arguments[operand] = self.passed[key]

    def _name(self, operand: Operand, frames: list[Frame]) -> str:
        own = operand.symbol.mentions.keys() | {operand.node}
        nodes = (node for frame in frames for node in walk(frame.node) if node not in own)
        taken = {
            node.id if isinstance(node, ast.Name) else node.arg
            for node in nodes
            if isinstance(node, ast.Name | ast.arg)
        }
        taken |= {self.names[symbol] for frame in frames for symbol in self.parameters[frame.node]}
        name = operand.read.name
        while name in taken:
            name += "_"
        return self.names.setdefault(operand.symbol, name)

    def _pass(self, frame: Frame, operand: Operand, tensor: ast.Name) -> None:
        call, read, advice = frame.call, operand.read, f"make `{operand.read.name}` a parameter of this function"
        if not isinstance(call, ast.Call):
            refuse(read, f"this is reached through a property or an operator, which cannot pass a tensor on; {advice}")
        if not frame.direct:
            name = getattr(frame.node, "name", None)
            given = [node for node in walk(call) if dotted_parts(node)[-1:] == [name] and node is not call.func]
            if len(given) != 1:
                refuse(read, f"this function is called back by a library; {advice}")
            self.bound[given[0]].append((tensor.id, tensor))
        elif call in self.facts.trace.foreign_calls:
            refuse(read, f"the call of this function also calls a library's; {advice}")
        else:
            self.calls.append(PassTensor(call, tensor.id, tensor))
            for other in self.facts.callees[call]:
                self.parameters[other.node][operand.symbol] = None


def _passing_place(frame: Frame) -> object:
    """A call passes its arguments to whatever it reaches. Each function that it hands to a library gets its own."""
    return frame.call if frame.direct else (frame.call, frame.node)


def _frames_on_the_way(operand: Operand, execution: Execution) -> list[Frame]:
    """The calls, outermost first, that must each pass the tensor on."""
    frames, found = frames_between(execution, operand.read.frame), []
    for at, frame in enumerate(frames):
        # A function that is written inside another one on the way sees that one's parameter.
        if not any(outer.file is frame.file and encloses(outer.node, frame.node) for outer in frames[:at]):
            found.append(frame)
        if frame.file is operand.read.file and encloses(frame.node, operand.node):
            return found
    refuse(operand.read, f"cannot pass `{operand.read.name}` down to here; make it a parameter of this function")
