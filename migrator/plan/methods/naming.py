"""Names steps and groups after what they do."""

from __future__ import annotations

import ast
import re

from migrator.analyse.sources import dotted_parts
from migrator.analyse.values import upstream
from migrator.plan.methods.writer import MethodWriter
from migrator.plan.models.fetches import Results
from migrator.plan.models.groups import Group
from migrator.plan.models.steps import Step

_TRAINING = ("minimize", "apply_gradients")
_GENERIC = re.compile(
    r"_*(train(ing|er)?|opt(im(i[sz]er?)?)?|step|solver|update|minimize|ops?|my|fetch(es)?|run|to|list|apply|gradients?|grads?)?$"
)


def _label(node: ast.AST, step: Step) -> str:
    """The word that the author used for a fetch."""
    key = next((key for (_, at, _), key in step.keys.items() if at is node), None)
    if key:
        return key.slot.name.strip("_")
    if isinstance(node, ast.Attribute) and node.attr == "op":
        return _label(node.value, step)
    if (
        isinstance(node, ast.Subscript)
        and isinstance(node.slice, ast.Constant)
        and str(node.slice.value).isidentifier()
    ):
        return str(node.slice.value)
    if isinstance(node, ast.Subscript):
        return _label(node.value, step)
    if isinstance(node, ast.Call) and (parts := dotted_parts(node.func)):
        inner = next(filter(None, (_label(one, step) for one in node.args[:1])), "")
        return f"{parts[-1]}_{inner}".strip("_").lower() if inner else parts[-1]
    return (dotted_parts(node) or [""])[-1].strip("_")


def step_wishes(step: Step, results: Results) -> list[str]:
    demand = step.demands[0]
    run = demand.run
    assert run
    parts = results.of(run).parts
    labels = list(dict.fromkeys(filter(None, (_label(part.node, step) for part in parts))))
    values = [label for part in parts if part.how == "value" and (label := _label(part.node, step))]
    if run.form == "scipy":
        return ["loss_and_gradients"]
    if any(node.op in _TRAINING for node in upstream(run.nodes)):
        acting = [label for label in labels if label not in values] or labels or ["train"]
        words = [word for word in acting[0].split("_") if not _GENERIC.match(word.lower())]
        name = "_".join([*words, "step"]) if words and "step" not in acting[0] else acting[0] if words else "train_step"
        return [name, f"{name}_with_{'_and_'.join(values[:2])}" if values else f"{name}_only", f"run_{name}"]
    name = (
        "_and_".join(labels)
        if 0 < len(labels) <= 2
        else "evaluate"
        if not labels or len(labels) == len(values)
        else labels[0]
    )
    name = name if len(name) < 40 else labels[0]
    return [
        name,
        *(["_".join(labels[:-1]) + f"_and_{labels[-1]}"] if len(labels) == 3 else []),
        f"run_{name}",
        f"fetch_{name}",
    ]


def group_wishes(group: Group, writer: MethodWriter) -> list[str]:
    outputs = [slot.name.strip("_") for slot in writer.signature(group).outputs]
    last = group.units[-1]
    named = [
        one.name.strip("_")
        for execution in last.executions[:1]
        for one in writer.facts.definitions[execution]
        if last.spans(one.node, one.file)
    ]
    name = (outputs or named or ["update" if group.is_late else "summarize"])[-1] or "value"
    if not group.users:
        return [name, f"compute_{name}"]
    if group.is_late and not outputs:
        return [f"apply_{name}", f"do_{name}"]
    is_network = len(group.units) > 3 and len(outputs) > 1
    return [*(["forward"] if is_network else []), f"compute_{name}"]
