"""Sizes that TensorFlow 1 took more loosely: unknown ones in tests and sums, floats, and too few values for a shape."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator

from migrator.analyse.dimensions import axes_of, is_dimension
from migrator.analyse.sources import argument, dotted_parts, walk
from migrator.analyse.trace import ApiCall, Use
from migrator.analyse.values import Node, Seq, Special, Value, nodes_in, options, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.forms import Forms
from migrator.dataflow.syntax import elements, is_literal
from migrator.plan.data.changes import Change, Convert, Rename

_FLOAT_FUNCTIONS = ("ones", "zeros", "linspace", "ceil", "floor", "round", "rint", "sqrt", "log2")  # of NumPy
_OF_OPEN_LENGTH = ("get_next", "boolean_mask", "unique", "dynamic_partition", "non_max_suppression")
_MOVE_AXES = ("tf.transpose", "tf.expand_dims", "tf.stack")
_USUAL_RANK = 4
_SHAPE_AT = {"tf.zeros": 0, "tf.ones": 0, "tf.placeholder": 1, "tf.get_variable": 1}


def unknown_operands(facts: Facts) -> dict[ast.AST, Use]:
    """One operand of each operation that may meet an unknown size."""
    found: dict[ast.AST, Use] = {}
    for use in (use for use in facts.trace.inspections if use.how.endswith(" operand")):
        is_with_none = isinstance(use.node, ast.Compare) and isinstance(use.node.ops[0], ast.Eq | ast.NotEq)
        is_with_none = is_with_none and any(is_literal(one, None) for one in ast.iter_child_nodes(use.node))
        if _is_shape(use.value) and _only_checks(use):
            continue
        if use.node not in found and _operand(use) and (is_with_none or _may_be_unknown(use.value)):
            found[use.node] = use
    return found


def size_tests(facts: Facts) -> Iterator[Use]:
    """Those whose answer may change with `tf.function` off, when every size is known, and that can be recorded."""
    compared = (use for use in unknown_operands(facts).values() if isinstance(use.node, ast.Compare))
    return (use for use in (*compared, *_plain_tests(facts)) if not makes_tensor(use, facts))


def makes_tensor(use: Use, facts: Facts) -> bool:
    parts = list(walk(use.node))
    frames = (frame for part in parts for frame in facts.callees.get(part, ()))
    return any(map(facts.nodes_at.get, parts)) or any(facts.between(facts.trace.nodes, frame) for frame in frames)


def _plain_tests(facts: Facts) -> Iterator[Use]:
    asking = {call.frame.node for call in facts.trace.api_calls if call.row.name == "tf.shape"}
    for use in facts.trace.inspections:
        # A function that asks for the size where it is unknown computes the same either way.
        is_harmless = use.frame.function is not None and use.frame.node in asking
        if use.how == "size test" and not is_harmless and not _only_checks(use) and _may_be_unknown(use.value):
            yield use


def _is_tested_dimension(use: Use) -> bool:
    """A `Dimension` was true, known or not."""
    parent = use.file.parents.get(use.node)
    return use.how == "test" and is_dimension(use.value) and isinstance(parent, ast.If | ast.IfExp | ast.UnaryOp)


def _is_shape(value: Value) -> bool:
    return isinstance(value, Special) and value.kind == "shape"


def _only_checks(use: Use) -> bool:
    statement = use.execution.node
    return isinstance(statement, ast.Assert) or (
        isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Raise)
    )


def _operand(use: Use) -> ast.expr | None:
    match use.node, use.how:
        case (ast.BinOp(left=side) | ast.Compare(left=side), "left operand"):
            return side
        case (ast.BinOp(right=side) | ast.Compare(comparators=[side]) | ast.AugAssign(value=side), "right operand"):
            return side
    return None


def _may_be_unknown(value: Value) -> bool:
    if isinstance(value, Special) and value.kind == "rank":
        inputs = [node for node in upstream(nodes_in(value.source)) if node.kind == "input"]
        return bool(inputs) and all(map(_has_no_shape, inputs))
    if isinstance(value, Special) and _is_shape(value):
        return _has_open_axis(value)
    sizes = (
        part for one in options(value) if isinstance(one, Special) and is_dimension(one) for part in one.held or [one]
    )
    return any(isinstance(size, Special) and _has_open_axis(size) for size in sizes)


def _has_open_axis(size: Special) -> bool:
    """Ops mostly keep their axes in place, so an axis is taken to be open where that of an input is."""
    (first, last), tensor = axes_of(size), size.source
    reached = upstream([tensor]) if isinstance(tensor, Node) else set()
    sources = [node for node in reached if node.kind == "input" or node.op.endswith(_OF_OPEN_LENGTH)]
    if getattr(tensor, "op", "") in _MOVE_AXES:
        first, last = 0, -1
    for source in sources:
        is_open = _open_axes(source, is_alone=len(sources) == 1)
        if source is not tensor and (len(is_open) == 1 or "int" in Forms().dtype(source)):
            is_open.append(False)  # Ids and labels gain an axis of features.
        if any(is_open[first : last + 1 or None]):
            return True
    return False


def _has_no_shape(source: Node) -> bool:
    shape = argument(source.site, 1, "shape") if isinstance(source.site, ast.Call) else None
    return shape is None or is_literal(shape, None)


def _open_axes(source: Node, is_alone: bool) -> list[bool]:
    if source.kind != "input" or not isinstance(source.site, ast.Call):
        return [True]
    shape = argument(source.site, 1, "shape")
    if shape is None or _has_no_shape(source):  # Beside other inputs, this is mostly a rate.
        return [is_alone] * _USUAL_RANK
    sizes = [size for part in walk(shape) for size in elements(part) or ()]
    return [is_literal(size, None) for size in sorted(sizes, key=lambda size: (size.lineno, size.col_offset))]


def change_sizes(facts: Facts) -> Iterator[Change]:
    for use in unknown_operands(facts).values():
        if side := _operand(use):
            yield Convert(side, "support.comparable_shape" if _is_shape(use.value) else "support.Size")
    for use in filter(_is_tested_dimension, facts.trace.inspections):
        yield from [Convert(use.node, "support.Size")] if _may_be_unknown(use.value) else []
    for call in facts.trace.api_calls:
        if call.row.name in _SHAPE_AT and isinstance(call.node, ast.Call):
            sizes = elements(argument(call.node, _SHAPE_AT[call.row.name], "shape")) or []
            yield from (Convert(size, "builtins.int") for size in sizes if _is_float(size, facts, set()))


def _is_float(node: ast.AST, facts: Facts, seen: set[ast.AST]) -> bool:
    """Whether it is a quotient or a float of NumPy's, or is computed from one."""
    match node:
        case ast.BinOp(left, op, right):
            return isinstance(op, ast.Div) or _is_float(left, facts, seen) or _is_float(right, facts, seen)
        case ast.Subscript(whole):
            return _is_float(whole, facts, seen)
        case ast.Call(function, _, []):
            return dotted_parts(function)[:1] in (["np"], ["numpy"]) and dotted_parts(function)[-1] in _FLOAT_FUNCTIONS
        case ast.Name() | ast.Attribute() if node not in seen:
            seen.add(node)
            reads = facts.reads_at.get(node, [])
            made = {one.execution.node: one for read in reads for one in read.definitions}
            values = [one.value for one in made if isinstance(one, ast.Assign) and made[one].node in one.targets]
            is_number = not any(isinstance(one, Node) for read in reads for one in options(read.value))
            return is_number and len(values) == len(made) > 0 and all(_is_float(one, facts, seen) for one in values)
    return False


def filled_constants(facts: Facts) -> Iterator[Rename]:
    """`tf.constant` repeated the last of its values to fill a shape."""
    for call in facts.trace.api_calls:
        if (
            call.row.name == "tf.constant"
            and isinstance(call.node, ast.Call)
            and _may_fall_short(call, call.node, facts)
        ):
            yield Rename(call.node.func, "support.filled_constant")


def _may_fall_short(call: ApiCall, node: ast.Call, facts: Facts) -> bool:
    value, shape = argument(node, 0, "value"), argument(node, 2, "shape")
    if value is None or shape is None or is_literal(shape, None) or node.func not in facts.trace.references:
        return False
    if isinstance(value, ast.Call) and value.args and dotted_parts(value.func)[-1:] == ["array"]:
        value = value.args[0]
    if elements(value) is None:
        is_counted = isinstance(value, ast.Call) and dotted_parts(value.func)[-1:] in (["arange"], ["range"])
        return is_counted or any(isinstance(read.value, Seq) for read in facts.reads_at.get(value, ()))
    count = sum(elements(item) is None for part in walk(value) for item in elements(part) or ())
    sizes = [getattr(size, "value", None) for size in elements(shape) or [shape]]
    return count != 1 and (not all(type(size) is int for size in sizes) or count != math.prod(filter(None, sizes)))
