"""Files that hold what the builders describe: `.meta` files, frozen graphs and SavedModels."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import graph_pb2, variable_pb2
from tensorflow.core.protobuf import meta_graph_pb2

from migrator.support.checkpoints import CHECKPOINT_FORMAT, CheckpointReader, Checkpoints
from migrator.support.collections import global_variables
from migrator.support.freezing import make_constant, nodes_needed, with_constants
from migrator.support.general.builders import find_by_name
from migrator.support.general.description import Description, current_description
from migrator.support.general.graph_reading import NAMED_GRAPH
from migrator.support.general.model import BuilderModule
from migrator.support.hints import IntLike, Nest
from migrator.support.ownership import adopt
from migrator.support.store import VariableStore, current_store

Signature: TypeAlias = meta_graph_pb2.SignatureDef


def _variable_node(variable: tf.Variable) -> str:
    return f"{variable.full_name}/handle"


def graph_definition(store: VariableStore | None = None, add_shapes: bool = False) -> graph_pb2.GraphDef:
    """All that the builders have described so far."""
    with (store or current_store()).as_default():
        description = current_description()
    graph, handles = description.graph.as_graph_def(add_shapes=add_shapes), {}
    result = graph_pb2.GraphDef(versions=graph.versions, library=graph.library)
    for variable in description.store.created:
        node = result.node.add(op="VarHandleOp", name=_variable_node(variable))
        node.attr["dtype"].type, node.attr["shared_name"].s = (
            variable.dtype.as_datatype_enum,
            variable.full_name.encode(),
        )
        node.attr["shape"].shape.CopyFrom(variable.shape.as_proto())
        handles[id(variable.handle)] = node.name
    captured = {inner.op.name: outer for outer, inner in description.graph.captures}
    for node in graph.node:
        outer = captured.get(node.name) if node.op == "Placeholder" else None
        if id(outer) in handles:
            result.node.add(op="Identity", name=node.name, input=[handles[id(outer)]]).attr["T"].CopyFrom(
                node.attr["dtype"]
            )
        elif outer is not None and outer.dtype.is_numpy_compatible:
            make_constant(result.node.add(name=node.name), outer)
        else:
            result.node.append(node)
    return result


def meta_graph(filename: str | None = None) -> meta_graph_pb2.MetaGraphDef:
    """The graph with its collections, as `read_meta_graph` reads it. With a file name, it is written too."""
    description, meta = current_description(), meta_graph_pb2.MetaGraphDef(graph_def=graph_definition())
    for key, items in description.store.collections.items():
        for one in (
            one for one in items if isinstance(one, tf.Variable) and key.endswith(("variables", "global_step"))
        ):
            listed = variable_pb2.VariableDef(variable_name=f"{_variable_node(one)}:0", is_resource=True)
            meta.collection_def[key].bytes_list.value.append(listed.SerializeToString())
    for key, items in description.collections.items():
        tensors = (item.compute() for _, item in items)
        meta.collection_def[key].node_list.value.extend(one.name for one in tensors if isinstance(one, tf.Tensor))
    if filename:
        tf.io.write_file(os.fspath(filename), meta.SerializeToString())
    return meta


class GraphCheckpoints(Checkpoints):
    """Also writes the graph beside each checkpoint, for scripts that load it and do not build it."""

    def save(
        self, save_path: str | os.PathLike, global_step: IntLike | None = None, *args: Nest, **options: Nest
    ) -> str:
        path = super().save(save_path, global_step, *args, **options)
        if os.path.exists(f"{path}.meta"):
            self.export_meta_graph(f"{path}.meta")
        return path

    def export_meta_graph(self, filename: str | None = None) -> meta_graph_pb2.MetaGraphDef:
        with next((one.store for one in self.named.values()), current_store()).as_default():
            meta = meta_graph()
        saved, listed = {f"{_variable_node(one)}:0" for one in self.named.values()}, meta.collection_def["variables"]
        kept = [
            one for one in listed.bytes_list.value if variable_pb2.VariableDef.FromString(one).variable_name in saved
        ]
        listed.bytes_list.value[:] = kept
        if filename:
            tf.io.write_file(os.fspath(filename), meta.SerializeToString())
        return meta


def freeze_graph(sess: None, input_graph_def: graph_pb2.GraphDef | None, output_node_names: Iterable[str]) -> Nest:
    """What these outputs need, with the variables' present values in place of the variables."""
    pending = list(output_node_names)
    owners = (one for one in Description.all if set(pending) <= {operation.name for operation in one.operations()})
    store = [current_store(), *(one.store for one in owners)][-1]
    graph = graph_definition(store) if input_graph_def is None else input_graph_def
    needed = nodes_needed(graph, pending)
    values = {_variable_node(one): tf.identity(one) for one in store.created if _variable_node(one) in needed}
    return with_constants(graph, needed, values)


def freeze_files(
    input_graph: str, input_binary: bool, input_checkpoint: str, output_node_names: str, output_graph: str | None
) -> graph_pb2.GraphDef:
    """Freeze the graph in one file with the values in a checkpoint, and write it to another."""
    content, graph = tf.io.read_file(os.fspath(input_graph)).numpy(), graph_pb2.GraphDef()
    graph.ParseFromString(content) if input_binary else text_format.Parse(content, graph)
    needed, values = nodes_needed(graph, output_node_names.replace(" ", "").split(",")), {}
    reader = CheckpointReader(input_checkpoint)
    for node in (node for node in graph.node if node.name in needed):
        node.device = ""
        if node.op == "VarHandleOp":
            values[node.name] = tf.constant(reader.get_tensor(node.name.removesuffix("/handle")))
        elif node.op in ("Variable", "VariableV2"):  # of TensorFlow 1
            node.ClearField("attr")
            make_constant(node, tf.constant(reader.get_tensor(node.name)))
    frozen = with_constants(graph, needed, values)
    if output_graph:
        tf.io.write_file(os.fspath(output_graph), frozen.SerializeToString())
    return frozen


def tensor_info(tensor: tf.Tensor) -> meta_graph_pb2.TensorInfo:
    dtype, shape = tensor.dtype.as_datatype_enum, tensor.shape.as_proto()
    return meta_graph_pb2.TensorInfo(name=tensor.name, dtype=dtype, tensor_shape=shape)


def signature_of(inputs: Mapping | None = None, outputs: Mapping | None = None, method_name: str | None = None) -> Nest:
    """Each value is a handle, or what `tensor_info` made of one."""
    inputs, outputs = (
        {key: tensor_info(one) if tf.is_tensor(one) else one for key, one in (given or {}).items()}
        for given in (inputs, outputs)
    )
    return Signature(inputs=inputs, outputs=outputs, method_name=method_name or tf.saved_model.PREDICT_METHOD_NAME)


def classifying_signature(examples: tf.Tensor, classes: tf.Tensor | None, scores: tf.Tensor | None) -> Nest:
    outputs = {tf.saved_model.CLASSIFY_OUTPUT_CLASSES: classes, tf.saved_model.CLASSIFY_OUTPUT_SCORES: scores}
    given = {key: one for key, one in outputs.items() if one is not None}
    return signature_of({tf.saved_model.CLASSIFY_INPUTS: examples}, given, tf.saved_model.CLASSIFY_METHOD_NAME)


def regressing_signature(examples: tf.Tensor, predictions: tf.Tensor) -> Nest:
    outputs = {tf.saved_model.REGRESS_OUTPUTS: predictions}
    return signature_of({tf.saved_model.REGRESS_INPUTS: examples}, outputs, tf.saved_model.REGRESS_METHOD_NAME)


class ModelExport:
    """Writes a SavedModel with one function for each signature."""

    def __init__(self, export_dir: str) -> None:
        self._folder = os.fspath(export_dir)
        if os.path.isdir(self._folder) and os.listdir(self._folder):
            raise AssertionError(f"Export directory already exists, and isn't empty: {self._folder}")

    def add_meta_graph_and_variables(
        self, sess: None, tags: Iterable[str], signature_def_map: Mapping[str, Signature] | None = None
    ) -> None:
        """TensorFlow 2 tags each SavedModel for serving."""
        signatures, root = dict(signature_def_map or {}), tf.Module()
        root.format_version = tf.Variable(CHECKPOINT_FORMAT, trainable=False, name="tf_support")
        root.named = {one.full_name: one for one in global_variables()}
        functions = {key: _served(signature).get_concrete_function() for key, signature in signatures.items()}
        for function in functions.values():
            adopt(root, function)
        tf.saved_model.save(root, self._folder, functions)
        meta = meta_graph()
        for key, signature in signatures.items():
            meta.signature_def[key].CopyFrom(signature)
        tf.io.write_file(os.path.join(self._folder, NAMED_GRAPH), meta.SerializeToString())

    def save(self, as_text: bool = False) -> bytes:
        return os.path.join(self._folder, "saved_model.pb").encode()


def _served(signature: Signature) -> tf.types.experimental.PolymorphicFunction:
    inputs, outputs = (
        {key: find_by_name(one.name) for key, one in side.items()} for side in (signature.inputs, signature.outputs)
    )

    def serve(*values: tf.Tensor) -> dict[str, tf.Tensor]:
        return BuilderModule.latest(outputs, dict(zip(inputs.values(), values, strict=True)))

    specs = [tf.TensorSpec(handle.shape, handle.dtype, name=key) for key, handle in inputs.items()]
    return tf.function(serve, input_signature=specs, autograph=False)


def export_model(session: None, export_dir: str, inputs: Mapping, outputs: Mapping) -> None:
    """A SavedModel with the default signature alone."""
    signatures = {tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signature_of(inputs, outputs)}
    ModelExport(export_dir).add_meta_graph_and_variables(None, [tf.saved_model.SERVING], signatures)
