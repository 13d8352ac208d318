"""Builds through the methods that steps call anyway. What one describes is the next one's argument."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from migrator.analyse.trace import Execution
from migrator.analyse.values import Const, Node, leaves, options
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.units import Unit
from migrator.plan.data.models import Build, CallMethod, Return
from migrator.plan.data.values import SELF, Ref
from migrator.plan.methods import words
from migrator.plan.methods.regions import Region, parts_of
from migrator.plan.methods.shortcuts import Entry, exported_as, passed_inputs
from migrator.plan.models.attributes import Attributes
from migrator.plan.steps.builds import BuildPoint
from migrator.plan.steps.graph import StepGraph

# More calls, or more descriptions for one, would read worse than a method that makes the calls.
MAX_CALLS, _MAX_DESCRIPTIONS = 6, 3
_SIZES = ("tf.shape", "tf.shape_n", "tf.size", "tf.rank")
_NO_SIZE = ("zero_state", "get_next")  # They take no tensor, and give none that a shape is made from.


@dataclass(eq=False, repr=False)
class _Call:
    build: BuildPoint
    model: Ref
    method: str
    arguments: tuple[Ref | _Result, ...]
    size: int  # how many results it has


class _Result(NamedTuple):
    call: _Call
    position: int


class Chains:
    def __init__(self, entries: list[Entry], regions: Mapping[Unit, Region], flow: Dataflow) -> None:
        self.entries, self.regions, self.flow = entries, regions, flow
        self._calls: list[_Call] = []
        self._exported: dict[_Result, Ref] = {}
        self._wishes: dict[_Result, str] = {}
        self._is_static: dict[Node, bool] = {}

    def add(self, build: BuildPoint) -> bool:
        """Tells whether the build can do without a method of its own. Builds must come in order of time."""
        own = [entry.method for entry in self.entries if entry.step in build.own]
        inputs = passed_inputs(build, self.flow)
        if inputs is None or build.own[1:] or not self._can_be_cut(step := build.own[0]):
            return False
        parts, body = parts_of(step, self.regions), own[0].body
        known: dict[str | None, Ref | _Result] = dict(zip(own[0].parameters, inputs, strict=False))
        calls, needed, returned = [], [], [] if not body or not isinstance(body[-1], Return) else [*body[-1].values]
        if len(parts) != len(body) - bool(returned):
            return False
        for line, (_, items) in zip(body, parts, strict=False):
            is_needed = any(model == SELF and unit in build.units for model, unit in items)
            if not isinstance(line, CallMethod) or not (call := self._call(build, line, known, is_needed)):
                return False
            calls.append(call)
            needed += [call] * is_needed
            results = {name: _Result(call, at) for at, name in enumerate(line.results) if name}
            self._wishes |= {result: name for name, result in results.items()}
            known.update(results.items())
            returned += map(Ref, results) if line.returned else ()
        described = [known.get(getattr(value, "root", None)) for value in returned]
        exported = [one for one in described if isinstance(one, _Result) and one.call.build is build]
        for call in needed:
            needed += [one.call for one in call.arguments if isinstance(one, _Result) and one.call not in needed]
        calls = [call for call in calls if call in needed and call.build is build]
        is_described = len({one for one in exported if one.call in calls}) == len(build.exports)
        if not is_described or not 0 < len(calls) <= MAX_CALLS:
            return False
        if any(sum(isinstance(one, _Result) for one in call.arguments) > _MAX_DESCRIPTIONS for call in calls):
            return False
        self._exported.update(zip(exported, exported_as(build), strict=True))
        self._calls += calls
        return True

    def _call(
        self, build: BuildPoint, line: CallMethod, known: Mapping[str | None, Ref | _Result], is_needed: bool
    ) -> _Call | None:
        """An earlier one will do, if this is made only for what it describes."""
        model = build.cls.this.then(*line.model.path) if line.model.root == "self" else line.model
        callees = [entry for entry in self.entries if entry.method.name == line.method]
        if not known.keys() >= {*line.arguments}:
            return None
        arguments = tuple(known[name] for name in line.arguments)
        if any(entry.step for entry in callees if entry.cls.family is build.cls.family or line.model != SELF):
            if not all(isinstance(one, Ref) for one in arguments) or line.model != SELF:
                return None
            arguments = ()  # A step knows its inputs.
        for call in () if is_needed else self._calls:
            is_same = (call.model, call.method, call.arguments) == (model, line.method, arguments)
            if is_same and self._is_at_hand(call, build):
                return call
        return _Call(build, model, line.method, arguments, len(line.results))

    def _is_at_hand(self, call: _Call, build: BuildPoint) -> bool:
        """Whether the program has made the call, once, whenever it comes to the build."""
        earlier, model_of = call.build, self.flow.deps.model
        if earlier.cls is not build.cls or any(
            len(one.definitions) > len(build.last.executions) for one in earlier.exports
        ):
            return False
        if earlier.exports and earlier.last.frame.node is not build.last.frame.node:
            return False
        for later in build.last.executions:
            made = [one for one in earlier.last.executions if model_of[one] == model_of[later]]
            if len(made) != 1 or not _always_precedes(made[0], later):
                return False
        return True

    def _can_be_cut(self, step: StepGraph) -> bool:
        """Each build is a trace of its own, so whatever passes between two must be a plain argument."""
        facts, deps = self.flow.facts, self.flow.deps

        def part(execution: Execution | None) -> object:
            unit = facts.units.of(execution)
            return (
                unit
                and execution
                and (self.regions.get(unit, unit), deps.model[facts.outermost(execution) or execution])
            )

        for execution in (one for subgraph in step.subgraphs for one in subgraph.executions):
            own = part(execution)
            operands = [one for one in deps.operands[execution] if one.kind == "computed"]
            crossing = [one for one in operands if any(part(made.execution) != own for made in one.makers)]
            values = [leaf for one in crossing for leaf in leaves(*options(one.value or one.read.value))]
            if not all(map(self._can_be_described, values)):
                return False
            if any("gradient" in node.traits for node in facts.nodes[execution]):
                return False
            passed = {*values, *(made for one in crossing for made in one.makers)}
            if any(part(earlier) != own and link not in passed for earlier, link in deps.after[execution]):
                return False
        return True

    def _can_be_described(self, value: object) -> bool:
        if not isinstance(value, Node):
            return isinstance(value, Const)
        waits = self.flow.schedule.is_in_postponed(value) or any(map(self.flow.schedule.is_postponed, value.inputs))
        return value.kind != "effect" and not waits and not self._may_be_static(value)

    def _may_be_static(self, root: Node) -> bool:
        """Whether TensorFlow may work out some of its value while it traces, which a description would lose."""
        pending, static = [root], self._is_static
        while pending:
            node = pending[-1]
            if unknown := [one for one in node.inputs if one not in static and one.time < node.time]:
                pending += unknown
                continue
            given = [static.get(one, False) for one in pending.pop().inputs]
            is_data = node.kind != "tensor" or "random" in node.traits or node.op.endswith(_NO_SIZE)
            is_partly = node.op in ("tf.stack", "tf.concat") and any(given)
            static[node] = not is_data and (node.op in _SIZES or all(given) or is_partly)
        return static[root]

    def lines(self, attributes: Attributes) -> Iterator[tuple[BuildPoint, Build]]:
        """A description that a later build needs is kept on the model, since that one may stand in another scope."""
        names, spare = dict(self._exported), dict[str, str]()

        def local(wish: str) -> Ref:
            return Ref(spare.get(wish) or spare.setdefault(wish, attributes.fresh(None, wish)))

        users = ((one, call) for call in self._calls for one in call.arguments if isinstance(one, _Result))
        for result, call in sorted(users, key=lambda pair: pair[0].call.build is pair[1].build):
            maker, wish = result.call.build, f"{words.plain(self._wishes[result])}_spec"
            if result in names:
                continue
            if maker is not call.build and (
                not maker.cls.authors or maker.last.frame.node is not call.build.last.frame.node
            ):
                names[result] = maker.cls.this.then(attributes.fresh(maker.cls.family, wish))
            else:
                is_free = local(wish) not in names.values()
                names[result] = local(wish) if is_free else Ref(attributes.fresh(None, wish))
        for call in self._calls:
            results = [names.get(_Result(call, at)) for at in range(call.size)]
            ignored = local("unused") if _reads_underscore(call.build.last) and not all(results) else Ref("_")
            arguments = tuple(names[one] if isinstance(one, _Result) else one for one in call.arguments)
            targets = tuple(one or ignored for one in results) if any(results) else ()
            yield call.build, Build(call.model, call.method, arguments, targets, bool(call.build.exports))


def _always_precedes(earlier: Execution, later: Execution) -> bool:
    shared = set(later.chain())
    apart = [outer for outer in earlier.chain() if outer not in shared]
    is_sure = not any(
        outer.skippable or (outer is not earlier and (outer.undecided or outer.repeats)) for outer in apart
    )
    return earlier.start < later.start and is_sure


def _reads_underscore(unit: Unit) -> bool:
    names = (node for node in unit.file.parents if isinstance(node, ast.Name) and node.id == "_")
    return any(isinstance(node.ctx, ast.Load) for node in names)
