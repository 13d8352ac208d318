"""Initial values that a builder computed as tensors. A variable needs them as numbers, at once."""

from __future__ import annotations

import inspect

import tensorflow as tf


class InitialValues:
    """Computes a handle's value eagerly, operation by operation."""

    def __init__(self, graph: tf.Graph, inputs: dict[tf.Tensor, tf.Tensor]) -> None:
        self._graph, self._inputs = graph, {id(handle): value for handle, value in inputs.items()}
        self._draws: dict[tf.Operation, list[tf.Tensor]] = {}  # Variables that start from one draw start out equal.

    def value_of(self, handle: tf.Tensor) -> tf.Tensor:
        known = {id(inner): outer for outer, inner in self._graph.captures} | self._inputs
        pending = [handle]
        while pending:
            tensor = pending[-1]
            if id(tensor) not in known and tensor.op.type == "Placeholder":  # The initializer will be fed the real one.
                known[id(tensor)] = tf.zeros([size or 1 for size in tensor.shape or ()], tensor.dtype)
            elif id(tensor) not in known and (static := tf.get_static_value(tensor)) is not None:
                known[id(tensor)] = tf.constant(static, tensor.dtype)
            if id(tensor) in known:
                pending.pop()
            elif lacking := [one for one in tensor.op.inputs if id(one) not in known]:
                pending += lacking
            else:
                values = self._apply(tensor.op, [known[id(one)] for one in tensor.op.inputs])
                known.update(zip(map(id, tensor.op.outputs), values, strict=True))
        known[id(handle)].is_computed = True
        return known[id(handle)]

    def _apply(self, operation: tf.Operation, inputs: list[tf.Tensor]) -> list[tf.Tensor]:
        if operation in self._draws:
            return self._draws[operation]
        function, definition = getattr(tf.raw_ops, operation.type), operation.op_def
        names = list(inspect.signature(function).parameters)
        options = {one.name: operation.get_attr(one.name) for one in definition.attr if one.name in names}
        for name, parameter in zip(names, definition.input_arg, strict=False):
            count = operation.get_attr(parameter.number_attr) if parameter.number_attr else None
            count = len(operation.get_attr(parameter.type_list_attr)) if parameter.type_list_attr else count
            options[name], inputs = (inputs[0], inputs[1:]) if count is None else (inputs[:count], inputs[count:])
        values = tf.nest.flatten(function(**options))
        if definition.is_stateful and operation.type != "ReadVariableOp":
            self._draws[operation] = values
        return values
