"""Names steps and groups after what they do."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from migrator.analyse.sources import dotted_parts
from migrator.analyse.values import Node, leaves, upstream
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.methods import words
from migrator.plan.methods.group_methods import GroupWriter
from migrator.plan.methods.step_methods import run_of
from migrator.plan.models.fetches import Results
from migrator.plan.models.groups import Group
from migrator.plan.models.sites import Sites
from migrator.plan.models.steps import Step

_TRAINING = ("minimize", "apply_gradients")
_REARRANGING = ("reshape", "transpose", "squeeze", "flatten", "split", "unstack", "cast", "pad", "tile")


def name_steps(sites: Sites) -> None:
    """One run calls its step by one name, which must be free in each model that it may reach."""
    for variants in sites.variants.values():
        for step in variants:
            if sites.shared[step] is not step or step.name:
                continue
            twins = [other for other in variants if _is_twin(other, step)]
            elsewhere = [twin.home.names for twin in twins if twin.home.names is not step.home.names]
            wishes = _step_wishes(step, sites.results)
            step.name = step.home.names.fresh(*wishes)
            while any(step.name in names.taken for names in elsewhere):
                step.name = step.home.names.fresh(*wishes)
            for twin in twins:
                twin.name = step.name
                twin.home.names.taken.add(step.name)


def _is_twin(other: Step, step: Step) -> bool:
    if other.selector is None:
        return True
    return step.selector is not None and other.selector.slot is step.selector.slot


def _step_wishes(step: Step, results: Results) -> list[str]:
    run = run_of(step)
    if run.form == "scipy":
        return ["loss_and_gradients"]
    if run.fetching[0].node in results.effects.needs.name_lists:
        return ["step", "run_step"]
    labelled = [(part, label) for part in results.of(run).parts if (label := _label(part.node, step))]
    labels = list(dict.fromkeys(label for _, label in labelled))
    values = [label for part, label in labelled if part.how == "value"]
    actions = [label for label in labels if label not in values]
    if _trains(upstream(run.nodes)):
        return words.for_training((actions or labels or ["train"])[0], values)
    if actions or (labels and all(node.kind == "effect" for node in run.nodes)):
        return words.for_actions(actions or labels)
    wishes = words.for_values(labels)
    has_foreign_base = step.home.cls and any(
        getattr(base, "name", "") != "object" for base in step.home.cls.foreign_bases
    )
    # A library's base class may well have a `predict` of its own.
    return [wish for wish in wishes if "_" in wish or not has_foreign_base]


def _trains(nodes: Iterable[Node]) -> bool:
    return any(node.op in _TRAINING for node in nodes)


def _label(node: ast.AST, step: Step) -> str:
    """The word that the author used for a fetch."""
    key = next((key for (_, mentioned, _), key in step.keys.items() if mentioned is node), None)
    if key:
        return key.slot.name.strip("_")
    if isinstance(node, ast.Attribute) and node.attr == "op":
        return _label(node.value, step)
    if isinstance(node, ast.Subscript):
        index = str(node.slice.value) if isinstance(node.slice, ast.Constant) else ""
        return index if index.isidentifier() else _label(node.value, step)
    if isinstance(node, ast.Call) and (parts := dotted_parts(node.func)):
        inner = _label(node.args[0], step) if node.args else ""
        return f"{parts[-1]}_{inner}".strip("_").lower() if inner else parts[-1]
    return (dotted_parts(node) or [""])[-1].strip("_")


def name_build(step: Step, writer: GroupWriter) -> str:
    """For a method that creates variables, or gives the host a description of tensors."""
    units = [item.unit for item in step.items]
    creates = any(node.kind == "variable" for node in _nodes(units, writer))
    if (exported := writer.exports[step]) and not creates:
        wishes = [f"trace_{words.subject([slot.name for slot in exported])}", "trace_outputs"]
    elif _trains(_nodes(units, writer)):
        wishes = ["create_variables", "create_optimizer_variables"]
    else:
        last = list(writer.statements.written(units[-1]))[-1:]
        wishes = ["create_variables", *(f"create_{words.plain(slot.name)}_variables" for slot in last)]
    return step.home.names.fresh(*wishes)


def name_group(group: Group, writer: GroupWriter) -> None:
    group.name = group.home.names.fresh(*_group_wishes(group, writer))


def _group_wishes(group: Group, writer: GroupWriter) -> list[str]:
    signature, last = writer.signature(group), group.units[-1]
    outputs = [slot.name for slot in signature.outputs]
    bound = [made.name for made in writer.facts.definitions[last.executions[0]] if last.spans(made.node, made.file)]
    nodes = _nodes([last], writer)
    if group.is_late and not outputs:
        label = (bound or ["update"])[-1]
        return words.for_optimizing(label) if _trains(nodes) else words.for_actions([label])
    given = [needs[0] for needs in signature.parameters.values()]
    if nodes and "summary" in nodes[-1].op and all(map(words.is_summary, outputs)):
        return words.for_summaries(outputs or [need.slot.name for need in given[:1]])
    names = outputs or bound[-1:] or ["value"]
    subject = words.subject(names)
    if outputs and all(_holds_updates(slot) for slot in signature.outputs):
        return [f"prepare_{subject}"]
    wishes = [f"compute_{subject}", f"{subject}_from" if given else f"make_{subject}"]
    if len(group.units) == 1 and nodes and outputs and outputs == [need.slot.name for need in given[-1:]]:
        operation = nodes[-1].op.rpartition(".")[2]
        if operation in _REARRANGING:
            wishes.insert(0, f"{operation}_{subject}")
    is_unwieldy = len(outputs) > 2 or (len(outputs) == 2 and subject.count("_") > 2)
    if is_unwieldy and len(group.units) == 1 and (helper := _helper(last, writer)):
        return [f"run_{words.built_by(helper)}", *wishes]
    if given and group.users and all(need.kind == "input" for need in given) and len(_nodes(group.units, writer)) > 3:
        is_unclear = words.is_vague(subject) or (len(group.units) > 3 and len(outputs) > 1)
        wishes.insert(0 if is_unclear else 1, "forward")
    return wishes


def _holds_updates(slot: Slot) -> bool:
    return all(isinstance(leaf, Node) and leaf.kind == "effect" for leaf in leaves(slot.definitions[-1].value))


def _nodes(units: list[Unit], writer: GroupWriter) -> list[Node]:
    return [node for unit in units for node in writer.facts.nodes[unit.executions[0]]]


def _helper(unit: Unit, writer: GroupWriter) -> str:
    """The name of the user's function, if the statement only assigns its results."""
    call = getattr(unit.node, "value", None)
    if isinstance(call, ast.Call) and writer.statements.lifting.callees[call]:
        return (dotted_parts(call.func) or [""])[-1]
    return ""
