"""Names steps and groups after what they do."""

from __future__ import annotations

import ast
import re

from migrator.analyse.sources import dotted_parts
from migrator.analyse.values import upstream
from migrator.plan.methods.group_methods import GroupWriter
from migrator.plan.methods.step_methods import run_of
from migrator.plan.models.fetches import Results
from migrator.plan.models.groups import Group
from migrator.plan.models.sites import Sites
from migrator.plan.models.steps import Step

_TRAINING = ("minimize", "apply_gradients")
_GENERIC = re.compile(
    r"_*(train(ing|er)?|opt(im(i[sz]er?)?)?|step|solver|update|minimize|ops?|my|fetch(es)?|run|to|list|apply"
    r"|gradients?|grads?)?$"
)
_MAX_LENGTH = 40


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
    labelled = [(part, label) for part in results.of(run).parts if (label := _label(part.node, step))]
    labels = list(dict.fromkeys(label for _, label in labelled))
    values = [label for part, label in labelled if part.how == "value"]
    if any(node.op in _TRAINING for node in upstream(run.nodes)):
        return _training_wishes(labels, values)
    return _fetching_wishes(labels, values)


def _training_wishes(labels: list[str], values: list[str]) -> list[str]:
    action = ([label for label in labels if label not in values] or labels or ["train"])[0]
    words = [word for word in action.split("_") if not _GENERIC.match(word.lower())]
    if not words:
        name = "train_step"
    elif "step" in action:
        name = action
    else:
        name = "_".join([*words, "step"])
    return [name, f"{name}_with_{'_and_'.join(values[:2])}" if values else f"{name}_only", f"run_{name}"]


def _fetching_wishes(labels: list[str], values: list[str]) -> list[str]:
    if 0 < len(labels) <= 2:
        name = "_and_".join(labels)
    elif not labels or len(labels) == len(values):
        name = "evaluate"
    else:
        name = labels[0]
    if len(name) >= _MAX_LENGTH:
        name = labels[0]
    in_full = [f"{labels[0]}_{labels[1]}_and_{labels[2]}"] if len(labels) == 3 else []
    return [name, *in_full, f"run_{name}", f"fetch_{name}"]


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


def name_build(variants: list[Step], writer: GroupWriter) -> None:
    """A method that creates variables or describes a tensor has one name in all subclasses."""
    step = variants[0]
    if exported := writer.exports[step]:
        wishes = [f"describe_{exported[-1].name.strip('_')}"]
    else:
        last = list(writer.statements.written(step.items[-1].unit))[-1:]
        wishes = ["create_variables", *(f"create_{slot.name.strip('_')}" for slot in last)]
    name = step.home.names.fresh(*wishes)
    for variant in variants:
        variant.name = name


def name_group(group: Group, writer: GroupWriter) -> None:
    group.name = group.home.names.fresh(*_group_wishes(group, writer))


def _group_wishes(group: Group, writer: GroupWriter) -> list[str]:
    outputs = [slot.name for slot in writer.signature(group).outputs]
    last = group.units[-1]
    bound = [made.name for made in writer.facts.definitions[last.executions[0]] if last.spans(made.node, made.file)]
    name = (outputs or bound or ["update" if group.is_late else "summarize"])[-1].strip("_") or "value"
    if not group.users:
        return [name, f"compute_{name}"]
    if group.is_late and not outputs:
        return [f"apply_{name}", f"do_{name}"]
    is_network = len(group.units) > 3 and len(outputs) > 1
    return ["forward", f"compute_{name}"] if is_network else [f"compute_{name}"]
