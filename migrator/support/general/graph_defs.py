"""Makes a `GraphDef` that TensorFlow 1 wrote fit into a `tf.function`."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable

import tensorflow as tf
from tensorflow.core.framework import graph_pb2, node_def_pb2

from migrator.support.freezing import source_node

VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")
_ON_RESOURCES = {
    "Assign": "AssignVariableOp",
    "AssignAdd": "AssignAddVariableOp",
    "AssignSub": "AssignSubVariableOp",
    "IsVariableInitialized": "VarIsInitializedOp",
}


def _in_order(graph_def: graph_pb2.GraphDef) -> list[node_def_pb2.NodeDef]:
    """Each node after its inputs, but for those that close a loop."""
    nodes = {node.name: node for node in graph_def.node}
    inputs = {name: [source_node(one) for one in node.input] for name, node in nodes.items()}
    forward = {
        name: [one for one in own if not nodes[one].op.endswith("NextIteration")] for name, own in inputs.items()
    }
    return [nodes[name] for name in graphlib.TopologicalSorter(forward).static_order()]


def runnable(graph_def: graph_pb2.GraphDef) -> graph_pb2.GraphDef:
    """A copy without devices, and without the operations that this TensorFlow lacks or that need one of those."""
    copy = graph_pb2.GraphDef(versions=graph_def.versions, library=graph_def.library)
    known, lost = {function.signature.name for function in graph_def.library.function}, set[str]()
    for node in _in_order(graph_def):
        if not (hasattr(tf.raw_ops, node.op) or node.op in known) or not lost.isdisjoint(map(source_node, node.input)):
            lost.add(node.name)
            continue
        copy.node.append(node)
        kept = copy.node[-1]
        kept.device = ""
        for hint in {"_class", "_output_shapes"}.intersection(kept.attr):
            del kept.attr[hint]
        if kept.op == "NoOp":  # A handle is a tensor.
            kept.op, kept.attr["dtype"].type = "Const", tf.bool.as_datatype_enum
            kept.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(True))
    return copy


class _WithResources:
    """Makes each variable an input. What read or changed a reference now does so through that resource."""

    def __init__(self, graph_def: graph_pb2.GraphDef, graph: tf.Graph) -> None:
        self.result, self._graph = graph_pb2.GraphDef(versions=graph_def.versions, library=graph_def.library), graph
        # For each tensor that stands for a variable: the variable's node, and the branches that it has entered.
        self._variables: dict[str, tuple[node_def_pb2.NodeDef, list[str]]] = {}
        for node in _in_order(graph_def):
            if node.op in VARIABLE_OPS:
                self._add("Placeholder", node.name, (), dtype=tf.resource.as_datatype_enum)
                self._variables[node.name] = self._variables[f"{node.name}:0"] = node, []
            elif node.op in ("Switch", "RefSwitch") and node.input[0] in self._variables:
                self._enter_branches(node)
            else:
                self._convert(node)

    def _add(self, op: str, name: str, inputs: Iterable[str], **types: int) -> str:
        node = self.result.node.add(op=op, name=name, input=inputs)
        for key, dtype in types.items():
            node.attr[key].type = dtype
        return name

    def _enter_branches(self, switch: node_def_pb2.NodeDef) -> None:
        """A `tf.function` cannot pass a resource through a `Switch`, so its users wait for their branch instead."""
        (variable, outer), (_, test, *after), truth = self._variables[switch.input[0]], switch.input, tf.bool
        self._add("Switch", switch.name, [test, test, *after], T=truth.as_datatype_enum)
        for side, names in enumerate([(switch.name, f"{switch.name}:0"), (f"{switch.name}:1",)]):
            taken = self._add("Identity", f"{switch.name}/taken_{side}", names[-1:], T=truth.as_datatype_enum)
            self._variables |= dict.fromkeys(names, (variable, [*outer, f"^{taken}"]))

    def _read(self, name: str, tensor: str, after: list[str]) -> str:
        variable, branches = self._variables[tensor]
        dtype = variable.attr["dtype"].type
        value = self._add("ReadVariableOp", f"{name}/value", [variable.name, *([] if branches else after)], dtype=dtype)
        return self._add("Identity", name, [value, *after, *branches], T=dtype)

    def _convert(self, old: node_def_pb2.NodeDef) -> None:
        after = [one for one in old.input if one.startswith("^")]
        if old.op == "ReadVariableOp" and old.input[0] in self._variables:
            self._read(old.name, old.input[0], after)
            return
        node, references = node_def_pb2.NodeDef(), [one.is_ref for one in self._parameters(old.op, "input_arg")]
        node.CopyFrom(old)
        for at, tensor in [(at, one) for at, one in enumerate(old.input) if one in self._variables]:
            variable, branches = self._variables[tensor]
            if variable.op == "VarHandleOp" or any(references[at : at + 1]):
                node.input[at] = variable.name
                node.input.extend(branches)
            else:
                node.input[at] = self._read(f"{old.name}/read_{at}", tensor, after)
        if any(references[:1]) and old.input[0] in self._variables:
            node.op = _ON_RESOURCES.get(old.op, f"Resource{old.op}")
            dtype = node.attr["dtype"].type = self._variables[old.input[0]][0].attr["dtype"].type
            for key in set(node.attr) - {one.name for one in self._parameters(node.op, "attr")}:
                del node.attr[key]
            if old.op != "IsVariableInitialized":  # It gave the new value.
                node.name = f"{old.name}/write"
                self._add("ReadVariableOp", old.name, [node.input[0], f"^{node.name}"], dtype=dtype)
        self.result.node.append(node)

    def _parameters(self, op: str, kind: str) -> Iterable:
        return getattr(self._graph.op_def_for_type(op), kind) if hasattr(tf.raw_ops, op) else ()


def with_resources(graph_def: graph_pb2.GraphDef) -> graph_pb2.GraphDef:
    return _WithResources(graph_def, tf.function(lambda: None).get_concrete_function().graph).result
