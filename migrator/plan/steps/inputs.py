"""The inputs of a step: a name for each, and an expression by which the step finds its type and shape."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator, Mapping

from migrator.analyse.sources import dotted_parts, names_in, walk
from migrator.analyse.trace import Execution, Frame, Run
from migrator.analyse.values import Class, Instance, Scope, Value, leaves, stands_for_many
from migrator.dataflow.dependencies import ModelObject, Operand
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.syntax import assigns
from migrator.dataflow.units import Unit
from migrator.plan.data.values import SELF, Ref
from migrator.plan.steps.graph import StepGraph, StepInput
from migrator.plan.steps.named_feeds import feed_statement
from migrator.plan.steps.references import References, first_in_reach

VARYING_INPUTS = "exist only for some instances or options; make them in every case, or set them to None"


def describe_input(
    operand: Operand, execution: Execution, base: Ref | None, refs: References, building: Container[Frame]
) -> StepInput:
    """`base` refers to the unit's own model, or is None for a unit that goes with its run."""
    facts, read, captures = refs.facts, operand.read, refs.captures
    value = operand.placeholders[-1].value if operand.placeholders else operand.value or read.value
    is_stable, owner = captures.stability.is_stable(read), read.owner
    attribute = refs.to[owner].then(read.name) if isinstance(owner, Instance) and owner in refs.to else None

    def by_value(wanted: Value, models: Mapping[ModelObject, Ref]) -> Ref | None:
        """A binding that host code makes, and that nothing replaces."""
        names = facts.names_of[wanted]
        if stands_for_many(wanted) and len({made.name for made in names}) > 1:
            return None
        last = (made for made in names if facts.rebindings[made.owner, made.name][-1] is made)
        lasting = (made for made in last if not facts.units.in_step(made.execution))
        # A build in this function may need the input before a later name has it.
        early = (made for made in lasting if execution.frame not in building or made.time < execution.start)
        return first_in_reach(early, refs.step.cls, models)

    def as_mentioned() -> Ref | None:
        if attribute and operand.node is read.node and is_stable:
            return attribute
        # As in `net = x`, before a loop that binds `net` again.
        if operand.placeholders and not is_stable and (first := by_value(value, {refs.root: SELF})):
            return first
        is_alias = bool(refs.step.cls.authors) and owner is execution.frame.scope and operand.kind == "input"
        found = by_value(value, {refs.root: SELF}) if is_alias and operand.node not in refs.flow.deps.mixed else None
        alike = (one for one in facts.symbols.of(read).reads if one.node is operand.node and not one.frame.speculative)
        if found and (found.root == "self" or all(other.value is read.value for other in alike)):
            return found
        is_on_root = execution.frame.instance is refs.root and dotted_parts(operand.node)[:1] == ["self"]
        own = (base or (SELF if is_on_root else None)) if operand.in_own_text or is_alias else None
        return captures.reach(operand.node, execution, own, refs.step.cls)

    found, parameters = as_mentioned(), {parameter.name for parameter in refs.step.host_parameters.values()}
    if found is None or found.root in parameters:  # It is better not to start from a host parameter.
        models = {model: reference for model, reference in refs.to.items() if reference.root not in parameters}
        found = by_value(value, models)
        is_attribute = isinstance(owner, Instance) and operand.node is read.node and is_stable
        if not found and not operand.in_own_text and is_attribute and (holder := by_value(owner, models)):
            found = holder.then(read.name)
    if not found and operand.in_own_text and isinstance(operand.node, ast.Attribute):
        found = attribute
    if found and base and operand.in_own_text and _is_hidden_from_feed(found, value, refs):
        found = captures.reach(operand.node, execution, base, None) or found
    at_run = Ref(operand.node) if operand.in_own_text and base is None and operand.kind == "input" else None
    if not found and not at_run:
        advice = "pass it to this function as an argument"
        refuse(read, f"the step that needs `{read.name}` has no way to name it; {advice}")
    nodes = facts.held_nodes(value, "input") + facts.held_nodes(value, "tensor")
    return StepInput(found, _name(operand), (value,), min((node.time for node in nodes), default=0), read, at_run)


def _is_hidden_from_feed(description: Ref, value: Value, refs: References) -> bool:
    """Whether the run must look the input up in a feed, and has no name for it. Then the model keeps it."""
    run = refs.subgraph.run
    if not run or not run.feed or isinstance(run.feed, ast.Dict) or description.root == "self":
        return False
    is_named = is_visible_at(description, refs.step, run.execution) or local_names(value, run, refs.facts)
    return not is_named and not feed_statement(run, refs.facts)


def _name(operand: Operand) -> str:
    match operand.node:
        case ast.Subscript(slice=ast.Constant(value=str(key))):
            return re.sub(r"\W|^(?=\d)", "_", key)
        case ast.Attribute(attr=name):
            return name
    return operand.read.name


def exists_at(given: StepInput, places: list[Execution], facts: Facts) -> bool:
    """Whether the input's name is bound on every way to these places, if only to None."""
    choices = [outer for made in given.read.definitions for outer in made.execution.chain() if outer.undecided]
    shared = {outer for place in places for outer in place.chain()} if choices else set()
    targets = {made.node for made in given.read.definitions}
    return all(isinstance(one.node, ast.If) and assigns(one.node, targets) for one in choices if one not in shared)


def can_be_named_at(step: StepGraph, unit: Unit, flow: Dataflow) -> bool:
    """Whether code beside `unit` can name all the step's inputs, for each instance and in each branch."""
    facts, models = flow.facts, {flow.deps.model[execution] for execution in unit.executions}
    for given in step.inputs.values():
        symbol, description = facts.symbols.of(given.read), given.description
        if not description or not exists_at(given, unit.executions, facts):
            return False
        if symbol.kind != "host" and not is_of_one_kind(given, facts):
            return False  # A step computes it for some instances, and those have no such name.
        is_own = symbol.is_attribute and given.read.owner in models and description == SELF.then(symbol.name)
        if is_own and not models <= {made.owner for made in symbol.definitions}:
            return False
    return True


def is_of_one_kind(given: StepInput, facts: Facts) -> bool:
    """Not if its name holds a placeholder at one time, and a tensor, a number or None at another."""
    symbol, description = facts.symbols.of(given.read), given.description or SELF
    kinds = {getattr(leaf, "kind", None) for made in symbol.definitions for leaf in leaves(made.value)}
    return len(kinds) <= 1 or _is_by_first_name(description, symbol.name)


def _is_by_first_name(description: Ref, mentioned: str) -> bool:
    """Whether the description is the placeholder's own name, where the graph code goes on under another."""
    return isinstance(description.root, str) and not description.path and description.root != mentioned


def local_names(value: Value, run: Run, facts: Facts) -> set[str]:
    """Those that always hold the value in the function of the run, as a parameter does."""
    own = (made for made in facts.names_of[value] if made.owner is run.frame.scope and made.time < run.time)
    lasting = (made for made in own if len(facts.rebindings[made.owner, made.name]) == 1)
    return {made.name for made in lasting if facts.symbols.of(made).kind == "host"} - _looped_in(run.execution)


def _looped_in(statement: Execution) -> set[str]:
    loops = (part for part in walk(statement.node) if isinstance(part, ast.comprehension))
    return {name for loop in loops for name in names_in(loop.target)}


def is_visible_at(description: Ref, step: StepGraph, where: Execution) -> bool:
    """Whether its first name means the same there as in the step's class."""
    name = description.first_name
    if where.file is not step.cls.file or name in _looped_in(where):
        return False
    here, there = (next(_binders(name, scope), None) for scope in (where.frame.scope, step.cls.scope))
    return here is there


def _binders(name: str, scope: Scope | None) -> Iterator[ast.AST | None]:
    while scope:
        if name in scope.names and not isinstance(scope, Class):
            yield scope.frame.node if scope.frame else None
        scope = scope.outer
