"""Graphs that a program reads from files. They become a part of each step that needs them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence

import tensorflow as tf
from tensorflow.core.framework import graph_pb2, variable_pb2
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

from migrator.support.checkpoints import Checkpoints
from migrator.support.collections import add_to_collection
from migrator.support.general.builders import builder, find_by_name
from migrator.support.general.description import current_description
from migrator.support.general.graph_defs import VARIABLE_OPS, runnable, source_node, with_resources
from migrator.support.general.model import BuilderModule
from migrator.support.hints import Nest
from migrator.support.replay import first_call, once
from migrator.support.store import VariableStore, create_variable, current_store

GraphDef, MetaGraphDef = graph_pb2.GraphDef, meta_graph_pb2.MetaGraphDef
NAMED_GRAPH = os.path.join("assets.extra", "graph.meta")  # in a SavedModel: the graph with the program's own names


@builder
def import_graph(
    graph_def: graph_pb2.GraphDef,
    input_map: Mapping[str, tf.Tensor] | None = None,
    return_elements: Sequence[str] | None = None,
    name: str | None = None,
) -> Nest:
    """Add a graph without variables. `find_by_name` gives the handles of its tensors."""
    current_description().has_lookups = True
    mapped = {key: tf.convert_to_tensor(value) for key, value in (input_map or {}).items()}
    return tf.graph_util.import_graph_def(once(lambda: runnable(graph_def)), mapped, return_elements, name)


@builder
def import_with_variables(
    meta: meta_graph_pb2.MetaGraphDef, scope: str | None = None, input_map: Mapping[str, tf.Tensor] | None = None
) -> dict[str, tf.Variable]:
    """Add a graph, its variables and its collections. Gives the saved variables, by their names in the file."""
    prefix = f"{scope}/" if scope else ""
    listed = {
        key: [variable_pb2.VariableDef.FromString(one) for one in items.bytes_list.value]
        for key, items in meta.collection_def.items()
        if key.endswith(("variables", "global_step"))
    }
    variables, saved = dict[str, tf.Variable](), dict[str, tf.Variable]()
    for node in (node for node in meta.graph_def.node if node.op in VARIABLE_OPS):
        keys = [
            key for key, items in listed.items() if any(source_node(one.variable_name) == node.name for one in items)
        ]
        name = node.attr["shared_name"].s.decode() if node.op == "VarHandleOp" else node.name
        zeros = tf.zeros_initializer()
        shape, dtype = tf.TensorShape(node.attr["shape"].shape), tf.as_dtype(node.attr["dtype"].type)
        options = (prefix + name, lambda s=shape, d=dtype, z=zeros: z(s, d), "trainable_variables" in keys, keys)
        variables[node.name] = once(lambda options=options: create_variable(*options))  # type: ignore[misc]
        saved |= {name: variables[node.name]} if "variables" in keys else {}
    handles = {f"{name}:0": variable.handle for name, variable in variables.items()}
    import_graph(once(lambda: with_resources(meta.graph_def)), {**handles, **(input_map or {})}, name=scope or "")
    description = current_description()
    for one in (one for one in listed.get("variables", ()) if one.initial_value_name and first_call()):
        variable, start = variables[source_node(one.variable_name)], prefix + one.initial_value_name
        variable.draw = lambda start=start: description.graph.value_of(description.graph.get_tensor_by_name(start))
        variable.unused_draw = None
    present = once(lambda: {operation.name for operation in description.operations()})
    for key, items in meta.collection_def.items():
        for name in (prefix + name for name in items.node_list.value if source_node(prefix + name) in present):
            add_to_collection(key, find_by_name(name if ":" in name else f"{name}:0"))
    return saved


def graph_operations(store: VariableStore | None = None) -> list[tf.Operation]:
    with (store or current_store()).as_default():
        return current_description().operations()


def read_meta_graph(
    meta_graph_or_file: str | meta_graph_pb2.MetaGraphDef,
    clear_devices: bool = False,
    import_scope: str | None = None,
    input_map: Mapping[str, tf.Tensor] | None = None,
) -> Checkpoints | None:
    """Add the graph of a `.meta` file. Gives what restores its variables."""
    meta = meta_graph_or_file
    if not isinstance(meta, meta_graph_pb2.MetaGraphDef):
        meta = once(lambda: _parsed(os.fspath(meta_graph_or_file), meta_graph_pb2.MetaGraphDef))
        if not meta.graph_def.node:
            raise ValueError(
                f"{meta_graph_or_file} holds no graph; migrate the script that wrote it together with this one"
            )
    saved = import_with_variables(meta, import_scope, input_map)
    return Checkpoints(saved) if saved else None


def _parsed(path: str, kind: Nest) -> Nest:
    with tf.io.gfile.GFile(path, "rb") as file:
        return kind.FromString(file.read())


def load_saved_model(
    sess: None, tags: Iterable[str], export_dir: str, import_scope: str | None = None
) -> meta_graph_pb2.MetaGraphDef:
    """Add the graph of a SavedModel, with its variables' values. The result names the tensors of each signature."""
    folder, prefix = os.fspath(export_dir), f"{import_scope}/" if import_scope else ""
    values = os.path.join(folder, "variables", "variables")
    if os.path.exists(named := os.path.join(folder, NAMED_GRAPH)):
        meta = _parsed(named, meta_graph_pb2.MetaGraphDef)
        Checkpoints(import_with_variables(meta, import_scope), allow_empty=True).restore(values)
        return meta
    graphs = _parsed(os.path.join(folder, "saved_model.pb"), saved_model_pb2.SavedModel).meta_graphs
    meta = next((one for one in graphs if set(one.meta_info_def.tags) == set(tags)), None)
    if meta is None:
        raise RuntimeError(f"{folder} has no graph with the tags {sorted(tags)}")
    import_with_variables(meta, import_scope)
    if os.path.exists(f"{values}.index"):
        saver = meta.saver_def
        BuilderModule.latest.compute(prefix + saver.restore_op_name, {prefix + saver.filename_tensor_name: values})
    assets = {
        prefix + one.tensor_info.name: os.path.join(folder, "assets", one.filename) for one in meta.asset_file_def
    }
    for key in {"saved_model_main_op", "legacy_init_op"}.intersection(meta.collection_def):
        BuilderModule.latest.compute([prefix + name for name in meta.collection_def[key].node_list.value], assets)
    return meta
