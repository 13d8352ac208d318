"""Host values that a run's own code reads. One that the step cannot see, or that changes, becomes a parameter."""

from __future__ import annotations

import ast

from migrator.analyse import values
from migrator.analyse.sources import dotted_parts, walk
from migrator.analyse.trace import Definition, Execution, Read, Run
from migrator.analyse.values import Class, Const, External, Module, Value, is_comprehension, nodes_in, options
from migrator.dataflow.dependencies import ModelObject, Operand
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.units import encloses
from migrator.plan.data.models import Assign
from migrator.plan.data.values import SELF, Ref
from migrator.plan.models.attributes import Attributes, is_session_like, is_spelled_out
from migrator.plan.replay.stability import chain_around, is_set_between
from migrator.plan.steps.graph import StepGraph

_ARITHMETIC = (ast.Name, ast.Attribute, ast.Constant, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare)


class HostValues:
    def __init__(self, facts: Facts, attributes: Attributes, reinitializes: bool) -> None:
        self.facts, self.attributes, self.reinitializes = facts, attributes, reinitializes
        self._is_constant: dict[Read, bool] = {}
        self._copies: dict[ast.AST, Ref] = {}

    def bind(self, step: StepGraph, root: ModelObject, operand: Operand, unit: Execution) -> None:
        """Decides what the step writes for one mention in the run's own code."""
        read, (owner, _) = operand.read, self.attributes.owned.get(operand.symbol, (step.cls, ""))
        is_own = self.attributes.kind(operand.symbol) == "owned" and owner is step.cls
        if not isinstance(read.node, ast.Name) or is_own or is_session_like(read) or is_spelled_out(read):
            return
        chain = chain_around(read)
        reads = self._reads_in(chain, unit)
        if kept := self._kept_for_the_run(chain, reads, unit, step.run):
            step.host_mentions[chain] = step.add_parameter(dotted_parts(chain)[-1], kept, varies=True)
            return
        self._check_not_rebound(read, reads, step.run)
        if read.value is root and all(map(self.never_changes, reads[1:])):
            step.host_mentions[read.node] = SELF
        elif not (all(map(self.never_changes, reads)) and step.cls.sees_name(read) and read.node.id != "self"):
            is_namespace = isinstance(read.value, External | Module | Class) and not self._is_set_later(read)
            is_made_by_step = self.facts.holds_traced(reads[-1].value)  # Then the step must look it up itself.
            chain = read.node if is_namespace or is_made_by_step else chain
            reads = reads[:1] if is_made_by_step else reads
            varies = reads[-1].node is not chain or not all(map(self._can_key_a_trace, options(reads[-1].value)))
            if not varies and any(map(_is_unhashable, options(reads[-1].value))):
                refuse(
                    read, f"`{read.name}` cannot be an argument of a step; give the tensors in it names of their own"
                )
            wish = (dotted_parts(chain) or [read.name])[-1]
            if varies and (test := self._condition_around(read, unit, step.run)):
                # A step that took the number itself could not be traced.
                as_bool = not isinstance(test, ast.Compare)
                step.host_mentions[test] = step.add_parameter(f"{wish}_condition", Ref(test), as_bool=as_bool)
            else:
                step.host_mentions[chain] = step.add_parameter(wish, Ref(chain), varies)

    def _kept_for_the_run(self, chain: ast.AST, reads: list[Read], unit: Execution, run: Run) -> Ref | None:
        """A copy, made where the statement stood, of an array or a list that changes in place before its run."""
        if chain not in self._copies and isinstance(unit.node, ast.stmt) and self.changes_before(reads[-1], run):
            if any(isinstance(one, values.Node | values.Special) for one in self.facts.contents(reads[-1].value)):
                return None  # A list of fetches is filled by the step itself.
            self._copies[chain] = Ref(self.attributes.fresh(None, f"{dotted_parts(chain)[-1]}_copy"))
            self.attributes.set_at(unit.node, Assign(self._copies[chain], Ref(chain), "deepcopy"))
        return self._copies.get(chain)

    def changes_before(self, read: Read, run: Run) -> bool:
        """Whether host code changes the object in place, between the read and the run."""
        if isinstance(read.value, values.Api | External):
            return is_set_between(read.value, read, run.execution.start, self.facts)
        held = list(self.facts.contents(read.value))
        changes = [change for one in held if isinstance(one, values.Host) for change in one.root.changes]
        changes += [change.execution for one in held if isinstance(one, values.Holder) for change in one.mutations]
        between = (one for one in changes if read.time < one.start and one.end < run.execution.start)
        return not all(map(self.facts.units.in_step, between))

    def is_rebound_before(self, read: Read, run: Run) -> bool:
        return any(read.time < made.time < run.time for made in self.facts.bindings_of(read))

    def _reads_in(self, node: ast.AST, unit: Execution) -> list[Read]:
        return [read for read in self.facts.reads[unit] if encloses(node, read.node)]

    def _condition_around(self, read: Read, unit: Execution, run: Run) -> ast.expr | None:
        """The test by which the unit chooses, if it holds the read and only computes with host values."""
        choice = unit.node.value if isinstance(unit.node, ast.Assign) else unit.node
        if not isinstance(choice, ast.If | ast.IfExp) or not encloses(choice.test, read.node):
            return None
        reads, is_pure = self._reads_in(choice.test, unit), all(isinstance(p, _ARITHMETIC) for p in walk(choice.test))
        if not is_pure or any(nodes_in(inner.value) for inner in reads) or unit.frame is not run.frame:
            return None
        self._check_not_rebound(read, reads, run)
        return choice.test

    def _can_key_a_trace(self, value: Value) -> bool:
        if isinstance(value, Const):
            return isinstance(value.value, bool | str | None)
        if isinstance(value, values.Seq):
            return value.exact and not value.items and not value.mutations  # No further fetches.
        if isinstance(value, values.Special):
            return value.kind == "action" and not self.reinitializes  # It becomes None.
        return isinstance(value, values.Instance | values.Function | values.Node | Class | External | Module)

    def _check_not_rebound(self, read: Read, reads: list[Read], run: Run) -> None:
        if any(self.is_rebound_before(inner, run) for inner in reads):
            cause = f"`{read.name}` changes between this statement and the run that uses its result"
            refuse(read, f"{cause}; move the two together")

    def _is_set_later(self, read: Read) -> bool:
        """As a flag may be."""
        outside = read.value
        return isinstance(outside, values.Api | External) and is_set_between(outside, read, values.FOREVER, self.facts)

    def never_changes(self, read: Read) -> bool:
        """Whether all runs see one value. A trace keeps the first that it sees."""
        if read not in self._is_constant:
            alike = (one for one in self.facts.symbols.of(read).reads if one.node is read.node)
            self._is_constant[read] = not (
                is_comprehension(read.owner)
                or self._is_set_later(read)
                or any(made.time > read.time or _is_looped(made) for made in self.facts.bindings_of(read))
                or any(other.owner is read.owner and other.value is not read.value for other in alike)
                or any(_changes_after(held, read.time) for held in self.facts.contents(read.value))
            )
        return self._is_constant[read]


def _is_unhashable(value: Value) -> bool:
    """As a `SimpleNamespace` is, or a dataclass."""
    if not isinstance(value, values.Instance):
        return False
    is_compared = any(cls.node and (cls.node.decorator_list or "__eq__" in cls.names) for cls in value.cls.lineage)
    return value.cls.node is None or (is_compared and not value.cls.defines("__hash__"))


def _is_looped(definition: Definition) -> bool:
    return any(around.repeats and around.frame is definition.execution.frame for around in definition.execution.chain())


def _changes_after(value: Value, time: int) -> bool:
    if isinstance(value, values.Host):
        return any(change.end > time for change in value.root.changes)
    return isinstance(value, values.Holder) and any(mutation.time > time for mutation in value.mutations)
