"""Optimizers whose variables are known when they are made. Such a one makes its state then, and takes plain steps."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from migrator.analyse.sources import argument
from migrator.analyse.trace import Execution
from migrator.analyse.values import Choice, Map, Node, Seq, Special, Value, leaves, upstream
from migrator.dataflow.dependencies import ModelObject
from migrator.dataflow.lists import grouped, paired
from migrator.dataflow.syntax import elements, has_spread, is_literal
from migrator.plan.data import values
from migrator.plan.data.values import Container, Ref
from migrator.plan.models.classes import ModelClasses
from migrator.plan.models.holdings import Holdings
from migrator.plan.replay.recording import has_slots


@dataclass(frozen=True)
class Trained:
    """What one constructor call trains."""

    variables: values.Value
    calls: frozenset[ast.Call]  # of `minimize`


@dataclass(frozen=True, eq=False, repr=False)
class KnownOptimizers:
    by_site: Mapping[ast.AST, Trained]
    with_state: Mapping[Special, set[Node]]  # the variables that get slots
    updates: Mapping[Special, list[Node]]


def find_known_optimizers(classes: ModelClasses, holdings: Holdings) -> KnownOptimizers:
    finder, trace = _Finder(classes, holdings), holdings.facts.trace
    by_site = {}
    optimizers = (special for special in trace.specials if special.kind == "optimizer" and special.site)
    for site, made in grouped(optimizers, lambda special: special.site).items():
        answers = {finder.trained_by(optimizer) for optimizer in made}
        if site and len(answers) == 1 and (trained := answers.pop()):
            by_site[site] = trained
    return KnownOptimizers(by_site, finder.with_state, finder.updates)


class _Finder:
    def __init__(self, classes: ModelClasses, holdings: Holdings) -> None:
        self.classes, self.holdings, self.flow, self.facts = classes, holdings, holdings.flow, holdings.facts
        self.with_state: dict[Special, set[Node]] = {}
        self.updates: dict[Special, list[Node]] = {}
        self._uses = paired((found.value, found) for found in self.facts.trace.inspections)
        self._users = paired((found.node, found.value) for found in self.facts.trace.inspections)

    def trained_by(self, optimizer: Special) -> Trained | None:
        facts, uses = self.facts, self._uses[optimizer]
        outer = facts.outermost(optimizer.execution)
        if (
            optimizer.source
            or not outer
            or not uses
            or outer.frame.speculative
            or not self._is_only_receiver(optimizer)
        ):
            return None
        calls = {use.node for use in uses if use.how == "minimize" and isinstance(use.node, ast.Call)}
        updates = [node for use in uses for node in facts.nodes_at[use.node] if node.execution is use.execution]
        updates = self.updates[optimizer] = [node for node in updates if node.op == "minimize"]
        units = [facts.outermost(node.execution) for node in updates]
        if len(updates) != len(uses) or not all(map(_has_plain_arguments, calls)):
            return None
        executions = [one for one in units if one and one in self.classes.of_unit]
        models = {self.flow.deps.model[one] for one in executions}
        if len(executions) < len(units) or len(models) > 1 or not self._is_kept(optimizer, outer, executions[0]):
            return None
        if not any(map(_var_list, calls)):
            variables = self._all_trainable(optimizer, updates, executions)
        else:
            variables = self._listed(optimizer, updates[0], executions[0]) if len(updates) == 1 else None
        return Trained(variables, frozenset(calls)) if variables else None

    def _is_only_receiver(self, optimizer: Special) -> bool:
        """Whether its calls are made on no other optimizer, and host code does not pass it on."""
        for use in self._uses[optimizer]:
            if any(isinstance(other, Special) and other.site is not optimizer.site for other in self._users[use.node]):
                return False
        receivers = {getattr(getattr(use.node, "func", None), "value", None) for use in self._uses[optimizer]}
        named = (self.facts.symbols.of(made) for made in self.facts.names_of[optimizer])
        return all(read.node in receivers and isinstance(read.value, Special) for one in named for read in one.reads)

    def _is_kept(self, optimizer: Special, outer: Execution, user: Execution) -> bool:
        """Whether the model's own set-up makes it, and keeps it in an attribute."""
        assert optimizer.site
        if outer.file.parents.get(optimizer.site) in self.holdings.attributes.mentions:
            return outer is user
        is_named = isinstance(outer.node, ast.Assign) and outer.node.value is optimizer.site
        lasting = self.holdings.lasting(self.flow.deps.model[user])
        is_own = any(made.value is optimizer and made.execution is outer for made in lasting)
        is_beside = outer.frame is user.frame or (outer.frame.instance or outer) is user.frame.instance
        return is_named and is_own and is_beside and not self.facts.units.in_step(outer)

    def _all_trainable(self, optimizer: Special, updates: list[Node], units: list[Execution]) -> values.Value | None:
        """A variable that the loss does not reach gets no gradient, so listing one too many only wastes its slots."""
        model, this, time = self.flow.deps.model[units[0]], self.classes.of_unit[units[0]].this, optimizer.time
        reached = upstream(tensor for node in updates for tensor in node.inputs)
        if not self.holdings.covers(model, self.flow.deps.closure(units), reached, until=optimizer):
            return None
        if self.holdings.redefines(model, "trainable_variables"):
            return None
        used = {node for node in reached if node.kind == "variable" and not _is_never_trained(node)}
        held = {node for node in self.holdings.variables(model, time) if not _is_never_trained(node)}
        names, is_certain = self._sure_names(model, optimizer), all("untrainable" not in node.traits for node in used)
        if has_slots(optimizer) and used and used < held and is_certain and used <= names.keys():
            self.with_state[optimizer] = used
            return Container("list", tuple(this.then(names[node]) for node in sorted(used, key=lambda one: one.time)))
        self.with_state[optimizer] = held
        return this.then("trainable_variables")

    def _sure_names(self, model: ModelObject, optimizer: Special) -> dict[Value, str]:
        """The attributes that are set whenever the optimizer is made, by their values."""
        assert optimizer.execution
        lasting = sorted(self.holdings.lasting(model, optimizer.time), key=lambda made: -made.time)
        by_host = (made for made in lasting if not self.facts.units.in_step(made.execution))
        sure = (made for made in by_host if is_sure(made.execution, optimizer.execution))
        return {made.value: self.holdings.name_of(made) for made in sure}

    def _listed(self, optimizer: Special, update: Node, unit: Execution) -> values.Value | None:
        assert isinstance(update.site, ast.Call)
        names, this = self._sure_names(self.flow.deps.model[unit], optimizer), self.classes.of_unit[unit].this
        read = {one.node: one.value for one in self.facts.reads[unit]}
        listed = _var_list(update.site)
        assert listed
        parts = [read.get(part) for part in _parts(listed)]
        if not parts or not all(part in names for part in parts):
            return None
        lists = (held for part in parts if part for held in self.facts.contents(part) if isinstance(held, Seq | Map))
        changers = (self.facts.outermost(change.execution) for held in lists for change in held.mutations)
        if not all(one and any(node.kind == "variable" for node in self.facts.nodes[one]) for one in changers):
            return None  # Only what makes variables surely comes before the optimizer in `__init__`.
        variables = [one for part in parts if part for one in _flattened(part)]
        are_variables = all(isinstance(one, Node) and one.kind == "variable" for one in variables)
        if not are_variables or len(set(variables)) < len(variables):
            return None
        self.with_state[optimizer] = set(update.sources)
        references: tuple[Ref, ...] = tuple(this.then(names[part]) for part in parts if part)
        return references[0] if listed in read else Container("list", references)


def is_sure(execution: Execution, later: Execution) -> bool:
    """Whether it has happened, and just once, whenever the program comes to `later`."""
    shared = set(later.chain())
    own = (outer for outer in execution.chain() if outer not in shared)
    return not any(outer.undecided or outer.repeats or outer.skippable for outer in own)


def _is_never_trained(variable: Node) -> bool:
    """The analysis also calls it untrainable where a flag decides."""
    call = variable.site
    given = (
        argument(call, 1 if variable.op == "tf.Variable" else -1, "trainable") if isinstance(call, ast.Call) else None
    )
    return variable.op.endswith("global_step") or is_literal(given, False)


def _var_list(call: ast.Call) -> ast.expr | None:
    listed = argument(call, 2, "var_list")
    return None if is_literal(listed, None) else listed


def _has_plain_arguments(call: ast.Call) -> bool:
    are_known = all(given.arg in ("loss", "global_step", "var_list") for given in call.keywords)
    return are_known and len(call.args) <= 3 and not has_spread(call) and isinstance(call.func, ast.Attribute)


def _parts(listed: ast.expr) -> Iterator[ast.expr]:
    if isinstance(listed, ast.BinOp) and isinstance(listed.op, ast.Add):
        yield from (part for side in (listed.left, listed.right) for part in _parts(side))
    else:
        yield from elements(listed) or [listed]


def _flattened(value: Value) -> list[Value]:
    """With repetitions."""
    if isinstance(value, Seq):
        return [one for item in value.items for one in _flattened(item)]
    return list(leaves(value)) if isinstance(value, Map | Choice) else [value]
