"""Which models a run involves, and which of them gets its step."""

from __future__ import annotations

import ast
from itertools import chain

from migrator.analyse.trace import Execution, Frame, Run
from migrator.analyse.values import Instance
from migrator.dataflow.dependencies import ModelObject, Operand, is_visible
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import grouped
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.syntax import has_call


def runs_that_need_steps(flow: Dataflow) -> dict[ast.AST, list[Subgraph]]:
    """By call. The other runs compute nothing from inputs, and read their fetches where they stand."""
    found = {}
    for site, subgraphs in grouped(flow.subgraphs, lambda subgraph: subgraph.its_run.node).items():
        if computing := [subgraph for subgraph in subgraphs if _computes(subgraph, flow)]:
            reads_too = any(one.its_run.nodes or one.its_run.actions for one in subgraphs if one not in computing)
            found[site] = sorted(subgraphs if reads_too else computing, key=lambda one: one.its_run.feed is None)
    return found


def _computes(subgraph: Subgraph, flow: Dataflow) -> bool:
    run = subgraph.its_run
    if subgraph.executions or any("gradient" in node.traits for node in subgraph.nodes):
        return True
    if any(operand.kind != "host" for execution in run.fetching for operand in flow.deps.operands[execution]):
        return True
    return bool(run.nodes) and (has_call(run.feed) or bool(run.fed_variables))


def operands_in(execution: Execution, subgraph: Subgraph, flow: Dataflow) -> list[Operand]:
    operands, others = flow.deps.operands[execution], subgraph.other_models
    return [one for one in operands if one.origin.owner not in others] if others else operands


def maker_of(operand: Operand, flow: Dataflow) -> ModelObject | None:
    """The model that makes the value, unless the run's own code does."""
    if operand.makers and (maker := flow.facts.outermost(operand.makers[-1].execution)):
        return None if flow.goes_with_run(maker) else flow.deps.model[maker]
    owner = operand.read.owner
    return owner if type(owner) is Instance and owner in flow.facts.units.models else None


def named_by(operand: Operand, flow: Dataflow) -> ModelObject | None:
    """Its maker, if the text of the mention leads there."""
    return maker_of(operand, flow) if operand.in_own_text else None


def named_by_run(subgraph: Subgraph, flow: Dataflow) -> dict[ModelObject, Operand]:
    """The models that the run's own code mentions."""
    own = filter(flow.goes_with_run, subgraph.all_executions)
    operands = (operand for execution in own for operand in operands_in(execution, subgraph, flow))
    return {model: operand for operand in operands if (model := named_by(operand, flow))}


def preferred_model(subgraph: Subgraph, flow: Dataflow) -> ModelObject | None:
    """A script's own model first; then the last one that the run can name."""
    run, named = subgraph.its_run, named_by_run(subgraph, flow)
    models = [flow.deps.model[one] for one in reversed(subgraph.executions) if not flow.goes_with_run(one)]
    scripts = (model for model in models if not isinstance(model, Instance) and is_at_hand(model, run.frame))
    reachable = (model for model in models if model in named or is_at_hand(model, run.frame))
    passed = (model for model in models if parameter_for(model, run, flow.facts))
    return next(chain(scripts, reachable, named, passed), None)


def parameter_for(model: ModelObject, run: Run, facts: Facts) -> str | None:
    """The parameter of the run's function that holds this model throughout."""
    for made in facts.names_of[model] if isinstance(model, Instance) else ():
        is_parameter = made.owner is run.frame.scope and isinstance(made.node, ast.arg)
        if is_parameter and len(facts.rebindings[made.owner, made.name]) == 1:
            return made.name
    return None


def is_at_hand(model: ModelObject, frame: Frame) -> bool:
    """Whether code in the frame has the model as `self`, or sees its name."""
    return model is frame.instance if isinstance(model, Instance) else is_visible(model[0], frame.scope)
