"""The names that suit a step or a region, after what it does, best first."""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Iterable, Mapping

from migrator.analyse.sources import dotted_parts
from migrator.analyse.values import Node, leaves, nodes_in, upstream
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.units import Unit
from migrator.plan.methods import words
from migrator.plan.methods.region_methods import Signature
from migrator.plan.methods.regions import Region
from migrator.plan.methods.statements import Statements
from migrator.plan.methods.step_methods import TRAINING
from migrator.plan.models.classes import ModelClass
from migrator.plan.steps.fetches import Fetches
from migrator.plan.steps.graph import StepGraph

_MEASURING = re.compile(r"loss|entropy|equal|summary|squared_difference")
_REARRANGING = ("reshape", "transpose", "squeeze", "flatten", "split", "unstack", "cast", "pad", "tile")


def for_step(
    step: StepGraph, steps: list[StepGraph], fetched: Mapping[ast.AST, Fetches], statements: Statements
) -> list[str]:
    run, fetches = step.run, fetched[step.run.node]
    if run.form == "scipy":
        return ["loss_and_gradients"]
    labelled = [(part, label) for part in fetches.parts if (label := _label(part.node, step))]
    labels = list(dict.fromkeys(label for _, label in labelled))
    values = [label for part, label in labelled if part.how == "value"]
    actions = [label for label in labels if label not in values]
    if _trains(run.nodes):
        trains = [label for part, label in labelled if _trains(nodes_in(*part.values))]
        own = {name for cls in step.cls.authors.lineage for name in cls.names} if step.cls.authors else set()
        return words.for_training(trains or actions or labels or ["train"], values, own)
    if actions or (labels and all(node.kind == "effect" for node in run.nodes)):
        return words.for_actions(actions or labels)
    family = (one for one in steps if one.cls.family is step.cls.family)
    rivals = [one for one in family if _predicts(one, fetched[one.run.node])] if _predicts(step, fetches) else []
    sites = {node.site for node in upstream(run.nodes)}  # A step that gives only a part of this is no rival.
    is_prediction = [one for one in rivals if not {node.site for node in upstream(one.run.nodes)} < sites] == [step]
    is_report = (
        len(labels) == 1 and len(run.nodes) > 2 and any(_MEASURING.search(one.op) for one in upstream(run.nodes))
    )
    wishes = ["evaluate"] * is_report + words.for_values(labels, is_prediction)
    if rivals and labels:
        plainest = next(at for at, wish in enumerate(wishes) if wish.startswith("compute_"))
        wishes[plainest:plainest] = words.for_one_of_predictions(labels)
    return _allowed(wishes, step.cls)


def _trains(nodes: Iterable[Node]) -> bool:
    return any(node.op in TRAINING for node in upstream(nodes))


def _allowed(wishes: list[str], cls: ModelClass) -> list[str]:
    """A library's base class may well have a `predict` or a `loss` of its own."""
    bases = cls.authors.foreign_bases if cls.authors else []
    has_foreign_base = any(getattr(base, "name", "") != "object" for base in bases)
    return [wish for wish in wishes if not has_foreign_base or wish.startswith(("compute_", "evaluate_"))]


def _predicts(step: StepGraph, fetches: Fetches) -> bool:
    """Whether it only gives what the variables make of its inputs, and no measure of that."""
    nodes, labels = upstream(step.run.nodes), [_label(part.node, step) for part in fetches.parts]
    if any(node.kind == "effect" or "gradient" in node.traits or _MEASURING.search(node.op) for node in nodes):
        return False
    is_measure = any(words.is_measure(label) or words.is_summary(label) for label in labels)
    return bool(step.inputs) and not is_measure and all(_uses_variables([node]) for node in step.run.nodes)


def _uses_variables(nodes: Iterable[Node]) -> bool:
    return any(node.kind == "variable" for node in upstream(nodes))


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
    if not exports and any("summary" in node.op for node in _nodes(units[-1:], statements)):
        return ["register_summaries", "create_variables"]
    last = list(statements.written(units[-1]))[-1:]
    return ["create_variables", *(f"create_{words.plain(symbol.name)}_variables" for symbol in last)]


def for_region(region: Region, signature: Signature, forward: list[Region], statements: Statements) -> list[str]:
    """`forward` holds the regions that apply a model's variables. The first may get that name."""
    last, facts = region.units[-1], statements.facts
    outputs, nodes = [symbol.name for symbol in signature.outputs], _nodes([last], statements)
    bound = [made.name for made in facts.definitions[last.executions[0]] if last.spans(made.node, made.file)]
    is_summary = bool(nodes) and "summary" in nodes[-1].op and all(map(words.is_summary, outputs))
    if region.is_late and not outputs and not is_summary:
        label = (bound or ["update"])[-1]
        return words.for_optimizing(label) if any(node.op in TRAINING for node in nodes) else words.for_actions([label])
    given = [operands[0] for operands in signature.parameters.values()]
    if is_summary:
        return words.for_summaries(outputs or [operand.symbol.name for operand in given[:1]])
    subject = words.subject(outputs or bound[-1:] or ["value"])
    held = leaves(*(symbol.definitions[-1].value for symbol in signature.outputs))
    if outputs and all(isinstance(leaf, Node) and leaf.kind == "effect" for leaf in held):
        return [f"prepare_{subject}"]
    # A step may have the first name. The plain noun is free unless the tensor is still an attribute.
    is_described = any(not step.subgraphs[0].run for step, _ in region.users) and bool(region.cls.authors)
    nouns = [] if words.is_vague(subject) or is_described else _allowed([subject], region.cls)
    source = words.plain(given[-1].symbol.name) if given else ""
    wishes = [f"compute_{subject}", *nouns, f"{subject}_from_{source}" if given else f"make_{subject}"]
    wishes[:0] = words.for_measures(outputs)
    is_alone = len(region.units) == 1
    operation = nodes[-1].op.rpartition(".")[2] if nodes else ""
    if is_alone and operation in _REARRANGING and outputs and outputs == [one.symbol.name for one in given[-1:]]:
        wishes.insert(0, f"{operation}_{subject}")
    call, is_unwieldy = (
        getattr(last.node, "value", None),
        len(outputs) > 2 or (len(outputs) == 2 and subject.count("_") > 2),
    )
    if is_unwieldy and is_alone and isinstance(call, ast.Call) and facts.callees[call] and dotted_parts(call.func):
        return [f"run_{words.built_by(dotted_parts(call.func)[-1])}", *wishes]
    if region in forward and _starts_from_inputs(signature):
        is_only = [one for one in forward if one.cls is region.cls] == [region]
        wishes.insert(0 if is_only or words.is_vague(subject) or len(outputs) > 1 else 1, "forward")
    parts = [_scope_of(one) for one in forward if one.cls is region.cls]
    if region in forward and parts[1:] and None not in parts and len(set(parts)) == len(parts):
        wishes[:0] = _allowed([str(_scope_of(region))], region.cls)
    return wishes


def _scope_of(region: Region) -> str | None:
    """The author's name for this part of the network, if it fills a scope."""
    blocks = {unit.file.parents.get(unit.node) for unit in region.units}
    match list(blocks):
        case [ast.With([ast.withitem(ast.Call(args=[ast.Constant(str(name)), *_]))])] if name.isidentifier():
            return None if keyword.iskeyword(name.lower()) or words.is_vague(name) else name.lower()
    return None


def is_forward(region: Region, signature: Signature, statements: Statements) -> bool:
    """Whether it is a part of the network: it applies variables, and gives more than a measure."""
    if not region.users or region.is_late or all(words.is_measure(symbol.name) for symbol in signature.outputs):
        return False
    nodes = _nodes(region.units, statements)
    return any(one.kind == "variable" for node in nodes if "gradient" not in node.traits for one in node.inputs)


def _starts_from_inputs(signature: Signature) -> bool:
    given = [operands[0] for operands in signature.parameters.values()]
    nodes = (node for operand in given for node in nodes_in(operand.value or operand.read.value))
    return any(operand.kind == "input" for operand in given) and not _uses_variables(nodes)


def _nodes(units: list[Unit], statements: Statements) -> list[Node]:
    return [node for unit in units for node in statements.facts.nodes[unit.executions[0]]]
