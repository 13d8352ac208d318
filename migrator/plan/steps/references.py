"""The expressions by which a run names its model, and by which a step names each other model."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Definition, Execution
from migrator.analyse.values import Instance, Module
from migrator.dataflow.dependencies import ModelObject, Operand
from migrator.dataflow.obstacles import place_of, refuse
from migrator.dataflow.units import encloses
from migrator.plan.data.values import SELF, Index, Ref
from migrator.plan.models.attributes import Captures
from migrator.plan.models.classes import ModelClass
from migrator.plan.models.receivers import is_at_hand, named_by, named_by_run, operands_in, parameter_for
from migrator.plan.steps.graph import StepGraph


class References:
    """For one step, while it serves one subgraph. `root` is the model that gets the step."""

    def __init__(self, step: StepGraph, root: ModelObject, captures: Captures) -> None:
        self.step, self.subgraph, self.root, self.captures = step, step.subgraphs[0], root, captures
        self.flow, self.facts, self.classes = captures.flow, captures.facts, captures.classes
        self.to: dict[ModelObject, Ref] = {root: SELF}

    def receiver(self) -> Ref:
        run = self.subgraph.its_run
        if is_at_hand(self.root, run.frame):
            return self._at_home(self.root)
        if operand := named_by_run(self.subgraph, self.flow).get(self.root):
            return self._in_mention(operand, self.root)
        parameter = parameter_for(self.root, run, self.facts)
        return Ref(parameter) if parameter else self._at_home(self.root)

    def find(self) -> None:
        """What the code mentions is preferred to any other name for the same object."""
        held = [one for one in self.subgraph.executions if not self.flow.goes_with_run(one)]
        local = list(filter(self.flow.goes_with_run, self.subgraph.all_executions))
        wanted = {self.flow.deps.model[execution]: execution for execution in held}
        size = -1
        while size != len(self.to):
            size = len(self.to)
            for execution in held:
                if base := self.to.get(self.flow.deps.model[execution]):
                    self._follow(execution, base)
            for execution in local:
                self._follow(execution, None)
            for model in wanted if size == len(self.to) else ():
                if model not in self.to and (found := self._by_value(model)):
                    self.to[model] = found
        self._check(wanted)
        self._check_mentions([*held, *local])

    def _follow(self, execution: Execution, base: Ref | None) -> None:
        """Adds the models that one unit mentions. `base` refers to its own, or is None if it goes with the run."""
        for operand in operands_in(execution, self.subgraph, self.flow):
            model = named_by(operand, self.flow)
            if model and model not in self.to and (found := self._by_mention(operand, model, execution, base)):
                self.to[model] = found

    def _at_home(self, model: ModelObject) -> Ref:
        return SELF if isinstance(model, Instance) else self.classes.of_script[model].this

    def _in_mention(self, operand: Operand, model: ModelObject) -> Ref:
        """The part of a mention that names its model."""
        if operand.escape and not is_at_hand(model, operand.read.frame):
            self.step.model_escapes.add(operand.escape)
            return Ref(operand.node, tuple(map(Index, operand.part)))
        if not operand.escape and isinstance(operand.node, ast.Attribute):
            if isinstance(operand.read.owner, Module):
                return Ref(operand.node.value, (self._at_home(model).first_name,))
            if isinstance(model, Instance):
                return Ref(operand.node.value)
        return self._at_home(model)

    def _by_mention(self, operand: Operand, model: ModelObject, execution: Execution, base: Ref | None) -> Ref | None:
        step, written = self.step, self._in_mention(operand, model)
        if not isinstance(node := written.root, ast.AST):
            if not isinstance(model, Instance) and step.cls.sees(model[0]):
                return written
            return None if base else step.add_parameter(written.first_name, written)
        names, found = dotted_parts(node), None
        is_in_root = base is None and execution.frame.instance is self.root
        if not is_in_root or names[:1] == ["self"]:
            found = self.captures.reach(node, execution, SELF if is_in_root else base, step.cls)
        return (found or step.add_parameter(names[-1] if names else "owner", Ref(node))).then(*written.path)

    def _by_value(self, model: ModelObject) -> Ref | None:
        if not isinstance(model, Instance):
            return self._at_home(model) if self.step.cls.sees(model[0]) else None
        names = (made for made in self.facts.names_of[model] if len(self.facts.rebindings[made.owner, made.name]) == 1)
        return first_in_reach(names, self.step.cls, self.to)

    def _check(self, wanted: dict[ModelObject, Execution]) -> None:
        run, cls = self.subgraph.run, self.step.cls
        for model, execution in wanted.items():
            if model not in self.to:
                cause = f"this needs what {place_of(execution)} builds"
                refuse(run or execution, f"{cause}, and has no name for its owner; keep that object in an attribute")
            if self.to[model] != SELF and not cls.authors and self.classes.of_unit[execution] is cls:
                message = "this function makes a placeholder, and builds on what an earlier call of it made"
                refuse(execution, f"{message}; make the placeholder outside, and pass it in")
        kinds: dict[Ref, object] = {}
        for model, reference in self.to.items():
            kind = model.cls.node if isinstance(model, Instance) else self.classes.of_script.get(model)
            if kinds.setdefault(reference, kind) is not kind:
                cause = "this builds on a model that may be of several classes"
                refuse(run or self.subgraph.executions[-1], f"{cause}; move the shared part into their common base")

    def _check_mentions(self, executions: list[Execution]) -> None:
        """A step has one reference to each model, so each mention must surely stand for one model throughout."""
        spellings: dict[Instance, set[str]] = defaultdict(set)
        for execution in executions:
            for operand in operands_in(execution, self.subgraph, self.flow):
                if type(operand.node) is not ast.Attribute or operand.escape:
                    continue
                model, read = named_by(operand, self.flow), operand.read
                if not isinstance(model, Instance):
                    continue
                if self._varies_within(owner := operand.node.value, execution):
                    advice = "run each model on its own, or name them one by one"
                    refuse(read, f"this takes `{read.name}` from each of several models in one run; {advice}")
                if model.is_one_of_many and dotted_parts(owner) != ["self"]:
                    spellings[model].add(ast.dump(owner))
                if len(spellings[model]) > 1:
                    advice = "make each of them in a statement of its own"
                    refuse(read, f"cannot tell apart the models from one list that this run uses; {advice}")

    def _varies_within(self, owner: ast.expr, execution: Execution) -> bool:
        """Whether the expression reads a name that a loop within the unit binds."""
        if dotted_parts(owner) == ["self"]:
            return False
        reads = (
            one for one in self.facts.reads[execution] if one.frame is execution.frame and encloses(owner, one.node)
        )
        return any(execution.covers(made.time) and _is_loop_target(made) for read in reads for made in read.definitions)


def _is_loop_target(made: Definition) -> bool:
    around = next(one for one in made.file.ancestors(made.node) if not isinstance(one, ast.Tuple | ast.List))
    return isinstance(around, ast.For | ast.comprehension)


def first_in_reach(definitions: Iterable[Definition], cls: ModelClass, models: Mapping[ModelObject, Ref]) -> Ref | None:
    """The first of the names and attributes that a method of `cls` can write, as it writes it."""
    for definition in definitions:
        if isinstance(definition.owner, Instance) and definition.owner in models:
            return models[definition.owner].then(definition.name)
        if cls.sees(definition.owner):
            return Ref(definition.name)
    return None
