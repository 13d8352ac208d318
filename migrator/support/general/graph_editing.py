"""Smaller copies of a `GraphDef`."""

from __future__ import annotations

from collections.abc import Iterable

from tensorflow.core.framework import graph_pb2

from migrator.support.freezing import nodes_needed, source_node


def sub_graph(graph_def: graph_pb2.GraphDef, dest_nodes: Iterable[str]) -> graph_pb2.GraphDef:
    needed = nodes_needed(graph_def, dest_nodes)
    nodes = [node for node in graph_def.node if node.name in needed]
    return graph_pb2.GraphDef(node=nodes, versions=graph_def.versions, library=graph_def.library)


def without_identities(
    input_graph: graph_pb2.GraphDef, protected_nodes: Iterable[str] | None = None
) -> graph_pb2.GraphDef:
    """Without the `Identity` and `CheckNumerics` nodes that only hand a value on."""
    awaited = {source_node(one) for node in input_graph.node for one in node.input if one.startswith("^")}
    kept = awaited.union(protected_nodes or ())
    passing = (node for node in input_graph.node if node.op in ("Identity", "CheckNumerics") and len(node.input) == 1)
    sources = {node.name: node.input[0] for node in passing if node.name not in kept}
    nodes = [node for node in input_graph.node if node.name not in sources]
    result = graph_pb2.GraphDef(node=nodes, versions=input_graph.versions, library=input_graph.library)
    for node in result.node:
        for at in range(len(node.input)):
            while source_node(node.input[at]) in sources:
                node.input[at] = sources[source_node(node.input[at])]
    return result
