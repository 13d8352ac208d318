"""Graphs that hold the values of their variables as constants."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence

import tensorflow as tf
from tensorflow.core.framework import graph_pb2

from migrator.support.hints import Nest


def source_node(tensor_name: str) -> str:
    return tensor_name.lstrip("^").partition(":")[0]


def nodes_needed(graph_def: graph_pb2.GraphDef, outputs: Iterable[str]) -> set[str]:
    nodes, pending = {node.name: node for node in graph_def.node}, list(outputs)
    needed = set(pending)
    for name in pending:
        pending += (sources := set(map(source_node, nodes[name].input)) - needed)
        needed |= sources
    return needed


def freeze_step(step: Callable, inputs: Mapping[str, Nest], output_names: Sequence[str]) -> graph_pb2.GraphDef:
    """What the step computes, with the variables' present values. `inputs` names and describes its arguments."""

    def describe() -> None:
        given = [
            one and tf.raw_ops.Placeholder(dtype=one.dtype, shape=one.shape, name=name) for name, one in inputs.items()
        ]
        with tf.name_scope("frozen_step"):  # It keeps the step's own operations from taking the outputs' names.
            outputs = getattr(step, "python_function", step)(*given)
        for name, output in zip(output_names, tf.nest.flatten(outputs), strict=True):
            tf.identity(output, name=name)

    trace = tf.function(describe, autograph=False).get_concrete_function()
    graph, variables = trace.graph.as_graph_def(), {id(one.handle): one for one in trace.variables}
    captured = {inner.op.name: variables.get(id(outer), outer) for outer, inner in trace.graph.captures}
    values = {name: tf.identity(one) for name, one in captured.items() if isinstance(one, tf.Variable)}
    for node in (node for node in graph.node if node.name in captured.keys() - values.keys()):
        node.ClearField("attr")
        make_constant(node, captured[node.name])
    return with_constants(graph, nodes_needed(graph, output_names), values)


def make_constant(node: Nest, value: tf.Tensor) -> None:
    node.op, node.attr["dtype"].type = "Const", value.dtype.as_datatype_enum
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value.numpy(), value.dtype))


def with_constants(graph: graph_pb2.GraphDef, needed: set[str], values: dict[str, tf.Tensor]) -> graph_pb2.GraphDef:
    """The needed nodes, with `values` in place of the variables of those names."""
    frozen = graph_pb2.GraphDef(versions=graph.versions, library=graph.library)
    resources: set[str] = set()  # that something other than a plain read takes, such as a loop
    for node in (node for node in graph.node if node.name in needed and node.name not in values):
        held = values.get(source_node(node.input[0])) if node.input else None
        if held is not None and node.op == "Identity":
            values[node.name] = held
        elif held is not None and node.op == "ReadVariableOp":
            frozen.node.add(op="Identity", name=node.name, input=[f"{node.input[0]}/value"])
            frozen.node[-1].attr["T"].CopyFrom(node.attr["dtype"])
        else:
            frozen.node.append(node)
            resources.update(values.keys() & map(source_node, node.input))
    for name in resources | {one.input[0].removesuffix("/value") for one in frozen.node if one.input} & values.keys():
        make_constant(frozen.node.add(name=f"{name}/value"), values[name])
    for name in resources:
        _add_filled_variable(frozen, name, values[name])
    return frozen


def _add_filled_variable(graph: graph_pb2.GraphDef, name: str, value: tf.Tensor) -> None:
    """A resource that gets its constant whenever it is used."""
    handle = graph.node.add(op="VarHandleOp", name=f"{name}/empty")
    handle.attr["shape"].shape.CopyFrom(value.shape.as_proto())
    handle.attr["shared_name"].s = uuid.uuid4().hex.encode()
    fill = graph.node.add(op="AssignVariableOp", name=f"{name}/fill", input=[handle.name, f"{name}/value"])
    handle.attr["dtype"].type = fill.attr["dtype"].type = value.dtype.as_datatype_enum
    filled = graph.node.add(op="Identity", name=name, input=[handle.name, f"^{fill.name}"])
    filled.attr["T"].type = tf.resource.as_datatype_enum
