"""Makes steps plain `tf.function`s, with an `input_signature` where their inputs are fixed.

The signature stands in the decorator if it can, and otherwise where the step's graph was complete.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from migrator.analyse.trace import Execution, Read
from migrator.analyse.values import Instance, Module, Node, leaves
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.units import Unit
from migrator.plan.data.changes import Argument, CallStep, FedInputs
from migrator.plan.data.models import Method, SignaturePlace, Step
from migrator.plan.data.values import Ref
from migrator.plan.methods.assembly import Methods
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.classes import ModelClass, ModelClasses
from migrator.plan.models.layout import Layout
from migrator.plan.steps.builds import BuildPoint
from migrator.plan.steps.feeds import (
    arguments_for,
    check_arguments,
    converted_arguments,
    has_fixed_inputs,
)
from migrator.plan.steps.graph import Key, StepGraph, StepInput
from migrator.plan.steps.inputs import VARYING_INPUTS, can_be_named_at, is_of_one_kind, is_visible_at
from migrator.plan.steps.runs import Steps

_UNHASHABLE = ("__eq__", "__hash__", "__slots__")  # A decorated method keys a weak dict by its instance.


@dataclass(frozen=True)
class Signature:
    place: SignaturePlace
    arguments: Mapping[ast.AST, tuple[Argument, ...]]  # of each run
    mentioned: frozenset[Key]  # the inputs whose descriptions convert a feed
    after: ast.stmt | None = None  # the statement after which the model sets it as an attribute


def find_signatures(
    steps: Steps,
    calls: Mapping[ast.AST, CallStep],
    methods: Methods,
    builds: list[BuildPoint],
    layout: Layout,
    flow: Dataflow,
    classes: ModelClasses,
    attributes: Attributes,
) -> dict[StepGraph, Signature]:
    found: dict[StepGraph, Signature] = {}
    for step in sorted(steps.all, key=lambda step: -len(getattr(step.cls.authors, "lineage", ()))):  # Subclasses first.
        method, facts = methods.of_step[step], flow.facts
        assert isinstance(method, Step)
        # Where one call reaches several steps, each must take what that call passes.
        reaching = ((site, call) for site, call in steps.calls.items() if step in call.steps)
        own = {site: replace(call, own=step) if call.steps[1:] else call for site, call in reaching}
        for call in own.values():
            check_arguments(call.own)
        written = {site: (call, method.parameters, calls[site].arguments, facts) for site, call in own.items()}
        built = [one for one in builds if any(line.method == method.name for line in methods.builds[one.last.node])]
        fixed = {
            site: pair
            for site, run in written.items()
            if method.is_traced and has_fixed_inputs(run[0].own) and (pair := arguments_for(*run))
        }
        if len(fixed) == len(own):
            mentioned = frozenset(key for _, keys in fixed.values() for key in keys)
            arguments = {site: given for site, (given, _) in fixed.items()}
            if _can_decorate(step, methods.of_step, layout, flow, attributes):
                found[step] = Signature("decorator", arguments, mentioned)
            elif after := _completion(step, builds, built, flow, classes, attributes):
                namesakes = {one: found[one] for one in found if methods.of_step[one].name == method.name}
                if not _hides_override(step, after, namesakes, flow):
                    found[step] = Signature("attribute", arguments, mentioned, after)
        if step not in found:
            for build in (build for build in built if not can_be_named_at(step, build.last, flow)):
                refuse(build.last.executions[0], f"the inputs that this needs {VARYING_INPUTS}")
            if method.is_traced and not _can_have_functions(step.cls):
                refuse(step.run, "a `tf.function` cannot be a method of this model's class; move the graph code out")
            converted = {site: converted_arguments(*run) for site, run in written.items()}
            found[step] = Signature("open" if method.is_traced else "none", converted, frozenset(step.inputs))
    for site, call in steps.calls.items():
        if len({_spelling(found[step].arguments[site]) for step in call.steps}) > 1:
            refuse(call.own.run, "this run serves models with different inputs; write one run for each")
    return {step: found[step] for step in steps.all}


def _hides_override(step: StepGraph, after: ast.stmt, others: Mapping[StepGraph, Signature], flow: Dataflow) -> bool:
    """Whether an attribute that is set there would take the place of a subclass's step of the same name."""

    def last_time(statement: ast.stmt | None, model: object) -> int:
        passed = flow.facts.executions[statement] if statement else ()
        return max((one.start for one in passed if flow.deps.model.get(one) is model), default=-1)

    return any(
        last_time(after, model) > last_time(signature.after, model)
        for other, signature in others.items()
        for model in flow.facts.units.models
        if other.cls.family is step.cls.family and any(base.node is other.cls.node for base in model.cls.lineage)
    )


def _spelling(arguments: tuple[Argument, ...]) -> tuple[object, ...]:
    """The inputs that a call takes from its feed. Each step may have them from another mention."""
    inputs = (one for given in arguments if isinstance(given.value, FedInputs) for one in given.value.inputs)
    fed = tuple((ast.dump(one.root) if isinstance(one.root, ast.AST) else one.root, one.path) for one in inputs)
    return fed, *(given.keyword for given in arguments)


def _can_have_functions(cls: ModelClass) -> bool:
    if not cls.authors:
        return True
    is_foreign = any(getattr(base, "name", "") != "object" for base in cls.authors.foreign_bases)
    return not (is_foreign or getattr(cls.node, "decorator_list", None) or any(map(cls.authors.defines, _UNHASHABLE)))


def _held(subgraph: Subgraph, flow: Dataflow) -> list[Execution]:
    return [execution for execution in subgraph.executions if not flow.goes_with_run(execution)]


def _can_decorate(
    step: StepGraph, methods: Mapping[StepGraph, Method], layout: Layout, flow: Dataflow, attributes: Attributes
) -> bool:
    """An export traces each decorated step, so every instance must have all that this one needs."""
    facts, cls = flow.facts, step.cls
    anchor = layout.anchors.get(cls)
    around = {outer.node for execution in facts.executions[anchor] for outer in execution.chain()} if anchor else set()
    held = [execution for subgraph in step.subgraphs for execution in _held(subgraph, flow)]
    outers = (outer for one in held for outer in one.chain() if outer is not one and outer.node not in around)
    if any(outer.undecided and _is_inside(outer, cls) for outer in outers) or any(one.skippable for one in held):
        return False
    if not _can_have_functions(cls):
        return False
    if cls.authors:
        instances = {one for one in facts.units.models if any(base.node is cls.node for base in one.cls.lineage)}
        units = {facts.units.by_node[one.node] for one in held}
        if any(not instances <= {flow.deps.model[one] for one in unit.executions} for unit in units):
            return False
    hidden = {method.name for other, method in methods.items() if other.cls is cls}
    return all(_exists_before_class(given, cls, hidden, layout, attributes, facts) for given in step.inputs.values())


def _is_inside(execution: Execution, cls: ModelClass) -> bool:
    return execution.frame.node is cls.node or isinstance(execution.frame.instance, Instance)


def _exists_before_class(
    given: StepInput, cls: ModelClass, hidden: set[str], layout: Layout, attributes: Attributes, facts: Facts
) -> bool:
    """Whether the body of the class can name its description. `hidden` holds the names that this body binds."""
    description, read = given.description, given.read
    if not description or description.root == "self" or description.first_name in hidden:
        return False
    if isinstance(description.root, str) and not description.path:  # The placeholder was found by its value.
        named = [made for value in given.values for made in facts.names_of[value] if made.name == description.root]
        is_global = all(isinstance(made.owner, Module) and isinstance(made.value, Node) for made in named)
        return bool(named) and is_global and all(made.time < _start_of_class(cls, layout, facts) for made in named)
    reads = [read]
    if not isinstance(read.node, ast.Name):
        around = facts.between(facts.trace.reads, read.execution)
        reads += [one for one in around if isinstance(one.node, ast.Name) and one.name == description.first_name][:1]
        if not reads[1:] or description.path != (read.name,):
            return False
    is_same = reads[-1].name == description.first_name and attributes.kind(facts.symbols.of(reads[-1])) == "host"
    changes = (change.time for held in facts.contents(read.value) for change in getattr(held, "mutations", ()))
    start = _start_of_class(cls, layout, facts)
    return (
        is_same
        and all(time < start for time in changes)
        and all(_is_bound_before(one, cls, layout, facts) for one in reads)
    )


def _start_of_class(cls: ModelClass, layout: Layout, facts: Facts) -> int:
    if cls.authors:
        return cls.authors.creator.start if cls.authors.creator else 0
    return facts.executions[layout.anchors[cls]][-1].start


def _is_bound_before(read: Read, cls: ModelClass, layout: Layout, facts: Facts) -> bool:
    start = _start_of_class(cls, layout, facts)
    if cls.authors:
        return all(made.time < start for made in read.definitions)
    anchor = layout.anchors[cls]
    return all(
        (getattr(made.node, "lineno", 0), getattr(made.node, "col_offset", 0)) < (anchor.lineno, anchor.col_offset)
        if made.execution.frame.node is cls.node
        else made.time < start
        for made in read.definitions
    )


def _completion(
    step: StepGraph,
    builds: list[BuildPoint],
    built: list[BuildPoint],
    flow: Dataflow,
    classes: ModelClasses,
    attributes: Attributes,
) -> ast.stmt | None:
    """The statement of the step's class that each of its runs has passed, and after which all its inputs exist."""
    facts, symbols = flow.facts, {key.symbol for key in step.inputs}
    describing = {build.last.node for build in builds if not symbols.isdisjoint(build.exports)}
    found = set()
    can_be_named = cache(lambda unit: can_be_named_at(step, unit, flow))
    is_uniform = all(is_of_one_kind(given, facts) for given in step.inputs.values())
    for subgraph in step.subgraphs:
        model, held, run = classes.of_run[subgraph][0], _held(subgraph, flow), subgraph.its_run
        late = [one for node in describing for one in facts.executions[node] if one.start < run.time]
        own = [one for one in held + late if flow.deps.model[one] == model]
        last = max(own, key=lambda execution: execution.start, default=None)
        if last is None or classes.of_unit.get(last) is not step.cls or any(one.start > last.start for one in held):
            return None
        unit = facts.units.by_node[last.node]
        if unit in attributes.flags or not is_uniform or not can_be_named(unit):
            return None
        if not _are_described(step, subgraph, last, flow) or not _has_all_where(unit, own, flow):
            return None
        found.add(last.node)
    statement = found.pop()
    if found or not isinstance(statement, ast.stmt) or isinstance(statement, ast.Return):
        return None
    start = facts.executions[statement][0].start
    is_built_early = any(build.last.executions[0].start < start for build in built)
    return None if is_built_early else statement


def _has_all_where(last: Unit, own: list[Execution], flow: Dataflow) -> bool:
    """Whether each model that passes `last` has passed the step's other statements."""

    def models(unit: Unit) -> set[object]:
        return {flow.deps.model[execution] for execution in unit.executions}

    passing = models(last)
    return all(passing <= models(flow.facts.units.by_node[one.node]) for one in own)


def _are_described(step: StepGraph, subgraph: Subgraph, last: Execution, flow: Dataflow) -> bool:
    """Whether each name on the way to each description is bound when `last` ends."""
    facts, models = flow.facts, {flow.deps.model[one] for one in _held(subgraph, flow)}
    needed = {*subgraph.its_run.fed, *subgraph.nodes}
    for given in step.inputs.values():
        description = given.description or Ref("")
        if description.root != "self" and not is_visible_at(description, step, last):
            return False
        values = [value for value in dict.fromkeys(given.values) if not needed.isdisjoint(leaves(value))]
        for value in [*values, *(model for model in models if isinstance(model, Instance))]:
            for name in (description.first_name, *description.path):
                bound = [made for made in facts.names_of[value] if made.name == name]
                # A local of the same name says nothing about the attribute.
                attributes = [made for made in bound if isinstance(made.owner, Instance) and name in description.path]
                if bound and min(made.time for made in attributes or bound) > last.end:
                    return False
        if any(change.time > last.end for value in values for change in getattr(value, "mutations", ())):
            return False
        if given.read.time > last.end and subgraph is step.subgraphs[0] and description.path[1:]:
            return False  # Only the run mentions it, through an object that may come later.
    return True
