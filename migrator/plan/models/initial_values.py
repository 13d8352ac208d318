"""`get_variable` as `tf.Variable`, where nothing shares variables by name."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from migrator.analyse.trace import ApiCall
from migrator.analyse.values import Api, Special
from migrator.dataflow.syntax import elements, has_spread, is_literal
from migrator.plan.data.changes import Call, Operand
from migrator.plan.data.values import Constant
from migrator.plan.models.widths import Widths

_GLOROT = "support.glorot_uniform"
# Initializers that a function of the shape can stand for, each with the parameters that the two share.
_FUNCTIONS = {
    "tf.glorot_uniform_initializer": (_GLOROT, ()),
    "tf.contrib.layers.xavier_initializer": (_GLOROT, ()),
    "tf.zeros_initializer": ("tf.zeros", ()),
    "tf.ones_initializer": ("tf.ones", ()),
    "tf.random_normal_initializer": ("tf.random.normal", ("mean", "stddev")),
    "tf.truncated_normal_initializer": ("tf.random.truncated_normal", ("mean", "stddev")),
    "tf.random_uniform_initializer": ("tf.random.uniform", ("minval", "maxval")),
}
GLOBAL_STEP = Call("tf.Variable", (0,), (("trainable", Constant(False)), ("dtype", Call("tf.int64", None))))


def plain_variable(call: ApiCall, given: Mapping[str, ast.expr], widths: Widths) -> Call | None:
    """The constructor call, short of the name."""
    given = {name: value for name, value in given.items() if not is_literal(value, None)}
    if "name" not in given or not given.keys() <= {"name", "shape", "dtype", "initializer", "trainable"}:
        return None
    initializer, shape = given.get("initializer"), given.get("shape")
    made = widths.value_of(initializer, call.execution)
    value: Operand | None
    if shape is None:
        value = None if isinstance(made, Special) or initializer in widths.facts.trace.references else initializer
    else:
        value = _drawn(shape, given.get("dtype"), initializer, call, widths)
    keywords = tuple((name, given[name]) for name in ("trainable",) if name in given)
    return Call("tf.Variable", (value,), keywords) if value else None


def _drawn(
    shape: ast.expr, dtype: ast.expr | None, initializer: ast.expr | None, call: ApiCall, widths: Widths
) -> Call | None:
    facts = widths.facts
    has_tensors = any(made.initial for made in facts.nodes_at[call.node])  # among its sizes or settings
    if has_tensors or not (dtype is None or widths.is_float32(dtype)):
        return None
    sizes: Operand = shape if elements(shape) is not None else Call("tf.TensorShape", (shape,))
    if initializer is None:
        return Call(_GLOROT, (sizes,))
    made = widths.value_of(initializer, call.execution)
    if not isinstance(made, Special) or made.kind != "initializer" or not made.row:
        return None
    if "dtype" in made.keywords or any(isinstance(held, Api) for held in made.held):
        return None
    target, parameters = _FUNCTIONS.get(made.row.name, ("", ()))
    if target and made.site is initializer and isinstance(initializer, ast.Call) and not has_spread(initializer):
        named = {str(one.arg): one.value for one in initializer.keywords}
        if len(initializer.args) <= len(parameters) and named.keys() <= set(parameters):
            return Call(target, (sizes, *initializer.args), tuple(named.items()))
    return Call(initializer, (sizes,))
