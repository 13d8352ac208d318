"""Turns the author's names for tensors and ops into names for methods, best first. A method reads as an action."""

from __future__ import annotations

import re
from collections.abc import Container

_MAX_SUBJECT = 22
_TRAINING_WORD = re.compile(
    r"(train(ing|er)?|opt(im(i[sz]er?)?)?|step|solver|updates?|minimize|ops?|my|fetch(es)?|run|to|list|apply"
    r"|gradients?|grads?|result)?",
    re.IGNORECASE,
)
_DECORATION = re.compile(r"^_*(my_)?|(_ops?|_tf)?_*$")
_MEASURE = re.compile(r"loss|cost|(^|_)acc|error|entropy|xent|mse|correct", re.IGNORECASE)
_SUMMARY = re.compile(r"(^|_+)(sum|summ|summary|summaries|hist|merged)(?=_|$)")
_VAGUE = re.compile(r".{1,2}|net|model|outs?|outputs?|results?|(layer|hidden|fc|conv|l|h)_?\d*", re.IGNORECASE)
_PREDICTED = re.compile(r"_(pred(ict(ed|ions?)?)?s?|hat)$")
_BUILDING = re.compile(r"^_*((build|create|make|get|run)_)?")
_VERBS = {
    "predict": r"(y_?)?(pred(ict(ed|ions?)?)?s?|hat)|hypothesis|argmax_(hypothesis|logits|pred\w*)",
    "sample": r"sample[rs]?",
    "generate": r"fake|generated|generator|(g|gen)_samples?",
    "encode": r"encode[dr]?",
    "decode": r"decode[dr]?",
    "summarize": r"(merged_)?summar(y|ies)|merged",
}


def plain(name: str) -> str:
    """`loss`, of `_my_loss_op`."""
    return _DECORATION.sub("", name) or "value"


def subject(names: list[str]) -> str:
    """A few words for all these values, or for the one that matters most."""
    names = list(dict.fromkeys(map(plain, names)))
    if len(names) == 2 and len(both := _joined(*names)) <= _MAX_SUBJECT:
        vague = [name for name in names if is_vague(name)]
        if len(vague) != 1:
            return both
        names.remove(vague[0])
    return next((name for name in reversed(names) if _MEASURE.search(name)), names[-1])


def _joined(first: str, second: str) -> str:
    """`u_and_v_pred`, of `u_pred` and `v_pred`. A shared start is said once too."""
    left, right = first.split("_"), second.split("_")
    if min(len(left), len(right)) > 1 and left[-1] == right[-1]:
        left.pop()
    if min(len(left), len(right)) > 1 and left[0] == right[0]:
        right.pop(0)
    return "_".join([*left, "and", *right])


def is_vague(name: str) -> bool:
    return bool(_VAGUE.fullmatch(name))


def is_summary(name: str) -> bool:
    return bool(_SUMMARY.search(name))


def built_by(helper: str) -> str:
    """`net`, of `_build_net`."""
    return _BUILDING.sub("", helper) or "helper"


def _trained(label: str) -> list[str]:
    """The words that say what an op trains."""
    return [word for word in label.split("_") if not _TRAINING_WORD.fullmatch(word)]


def for_training(labels: list[str], values: list[str], own: Container[str]) -> list[str]:
    """`own` holds the names of the author's methods."""
    label = labels[0]
    trained = _trained(label)
    if not trained or (labels[1:] and all(_trained(one) not in ([], trained) for one in labels[1:])):
        name = "train_step"
    elif "step" in label:
        name = label
    else:
        name = "_".join([*trained, "step"])
    variant = f"{name}_with_{plain(values[0])}" if values else f"{name}_only"
    return [f"run_{name}", variant] if name in own else [name, variant, f"run_{name}"]


def for_optimizing(label: str) -> list[str]:
    trained = [word.removesuffix("train") for word in _trained(label)]
    return ["_".join(["optimize", *trained]), f"apply_{plain(label)}"]


def for_actions(labels: list[str]) -> list[str]:
    """The name of an op is a verb as a rule."""
    first, *others = map(plain, labels)
    name = _joined(first, others[0]) if len(others) == 1 else first
    if len(name) > _MAX_SUBJECT:
        name = first
    name = "initialize" if name == "initializer" else name
    if is_vague(name) or name == "ops":
        return [f"run_{name}", f"apply_{name}"]
    return [name, f"run_{name}", f"apply_{name}"]


def is_measure(name: str) -> bool:
    return bool(_MEASURE.search(name))


def for_measures(names: list[str]) -> list[str]:
    """For a method that gives too many to name them all."""
    measures = list(filter(is_measure, names))
    if len(names) < 3 or len(measures) < 2:
        return []
    return ["compute_losses" if all("loss" in name.lower() for name in measures) else "compute_metrics"]


def for_values(labels: list[str], is_prediction: bool) -> list[str]:
    """`is_prediction` says that this step, and no other of the model, gives an output for its inputs."""
    if not labels:
        return ["evaluate", "compute_values"]
    names = list(map(plain, labels))
    both = _joined(*names) if len(names) == 2 else ""
    words = both if 0 < len(both) <= _MAX_SUBJECT + 6 else subject(names)
    wishes = [f"compute_{words}", f"evaluate_{words}", f"compute_{names[0]}"]
    verbs = [verb for verb, nouns in _VERBS.items() if not names[1:] and re.fullmatch(nouns, names[0], re.IGNORECASE)]
    if verbs or is_prediction:
        verbs = verbs or ["predict"]
    elif len(names) > 2 or (len(names) == 2 and any(map(is_measure, names))):
        verbs = ["evaluate"]
    return [*verbs, *(f"{verb}_step" for verb in verbs if names[1:]), *wishes]


def for_one_of_predictions(labels: list[str]) -> list[str]:
    """`predict_u`, of `u_pred`; and `predict_logits`, where two names would make a long one."""
    stem = _PREDICTED.sub("", first := plain(labels[0]))
    return [f"predict_{stem}"] if stem != first or len("_and_".join(labels)) > _MAX_SUBJECT else []


def for_summaries(names: list[str]) -> list[str]:
    described = [stem for name in names if (stem := _SUMMARY.sub("", name).strip("_"))]
    return [f"summarize_{subject(described)}"] if described else ["summarize", "summaries"]
