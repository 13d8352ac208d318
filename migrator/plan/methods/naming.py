"""The names that suit a step or a region, after what it does, best first."""

from __future__ import annotations

import ast

from migrator.analyse.sources import dotted_parts
from migrator.analyse.values import Node, leaves, upstream
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.units import Unit
from migrator.plan.methods import words
from migrator.plan.methods.region_methods import Signature
from migrator.plan.methods.regions import Region
from migrator.plan.methods.statements import Statements
from migrator.plan.methods.step_methods import TRAINING
from migrator.plan.steps.fetches import Fetches
from migrator.plan.steps.graph import StepGraph

_REARRANGING = ("reshape", "transpose", "squeeze", "flatten", "split", "unstack", "cast", "pad", "tile")


def for_step(step: StepGraph, fetches: Fetches, statements: Statements) -> list[str]:
    run = step.run
    if run.form == "scipy":
        return ["loss_and_gradients"]
    if run.fetching[0].node in statements.flow.deps.name_lists:
        return ["step", "run_step"]
    labelled = [(part, label) for part in fetches.parts if (label := _label(part.node, step))]
    labels = list(dict.fromkeys(label for _, label in labelled))
    values = [label for part, label in labelled if part.how == "value"]
    actions = [label for label in labels if label not in values]
    if any(node.op in TRAINING for node in upstream(run.nodes)):
        return words.for_training((actions or labels or ["train"])[0], values)
    if actions or (labels and all(node.kind == "effect" for node in run.nodes)):
        return words.for_actions(actions or labels)
    # A library's base class may well have a `predict` of its own.
    bases = step.cls.authors.foreign_bases if step.cls.authors else []
    has_foreign_base = any(getattr(base, "name", "") != "object" for base in bases)
    return [wish for wish in words.for_values(labels) if "_" in wish or not has_foreign_base]


def _label(node: ast.AST, step: StepGraph) -> str:
    """The word that the author used for a fetch."""
    if key := next((key for mention, key in step.keys.items() if mention.node is node), None):
        return key.symbol.name.strip("_")
    if isinstance(node, ast.Attribute) and node.attr == "op":
        return _label(node.value, step)
    if isinstance(node, ast.Subscript):
        index = str(node.slice.value) if isinstance(node.slice, ast.Constant) else ""
        return index if index.isidentifier() else _label(node.value, step)
    if isinstance(node, ast.Call) and (parts := dotted_parts(node.func)):
        inner = _label(node.args[0], step) if node.args else ""
        return f"{parts[-1]}_{inner}".strip("_").lower() if inner else parts[-1]
    return (dotted_parts(node) or [""])[-1].strip("_")


def for_build(step: StepGraph, exports: list[Symbol], statements: Statements) -> list[str]:
    """A method that creates variables, or gives the host a description of tensors."""
    units = [item.unit for item in step.items]
    if exports and not any(node.kind == "variable" for node in _nodes(units, statements)):
        return [f"trace_{words.subject([symbol.name for symbol in exports])}", "trace_outputs"]
    if any(node.op in TRAINING for node in _nodes(units, statements)):
        return ["create_variables", "create_optimizer_variables"]
    last = list(statements.written(units[-1]))[-1:]
    return ["create_variables", *(f"create_{words.plain(symbol.name)}_variables" for symbol in last)]


def for_region(region: Region, signature: Signature, statements: Statements) -> list[str]:
    last, facts = region.units[-1], statements.facts
    outputs, nodes = [symbol.name for symbol in signature.outputs], _nodes([last], statements)
    bound = [made.name for made in facts.definitions[last.executions[0]] if last.spans(made.node, made.file)]
    if region.is_late and not outputs:
        label = (bound or ["update"])[-1]
        return words.for_optimizing(label) if any(node.op in TRAINING for node in nodes) else words.for_actions([label])
    given = [operands[0] for operands in signature.parameters.values()]
    if nodes and "summary" in nodes[-1].op and all(map(words.is_summary, outputs)):
        return words.for_summaries(outputs or [operand.symbol.name for operand in given[:1]])
    subject = words.subject(outputs or bound[-1:] or ["value"])
    held = leaves(*(symbol.definitions[-1].value for symbol in signature.outputs))
    if outputs and all(isinstance(leaf, Node) and leaf.kind == "effect" for leaf in held):
        return [f"prepare_{subject}"]
    wishes, is_alone = [f"compute_{subject}", f"{subject}_from" if given else f"make_{subject}"], len(region.units) == 1
    operation = nodes[-1].op.rpartition(".")[2] if nodes else ""
    if is_alone and operation in _REARRANGING and outputs and outputs == [one.symbol.name for one in given[-1:]]:
        wishes.insert(0, f"{operation}_{subject}")
    call, is_unwieldy = (
        getattr(last.node, "value", None),
        len(outputs) > 2 or (len(outputs) == 2 and subject.count("_") > 2),
    )
    if is_unwieldy and is_alone and isinstance(call, ast.Call) and facts.callees[call] and dotted_parts(call.func):
        return [f"run_{words.built_by(dotted_parts(call.func)[-1])}", *wishes]
    takes_inputs = bool(given) and all(operand.kind == "input" for operand in given)
    if takes_inputs and region.users and len(_nodes(region.units, statements)) > 3:
        is_unclear = words.is_vague(subject) or (len(region.units) > 3 and len(outputs) > 1)
        wishes.insert(0 if is_unclear else 1, "forward")
    return wishes


def _nodes(units: list[Unit], statements: Statements) -> list[Node]:
    return [node for unit in units for node in statements.facts.nodes[unit.executions[0]]]
