"""What one step computes: its units in order, the models that hold them, and the inputs that they take."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from migrator.analyse.trace import Execution, Read, Run
from migrator.analyse.values import Value, stands_for_many
from migrator.dataflow.dependencies import Operand
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.units import Unit
from migrator.findings import Code
from migrator.plan.data.values import SELF, Ref
from migrator.plan.models.classes import ModelClass

_ADVICE = "write one run for each"


class Key(NamedTuple):
    """A value within a step: a symbol of one model."""

    model: Ref
    symbol: Symbol
    part: str = ""


class Item(NamedTuple):
    """A unit within a step, and how the step refers to the model that holds it."""

    model: Ref
    unit: Unit


class Mention(NamedTuple):
    model: Ref
    node: ast.AST
    part: tuple[object, ...]

    @classmethod
    def of(cls, model: Ref, operand: Operand) -> Mention:
        return cls(model, operand.node, operand.part)


@dataclass(frozen=True)
class StepInput:
    description: Ref | None  # None if the step has no name for it, so that the run passes it
    name: str
    values: tuple[Value, ...]  # one for each subgraph
    time: int
    read: Read
    at_run: Ref | None  # how the place of the run names the description, if it can


@dataclass(frozen=True)
class HostParameter:
    name: str
    argument: Ref
    varies: bool = False  # so much that a trace for each value is out of the question
    as_bool: bool = False


@dataclass(eq=False, repr=False)
class StepGraph:
    cls: ModelClass
    subgraphs: list[Subgraph]
    items: list[Item] = field(default_factory=list)
    executions: dict[Item, Execution] = field(default_factory=dict)
    after: set[tuple[Item, Item]] = field(default_factory=set)
    keys: dict[Mention, Key] = field(default_factory=dict)
    inputs: dict[Key, StepInput] = field(default_factory=dict)
    host_parameters: dict[Hashable, HostParameter] = field(default_factory=dict)
    host_mentions: dict[ast.AST, Ref] = field(default_factory=dict)
    given: dict[tuple[Ref, ast.AST], set[object]] = field(default_factory=dict)  # to each mention, by host code
    model_escapes: set[Read] = field(default_factory=set)  # mentions of tensors that pass on their model instead
    receiver: Ref = SELF  # how the place of the run refers to the model
    is_eager: bool = False

    @property
    def run(self) -> Run:
        """The first that it serves. A step that only builds has none."""
        return self.subgraphs[0].its_run

    @property
    def passed_inputs(self) -> dict[Key, Ref]:
        return {key: given.at_run for key, given in self.inputs.items() if given.at_run and not given.description}

    def add_parameter(self, wish: str, argument: Ref, varies: bool = False, as_bool: bool = False) -> Ref:
        """The parameter by which the run passes `argument`. Arguments that are spelled alike share one."""
        identity = ast.dump(argument.root) if isinstance(argument.root, ast.AST) else argument
        taken = {parameter.name for parameter in self.host_parameters.values()} | {"self", "feed"}
        name = next((name for name in (wish, "owner") if name not in taken), f"{wish}_{len(taken)}")
        self._set_parameter(identity, HostParameter(name, argument, varies, as_bool))
        return Ref(self.host_parameters[identity].name)

    def _set_parameter(self, identity: Hashable, parameter: HostParameter) -> None:
        first = self.host_parameters.get(identity, parameter)
        self.host_parameters[identity] = replace(first, varies=first.varies or parameter.varies)

    def merge(self, other: StepGraph) -> None:
        """Adds what another execution of the same run needs."""
        self._check_same_models(other)
        other._check_same_models(self)
        previous = None
        for item in other.items:
            if item not in self.executions:
                self.items.insert(self.items.index(previous) + 1 if previous else 0, item)
                self.executions[item] = other.executions[item]
            previous = item
        self._merge_mentions(other)
        for key, given in other.inputs.items():
            first = self.inputs.get(key, replace(given, values=()))
            is_same = first.description == given.description
            if not is_same and not (first.at_run and given.at_run):
                refuse(given.read, f"`{given.read.name}` stands for different inputs at different times; {_ADVICE}")
            description = first.description if is_same else None
            self.inputs[key] = replace(first, description=description, values=first.values + given.values)
        for identity, parameter in other.host_parameters.items():
            self._set_parameter(identity, parameter)
        self.after |= other.after
        self.model_escapes |= other.model_escapes
        self.subgraphs += other.subgraphs
        self.is_eager |= other.is_eager

    def _check_same_models(self, other: StepGraph) -> None:
        """The step calls each model that any of its executions needs, and an attribute may hold none for the others."""
        only_here = {item.model for item in self.items} - {item.model for item in other.items}
        for mention, key in self.keys.items():
            if mention.model == SELF and key.model in only_here and key.model.root == "self" and key.model.path:
                message = "this builds on another model for only some instances; give those a subclass or a method"
                refuse(self.subgraphs[0].all_executions[-1], message)

    def _merge_mentions(self, other: StepGraph) -> None:
        where, receivers = other.subgraphs[0].all_executions[-1], {self.receiver, other.receiver}
        is_parameter = any(isinstance(receiver.root, str) for receiver in receivers - {SELF})
        has_other_way = any(self.keys.get(at, key).model != key.model for at, key in other.keys.items())
        if has_other_way or (len(receivers) > 1 and is_parameter):
            refuse(where, f"this reaches one model in different ways at different times; {_ADVICE}")
        if any(self.given.setdefault(at, given) != given for at, given in other.given.items()):
            refuse(where, f"the tensors that this needs differ from call to call; {_ADVICE}", Code.UNKNOWN_FETCH)
        self.keys = other.keys | self.keys
        self.host_mentions |= other.host_mentions

    def share_inputs(self) -> None:
        """One input that is known under two names becomes one parameter."""
        first: dict[tuple[Value, ...], Key] = {}
        for key, given in list(self.inputs.items()):
            is_own = key.symbol.kind == "local" or any(map(stands_for_many, given.values))
            if not is_own and (kept := first.setdefault(given.values, key)) != key:
                del self.inputs[key]
                self.keys = {at: kept if old == key else old for at, old in self.keys.items()}
        self.inputs = dict(sorted(self.inputs.items(), key=lambda pair: pair[1].time))

    def is_fed(self, key: Key) -> bool:
        """Whether a caller may feed this tensor, which the step's code also makes."""
        return key in self.inputs and any(not one.cut.isdisjoint(key.symbol.definitions) for one in self.subgraphs)

    def is_surely_fed(self, key: Key) -> bool:
        own = set(key.symbol.definitions)
        sure = [{made.node for made in (one.cut - one.maybe_cut) & own} for one in self.subgraphs]
        is_unsure = any(not one.maybe_cut.isdisjoint(own) for one in self.subgraphs)
        return self.is_fed(key) and not is_unsure and all(nodes == sure[0] for nodes in sure)
