"""The layer functions that have a layer object, and how their arguments carry over to it."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import ApiCall
from migrator.analyse.values import Special
from migrator.dataflow.syntax import has_spread, is_literal
from migrator.plan.data.changes import Call, Operand
from migrator.plan.data.values import Constant, Container
from migrator.plan.models.widths import ELEMENTWISE, Widths


@dataclass(frozen=True)
class LayerKind:
    target: str
    default_name: str
    positional: tuple[str, ...]  # TF1's parameters that follow the input's width; the first is the output's
    keywords: Mapping[str, str]  # the others that the object has, and what it calls them
    name: str = "name"
    defaults: Mapping[str, Operand] = field(default_factory=dict)


def _same(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


_COMMON = _same("activation use_bias kernel_initializer bias_initializer")
_SLIM = {
    "activation_fn": "activation",
    "weights_initializer": "kernel_initializer",
    "biases_initializer": "bias_initializer",
}
_SLIM_DEFAULTS: dict[str, Operand] = {
    "activation": Call("tf.nn.relu", None),
    "parts": Container("tuple", (Constant("weights"), Constant("biases"))),
}
_WINDOW = _same("strides padding dilation_rate")
LAYERS = {
    "tf.layers.dense": LayerKind("support.DenseLayer", "dense", ("units",), _COMMON),
    "tf.layers.conv2d": LayerKind("support.ConvLayer", "conv2d", ("filters", "kernel_size"), _COMMON | _WINDOW),
    "tf.contrib.layers.fully_connected": LayerKind(
        "support.DenseLayer", "fully_connected", ("num_outputs",), _SLIM, "scope", _SLIM_DEFAULTS
    ),
    "tf.contrib.layers.conv2d": LayerKind(
        "support.ConvLayer",
        "Conv",
        ("num_outputs", "kernel_size"),
        _SLIM | {"stride": "strides", "padding": "padding", "rate": "dilation_rate"},
        "scope",
        {"padding": Constant("same"), **_SLIM_DEFAULTS},
    ),
}


def named_arguments(call: ApiCall) -> dict[str, ast.expr] | None:
    node = call.node
    if not isinstance(node, ast.Call) or has_spread(node) or len(node.args) > len(call.row.params):
        return None
    return dict(zip(call.row.params, node.args, strict=False)) | {str(one.arg): one.value for one in node.keywords}


def layer_settings(call: ApiCall, given: Mapping[str, ast.expr], widths: Widths) -> Call | None:
    """The constructor call, short of the input's width and the name."""
    kind = LAYERS[call.row.name]
    known = {"inputs", kind.name, *kind.positional, *kind.keywords}
    if not known.issuperset(given) or not given.keys() >= {"inputs", *kind.positional}:
        return None
    settings: dict[str, Operand] = {new: given[old] for old, new in kind.keywords.items() if old in given}
    for name, value in settings.items():
        if not isinstance(value, ast.expr):
            continue
        if name == "activation" and not is_literal(value, None) and not _is_elementwise(value, call, widths):
            return None
        made = widths.value_of(value, call.execution) if name.endswith("initializer") else None
        if name.endswith("initializer") and not (isinstance(made, Special) and made.kind == "initializer"):
            return None
    settings = {**kind.defaults, **settings}
    positional: list[Operand] = [given[name] for name in kind.positional]
    activation = settings.get("activation")
    if isinstance(activation, ast.expr) and is_literal(activation, None):
        del settings["activation"]
    elif activation and kind.target == "support.DenseLayer":
        positional.append(settings.pop("activation"))
    return Call(kind.target, tuple(positional), tuple(settings.items()))


def attribute_names(call: ApiCall, label: str | None) -> tuple[str, ...]:
    """For the layer: TensorFlow's name for it, or else the author's name for its output, if that says anything."""
    targets = getattr(call.file.parents[call.node], "targets", None)
    stem = "".join(dotted_parts(targets[0])[-1:] if targets else []).strip("_")
    stem = stem if len(stem) > 2 else LAYERS[call.row.name].default_name.lower()
    wishes = [label.lower()] if label and label.isidentifier() else []
    is_telling = re.search("conv|dense|fc|fully|layer", stem)
    return (*wishes, stem) if is_telling else (*wishes, f"{stem}_layer")


def _is_elementwise(function: ast.expr, call: ApiCall, widths: Widths) -> bool:
    trace = widths.facts.trace
    reads = (read for read in widths.facts.between(trace.reads, call.execution) if read.node is function)
    named: list[object] = [read.value for read in reads] or [trace.references.get(function, (None, None))[1]]
    return all(getattr(value, "name", "") in ELEMENTWISE for value in named)
