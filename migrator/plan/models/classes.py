"""The classes that get the methods. One is the author's own model class, or is new, for one graph of a script."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from migrator.analyse.sources import File, dotted_parts, walk
from migrator.analyse.trace import Execution, Frame, Read, Run
from migrator.analyse.values import Class, Instance, Scope, Special, is_comprehension, leaves, text_of
from migrator.dataflow.dependencies import ModelObject, is_visible
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.units import Unit
from migrator.plan.data.values import SELF, ModelName, Ref
from migrator.plan.models.class_names import class_names, instance_name
from migrator.plan.models.receivers import is_at_hand, preferred_model
from migrator.plan.models.setups import add_setup, units_with_state

_MODULE_ATTRIBUTES = ("name", "name_scope", "variables", "trainable_variables", "non_trainable_variables", "submodules")


@dataclass(frozen=True, eq=False, repr=False)
class ModelClass:
    name: str
    file: File
    node: ast.AST  # the author's class, or the module or function that gets a new one
    scope: Scope | None  # the innermost that its methods see
    family: object  # Classes with a common base share their instances, so the names of their members must differ.
    authors: Class | None = None
    instance_name: str = ""

    @property
    def this(self) -> Ref:
        """How code at the original place of the graph code refers to it."""
        return SELF if self.authors else Ref(ModelName(self.instance_name))

    def sees_name(self, read: Read) -> bool:
        """Whether the name means the same in its methods."""
        binder = next((scope for scope in self._scopes() if read.name in scope.names), None)
        is_hidden = binder and binder is not read.owner and binder.frame and not _is_same_code(binder, read.owner)
        return not is_hidden and not is_comprehension(read.owner) and self.sees(read.owner)

    def sees(self, owner: object) -> bool:
        is_alike = not isinstance(owner, Class) and any(_is_same_code(scope, owner) for scope in self._scopes())
        return is_alike or is_visible(owner, self.scope)

    def _scopes(self) -> Iterator[Scope]:
        scope = self.scope
        while scope:
            yield scope
            scope = scope.outer


@dataclass(frozen=True, eq=False, repr=False)
class ModelClasses:
    all: list[ModelClass]
    of_unit: Mapping[Execution, ModelClass]
    of_script: Mapping[ModelObject, ModelClass]
    of_run: Mapping[Subgraph, tuple[ModelObject, ModelClass]]  # what gets the step
    setups: Mapping[ModelClass, Mapping[Unit, list[Symbol]]]  # the statements that make its state, and what they name
    taken: Mapping[object, frozenset[str]]  # the names of members, by family; under None, all plain names


def find_classes(flow: Dataflow, step_runs: Iterable[list[Subgraph]], files: Iterable[File]) -> ModelClasses:
    """`step_runs` holds the executions of each run that needs a step."""
    facts, found = flow.facts, _Finder(flow, files)
    for execution in (execution for unit in flow.held for execution in unit.executions):
        found.of_unit(execution)
    for run in facts.trace.runs:
        if not found.all and run.frame.instance and run.frame.instance in facts.units.models:
            found.of_model(run.frame.instance)
    setups: dict[ModelClass, dict[Unit, list[Symbol]]] = defaultdict(dict)
    has_only_variables = not found.all and bool(facts.trace.runs)
    for unit, creates in units_with_state(facts):
        model = flow.deps.model[unit.executions[0]]
        is_wanted = model in found.scripts or (creates and has_only_variables and not unit.frame.speculative)
        if is_wanted and not isinstance(model, Instance):
            add_setup(unit, creates, setups[found.of_unit(unit.executions[0])], facts)
    of_run = {subgraph: pair for subgraphs in step_runs for subgraph, pair in found.of_run(subgraphs)}
    taken = {family: frozenset(names) for family, names in found.taken.items()}
    return ModelClasses(found.all, found.units, found.scripts, of_run, dict(setups), taken)


class _Finder:
    def __init__(self, flow: Dataflow, files: Iterable[File]) -> None:
        self.flow, self.facts = flow, flow.facts
        self.all: list[ModelClass] = []
        self.units: dict[Execution, ModelClass] = {}
        self.scripts: dict[ModelObject, ModelClass] = {}
        self.taken: dict[object, set[str]] = {None: {name for file in files for name in file.identifiers}}
        self._by_node: dict[ast.AST, ModelClass] = {}  # the author's class, or a statement of a script
        self._origins: dict[ModelClass, tuple[Frame, Special]] = {}

    def of_unit(self, execution: Execution) -> ModelClass:
        model, function = self.flow.deps.model[execution], execution.frame.function
        if isinstance(model, Instance):
            assert function and function.owner
            if [arg.arg for arg in function.node.args.args[:1]] != ["self"]:
                refuse(execution, "this method calls its instance something other than `self`; rename it")
            return self.units.setdefault(execution, self._of_class(function.owner))
        if execution.node not in self._by_node:
            self._by_node[execution.node] = self.of_model(model)
        return self.units.setdefault(execution, self.scripts.setdefault(model, self._by_node[execution.node]))

    def of_model(self, model: ModelObject) -> ModelClass:
        if isinstance(model, Instance):
            return self._of_class(model.cls)
        if model not in self.scripts:
            frame, graph = model[0].frame, model[1]
            assert frame
            # Another call of the same function has the class already, preferably for the same graph.
            twins = [
                cls for cls, (other, _) in self._origins.items() if other.node is frame.node and other is not frame
            ]
            twins.sort(key=lambda cls: self._origins[cls][1].site is not graph.site)
            self.scripts[model] = twins[0] if twins else self._new_class(frame, graph)
        return self.scripts[model]

    def _new_class(self, frame: Frame, graph: Special) -> ModelClass:
        wishes = class_names(frame, graph, self.flow)
        name = next(wish for wish in wishes if self.taken[None].isdisjoint((wish, instance_name(wish))))
        self.taken[None].update((name, instance_name(name)))
        self.taken[name] = set(_MODULE_ATTRIBUTES)
        self.all.append(ModelClass(name, frame.file, frame.node, frame.scope, name, instance_name=instance_name(name)))
        self._origins[self.all[-1]] = frame, graph
        return self.all[-1]

    def _of_class(self, cls: Class) -> ModelClass:
        assert cls.node and cls.file
        if cls.node not in self._by_node:
            root = cls.lineage[-1].node
            if root not in self.taken:
                self.taken[root] = {*_members(root, self.facts), *_MODULE_ATTRIBUTES}
            self.all.append(ModelClass(cls.node.name, cls.file, cls.node, cls.outer, root, cls))
            self._by_node[cls.node] = self.all[-1]
        return self._by_node[cls.node]

    def of_run(self, subgraphs: list[Subgraph]) -> Iterator[tuple[Subgraph, tuple[ModelObject, ModelClass]]]:
        """For each execution of one run. If any needs a script's own model, all prefer that."""
        models = [preferred_model(one, self.flow) or self._model_around(one.its_run) for one in subgraphs]
        scripts = [model for model in models if not isinstance(model, Instance)]
        for subgraph, model in zip(subgraphs, models, strict=True):
            if isinstance(model, Instance):
                model = next((script for script in scripts if is_at_hand(script, subgraph.its_run.frame)), model)
            yield subgraph, (model, most_derived(model, subgraph, self.flow, self.units) or self.of_model(model))

    def _model_around(self, run: Run) -> ModelObject:
        outer: Frame | None = run.frame
        while outer and not outer.instance and outer.function:  # A closure has the `self` of the method around it.
            outer = outer.function.scope.frame
        if outer and outer.instance and outer.instance in self.facts.units.models:
            return outer.instance
        graph, scope = run.nodes[0].graph if run.nodes else run.execution.graph, run.frame.scope
        while scope and (scope, graph) not in self.scripts:
            scope = scope.outer
        assert run.frame.scope
        return scope or run.frame.scope, graph


def most_derived(
    model: ModelObject, subgraph: Subgraph, flow: Dataflow, class_of: Mapping[Execution, ModelClass]
) -> ModelClass | None:
    """Of the classes that hold this model's part of the subgraph."""
    held = (one for one in subgraph.executions if not flow.goes_with_run(one) and flow.deps.model[one] == model)
    lineage = model.cls.lineage if isinstance(model, Instance) else []
    classes = (class_of[execution] for execution in held)
    return min(classes, key=lambda cls: lineage.index(cls.authors) if cls.authors in lineage else 0, default=None)


def _members(root: ast.AST | None, facts: Facts) -> Iterator[str]:
    """The names that a family of classes and its instances go on using. An attribute that steps alone mention goes."""
    lineages = (model.cls.lineage for model in facts.units.models)
    classes = {member.node: member for lineage in lineages if lineage[-1].node is root for member in lineage}
    local = (symbol for symbol in facts.symbols.all if symbol.kind == "local" and symbol.is_attribute)
    freed = {node for symbol in local if all(map(facts.units.in_step, symbol.executions)) for node in symbol.mentions}
    for node, cls in classes.items():
        yield from cls.names
        if "__slots__" in cls.names:
            yield from filter(None, map(text_of, leaves(cls.names["__slots__"].value)))
        attributes = (part for part in (walk(node) if node else ()) if isinstance(part, ast.Attribute))
        yield from (part.attr for part in attributes if dotted_parts(part.value) == ["self"] and part not in freed)
    for definition in facts.trace.definitions:
        owner = definition.owner
        if isinstance(owner, Instance) and owner.cls.node in classes and definition.node not in freed:
            yield definition.name


def _is_same_code(scope: Scope, other: object) -> bool:
    """Whether they are two calls of one function, or one module under two entry points."""
    return isinstance(other, Scope) and bool(scope.frame and other.frame and scope.frame.node is other.frame.node)
