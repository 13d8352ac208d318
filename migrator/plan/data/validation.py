"""What must hold for any plan. A fault here is the planner's, and is found before any code is written."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from typing import Any

from migrator.plan.data.changes import CallStep, FedInputs, Remove, Replacement
from migrator.plan.data.models import Build, CallMethod, Method, Model, Move, Return, Step, all_lines
from migrator.plan.data.plan import Plan

Fault = tuple[ast.AST, str]


def faults_in(plan: Plan) -> Iterator[Fault]:
    methods = [method for model in plan.models for method in model.methods]
    for model in plan.models:
        yield from ((model.node, fault) for fault in _model_faults(model))
    yield from () if plan.builders else _call_faults(plan, methods)
    yield from _change_faults(plan)


def _model_faults(model: Model) -> Iterator[str]:
    for name in _repeated([*model.flags, *(method.name for method in model.methods)]):
        yield f"{model.name} has two members named `{name}`"
    for method in model.methods:
        for name in _repeated(["self", *method.parameters]):
            yield f"`{method.name}` has two parameters named `{name}`"
        if isinstance(method, Step) and len(method.inputs) > len(method.parameters):
            yield f"`{method.name}` has more inputs than parameters"
        if any(isinstance(line, Return) or getattr(line, "returned", False) for line in [*all_lines(method.body)][:-1]):
            yield f"`{method.name}` returns before its last line"


def _call_faults(plan: Plan, methods: list[Method]) -> Iterator[Fault]:
    """A call may reach any method of its name, and must fit one."""
    sizes = {(method.name, len(method.parameters)) for method in methods}
    for line in plan.all_lines():
        if isinstance(line, CallMethod) and (line.method, len(line.arguments)) not in sizes:
            yield plan.files[0].tree, f"no method fits a call of `{line.method}`"
        if isinstance(line, Build) and all(name != line.method for name, _ in sizes):
            yield plan.files[0].tree, f"`{line.method}` is built, and no model has it"
    called = {change.node: change for change in plan.all_changes() if isinstance(change, CallStep)}
    for step in plan.steps:
        for run in (run for run in step.runs if run not in called):
            yield run, f"`{step.name}` is for this run, which does not call it"
    for run, call in called.items():
        steps = (step for step in plan.steps if run in step.runs and call.step == step.name)
        if not any(_fits(call, step) for step in steps):
            yield run, "no step fits the call that replaces this run"


def _fits(call: CallStep, step: Step) -> bool:
    if call.form == "freeze":  # Its first argument lists the step's inputs.
        return len(getattr(call.arguments[0].value, "items", ())) == len(step.parameters)
    keywords = [argument.keyword for argument in call.arguments]
    spread = (one.value.inputs for one in call.arguments if isinstance(one.value, FedInputs))
    positional = keywords.count(None) + sum(len(inputs) - 1 for inputs in spread)
    return positional <= len(step.parameters) and set(keywords) <= {None, *step.parameters[positional:]}


def _change_faults(plan: Plan) -> Iterator[Fault]:
    changes = list(plan.all_changes())
    for node in _repeated([change.node for change in changes if isinstance(change, Replacement)]):
        yield node, "this is replaced in two ways"
    for change in changes:
        if plan.file_of(change.node) is None:
            yield plan.files[0].tree, f"a change ({type(change).__name__}) is about code in none of the files"
    removed = {change.node for change in changes if isinstance(change, Remove)}
    for line in plan.all_lines():
        if isinstance(line, Move) and line.returned and line.statement in removed:
            yield line.statement, "this is removed, and its value is returned"


def _repeated(items: list[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]
