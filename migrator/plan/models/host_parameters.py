"""Host values that a run's own code reads. One that the step cannot see, or that changes, becomes a parameter."""

from __future__ import annotations

import ast

from migrator.analyse.sources import dotted_parts, walk
from migrator.analyse.trace import Definition, Execution, Read, Run
from migrator.analyse.values import (
    Class,
    Const,
    External,
    Function,
    Holder,
    Host,
    Instance,
    Module,
    Node,
    Seq,
    Special,
    Value,
    is_comprehension,
    nodes_in,
    options,
)
from migrator.plan.edits import Edits
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.needs import Need
from migrator.plan.flow.units import encloses
from migrator.plan.models.captures import Captures, is_session_like, is_spelled_out
from migrator.plan.models.homes import Home
from migrator.plan.models.owners import Draft
from migrator.plan.models.steps import HostParameter, Step, run_of
from migrator.plan.replay.stability import chain_around

_ARITHMETIC = (ast.Name, ast.Attribute, ast.Constant, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare)


def add_parameter(step: Step, identity: str, wish: str, argument: str, varies: bool = False) -> str:
    """The name of the parameter by which the run passes `argument`. One `identity` has one parameter."""
    if identity not in step.host_parameters:
        taken = {parameter.name for parameter in step.host_parameters.values()} | {"self", "feed"}
        name = next((name for name in (wish, "owner") if name not in taken), f"{wish}_{len(taken)}")
        step.host_parameters[identity] = HostParameter(name, argument, varies)
    step.host_parameters[identity].varies |= varies
    return step.host_parameters[identity].name


def pass_expression(step: Step, node: ast.AST, wish: str, edits: Edits, varies: bool = False) -> str:
    return add_parameter(step, ast.dump(node), wish, edits.bare(node), varies)


class HostValues:
    def __init__(self, captures: Captures) -> None:
        self.captures, self.facts = captures, captures.facts
        self._is_constant: dict[Read, bool] = {}

    def bind(self, draft: Draft, need: Need) -> None:
        """Decides what the step writes for one mention in the run's own code."""
        step, read, run = draft.step, need.read, run_of(draft.demand)
        if not isinstance(read.node, ast.Name) or self._needs_no_parameter(need, step.home):
            return
        chain, outermost = chain_around(read), self.facts.outermost(read.execution)
        assert outermost
        reads = [inner for inner in self.facts.reads[outermost] if encloses(chain, inner.node)]
        self._check_not_rebound(read, reads, run)
        if read.value is draft.root and all(map(self.never_changes, reads[1:])):
            step.host_names[read.node] = "self"
            return
        if all(map(self.never_changes, reads)) and step.home.sees_name(read) and read.node.id != "self":
            return
        if isinstance(read.value, External | Module | Class):
            chain = read.node
        final = max(reads, key=lambda inner: inner.time)
        varies = final.node is not chain or not all(map(self._can_key_a_trace, options(final.value)))
        wish = (dotted_parts(chain) or [read.name])[-1]
        if varies and (test := self._condition_around(read, outermost, run)):
            # A step that took the number itself could not be traced.
            text = self.captures.edits.bare(test)
            argument = text if isinstance(test, ast.Compare) else f"{self.facts.builtin('bool')}({text})"
            step.host_names[test] = add_parameter(step, ast.dump(test), f"{wish}_condition", argument)
            return
        step.host_names[chain] = pass_expression(step, chain, wish, self.captures.edits, varies)

    def _condition_around(self, read: Read, unit: Execution, run: Run) -> ast.expr | None:
        """The test by which the unit chooses, if it holds the read and only computes with host values."""
        choice = unit.node.value if isinstance(unit.node, ast.Assign) else unit.node
        if not isinstance(choice, ast.If | ast.IfExp) or not encloses(choice.test, read.node):
            return None
        reads = [inner for inner in self.facts.reads[unit] if encloses(choice.test, inner.node)]
        is_pure = all(isinstance(part, _ARITHMETIC) for part in walk(choice.test))
        if not is_pure or any(nodes_in(inner.value) for inner in reads) or unit.frame is not run.frame:
            return None
        self._check_not_rebound(read, reads, run)
        return choice.test

    def _can_key_a_trace(self, value: Value) -> bool:
        if isinstance(value, Const):
            return isinstance(value.value, bool | str | None)
        if isinstance(value, Seq):
            return value.exact and not value.items and not value.mutations  # No further fetches.
        if isinstance(value, Special):
            return value.kind == "action" and not self.captures.replay.reinitializes  # It becomes None.
        return isinstance(value, Instance | Function | Class | External | Module | Node)

    def _needs_no_parameter(self, need: Need, home: Home) -> bool:
        read, owned = need.read, self.captures.owned
        if is_session_like(read) or is_spelled_out(read):
            return True
        return need.slot.kind == "owned" and (need.slot not in owned or owned[need.slot][0] is home)

    def _check_not_rebound(self, read: Read, reads: list[Read], run: Run) -> None:
        for inner in reads:
            if any(read.time < one.time < run.time for one in self.facts.rebindings[inner.owner, inner.name]):
                advice = "move the two together"
                refuse(read, f"`{read.name}` changes between this statement and the run that uses its result; {advice}")

    def never_changes(self, read: Read) -> bool:
        """Whether all runs see one value. A trace keeps the first that it sees."""
        if read not in self._is_constant:
            self._is_constant[read] = not self._may_change(read)
        return self._is_constant[read]

    def _may_change(self, read: Read) -> bool:
        if is_comprehension(read.owner):
            return True
        if any(binding.time > read.time or _is_looped(binding) for binding in self.facts.bindings_of(read)):
            return True
        for other in self.facts.slots.of(read).reads:
            if other.node is read.node and other.owner is read.owner and other.value is not read.value:
                return True
        return any(_changes_after(held, read.time) for held in self.facts.contents(read.value))


def _is_looped(definition: Definition) -> bool:
    frame = definition.execution.frame
    return any(around.repeats and around.frame is frame for around in definition.execution.chain())


def _changes_after(value: Value, time: int) -> bool:
    if isinstance(value, Host):
        return any(change.end > time for change in value.root.changes)
    return isinstance(value, Holder) and any(mutation.time > time for mutation in value.mutations)
