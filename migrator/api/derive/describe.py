"""Print the public names of the TensorFlow that this interpreter has, as JSON.

`compare.py` runs this under both versions, so it keeps to the syntax of Python 3.7.
"""

from __future__ import annotations

import enum
import importlib
import inspect
import json
import sys
import types
from typing import Any

import tensorflow as tf

# Other projects' API, and the copies of the whole API under `compat`.
NOT_ENTERED = {"tf.keras", "tf.estimator", "tf.contrib", "tf.compat.v1", "tf.compat.v2", "tf.experimental.numpy"}
# The modules under `tensorflow.python` that programs commonly import from.
PRIVATE_MODULES = """
    client.session eager.context framework.constant_op framework.dtypes framework.errors framework.errors_impl
    framework.graph_util framework.importer framework.ops framework.random_seed framework.sparse_tensor
    framework.tensor_shape framework.tensor_util layers.base layers.convolutional layers.core layers.normalization
    layers.pooling lib.io.file_io lib.io.tf_record ops.array_ops ops.candidate_sampling_ops ops.check_ops ops.clip_ops
    ops.control_flow_ops ops.ctc_ops ops.data_flow_ops ops.embedding_ops ops.functional_ops ops.gen_array_ops
    ops.gen_math_ops ops.gen_nn_ops ops.gradients ops.gradients_impl ops.image_ops ops.init_ops ops.io_ops
    ops.linalg_ops ops.logging_ops ops.losses.losses ops.map_fn ops.math_ops ops.metrics ops.nn ops.nn_impl ops.nn_ops
    ops.parsing_ops ops.random_ops ops.rnn ops.rnn_cell ops.rnn_cell_impl ops.script_ops ops.sparse_ops
    ops.special_math_ops ops.state_ops ops.string_ops ops.template ops.tensor_array_ops ops.variable_scope
    ops.variables summary.summary training.adadelta training.adagrad training.adam training.checkpoint_management
    training.checkpoint_utils training.gradient_descent training.input training.learning_rate_decay training.momentum
    training.moving_averages training.optimizer training.queue_runner training.rmsprop training.saver
    training.training training.training_util util.compat util.nest
"""
PUBLIC_DUNDERS = {"__version__", "__git_version__", "__compiler_version__"}


def show(value: Any) -> str:
    """Spell a default so that equal values look alike in both versions."""
    if isinstance(value, tf.DType):
        return "tf." + value.name
    if isinstance(value, enum.Enum):
        return type(value).__name__.replace("V2", "") + "." + value.name
    if callable(value):
        return "<" + getattr(value, "__name__", type(value).__name__) + ">"
    text = repr(value)
    return "<object>" if " at 0x" in text else text


def parameters(function: Any) -> list[list[str | None]] | None:
    """Give [name, default] pairs, with `*` and `**` before variadic names and `=` before keyword-only ones."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return None
    marks = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": "="}
    return [
        [marks.get(each.kind.name, "") + each.name, None if each.default is each.empty else show(each.default)]
        for each in signature.parameters.values()
        if each.name != "self"
    ]


def describe(value: Any) -> dict[str, Any]:
    if isinstance(value, types.ModuleType):
        return {"kind": "module"}
    if not callable(value) or type(value).__name__ == "_FlagValuesWrapper":
        return {"kind": "value"}
    is_class = inspect.isclass(value)
    return {
        "kind": "class" if is_class else "function",
        "identity": id(value),
        "params": parameters(value.__init__ if is_class and inspect.isfunction(value.__init__) else value),
    }


def walk(prefix: str, module: Any, found: dict[str, Any]) -> None:
    for attribute in dir(module):
        if attribute.startswith("_") and not (prefix == "tf" and attribute in PUBLIC_DUNDERS):
            continue
        name = prefix + "." + attribute
        if name in NOT_ENTERED:
            continue
        try:
            value = getattr(module, attribute)
        except (AttributeError, ImportError):
            continue
        found[name] = describe(value)
        if isinstance(value, types.ModuleType) and is_api_module(value) and name.count(".") < 5:
            walk(name, value, found)


def is_api_module(module: Any) -> bool:
    """Tell the generated modules of the public API from implementation modules that leak into it."""
    path = getattr(module, "__file__", "") or ""
    return "/_api/" in path or path.endswith("/platform/flags.py")


def raw_ops() -> dict[str, str]:
    """Classify each op by its definition."""
    from tensorflow.python.framework import op_def_registry

    kinds = {}
    for name, op in op_def_registry.get_registered_ops().items():
        arguments = [*op.input_arg, *op.output_arg]
        holds_state = any(each.is_ref or each.type in (tf.resource, tf.variant) for each in arguments)
        if holds_state or op.is_stateful or not op.input_arg or any("func" in each.type for each in op.attr):
            kinds[name] = "stateful"
        elif len(op.output_arg) == 1 and not (op.output_arg[0].number_attr or op.output_arg[0].type_list_attr):
            kinds[name] = "tensor"
        else:
            kinds[name] = "nest" if op.output_arg else "stateful"
    return kinds


def private_members() -> dict[str, dict[str, int]]:
    modules = {name: importlib.import_module("tensorflow.python." + name) for name in PRIVATE_MODULES.split()}
    return {
        name: {key: id(value) for key, value in vars(module).items() if callable(value) and not key.startswith("_")}
        for name, module in modules.items()
    }


def main() -> None:
    report: dict[str, Any] = {"version": tf.__version__, "names": {}, "other_names": {}}
    walk("tf", tf, report["names"])
    # Each version carries the other's API too. One object under an old and a new name is a plain rename.
    if tf.__version__.startswith("1."):
        walk("tf", tf.compat.v2, report["other_names"])
        report.update(raw_ops=raw_ops(), private=private_members())
    else:
        walk("tf", tf.compat.v1, report["other_names"])
    json.dump(report, sys.stdout)


if __name__ == "__main__":
    main()
