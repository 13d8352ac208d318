"""Tells the code that makes tensors from the code that runs the graph."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator, Set
from dataclasses import dataclass

from migrator.analyse.sources import SCOPE_NODES, File, per_node, walk
from migrator.analyse.trace import ApiCall, Execution, Frame, Trace
from migrator.analyse.values import Node, nodes_in
from migrator.dataflow.facts import Facts

_LOOKUPS = ("slot", "average", "by name")  # These give what exists already.
_METHODS_OF_NESTS = frozenset(["read", "write", "stack", "unstack", "concat", "gather", "scatter", "split", "size"])
_HOLD_TENSORS = ("dataset", "iterator", "tensor_array", "controls")
_ON_THE_HOST = (
    "scope",
    "name_scope",
    "arg_scope",
    "saver",
    "writer",
    "action",
    "session",
    "config",
    "optimizer",
    "supervisor",
)


@dataclass(frozen=True, eq=False)
class GraphCode:
    sites: dict[ast.AST, File]  # expressions that make a tensor, or something that holds one
    direct: Set[ast.AST]  # the statements and lambdas that have such a site, and those around them in their function
    indirect: Set[ast.AST]  # statements that call code which has one
    running: Set[ast.AST]  # statements and functions that run the graph or change the default one, or call such code


def find_graph_code(facts: Facts, removed: Container[ast.AST], has_many_stores: bool) -> GraphCode:
    sites, seen, indirect = dict[ast.AST, File](), set[Execution](), set[ast.AST]()
    for site, execution in _making(facts.trace):
        file = next((one.file for one in execution.chain() if site in one.file.parents), None)
        if file and site not in removed and not any(outer in removed for outer in file.ancestors(site)):
            sites[site] = file
            indirect.update(one.node for one in _new_in_chain(execution, seen))
    direct = {outer for site, file in sites.items() for outer in (site, *within_scope(site, file))}
    return GraphCode(sites, direct, indirect, _running(facts, removed, has_many_stores, direct))


@per_node
def within_scope(node: ast.AST, file: File) -> list[ast.AST]:
    """What lies around the node, up to the function, lambda or class in whose body it is evaluated."""
    inner, found = node, []
    for outer in file.ancestors(node):
        body = getattr(outer, "body", None)
        if isinstance(outer, SCOPE_NODES) and (inner is body or (isinstance(body, list) and inner in body)):
            break
        found.append(inner := outer)
    return found


def scope_around(node: ast.AST, file: File) -> ast.AST:
    outermost = [node, *within_scope(node, file)][-1]
    return file.parents.get(outermost, outermost)


def _new_in_chain(execution: Execution | None, seen: set[Execution]) -> Iterator[Execution]:
    while execution and execution not in seen:
        seen.add(execution)
        yield execution
        execution = execution.parent


def _making(trace: Trace) -> Iterator[tuple[ast.AST, Execution]]:
    yield from ((node.site, node.execution) for node in trace.nodes if _is_made(node))
    yield from ((call.node, call.execution) for call in trace.api_calls if _reads_tensors(call))
    for one in (one for one in trace.specials if one.row and one.kind not in _ON_THE_HOST):
        holds_tensor = one.kind in _HOLD_TENSORS or any(node.kind != "variable" for node in nodes_in(*one.held))
        if one.site and one.execution and holds_tensor:
            yield one.site, one.execution


def _is_made(node: Node) -> bool:
    """Unpacking a nest of tensors, or naming a member of it, makes none."""
    is_method = getattr(getattr(node.site, "func", None), "attr", "") in _METHODS_OF_NESTS
    is_taken_apart = node.op == "part" and not isinstance(node.site, ast.Subscript) and not is_method
    if node.op == "iterator.initializer" and isinstance(node.site, ast.Attribute):
        return False  # `start_of` is a builder itself, and gives the same handle each time.
    return node.op not in _LOOKUPS and not is_taken_apart and not isinstance(getattr(node.site, "ctx", None), ast.Store)


def _reads_tensors(call: ApiCall) -> bool:
    """Only builders see the tensors in a collection."""
    is_query = call.row.name.startswith("tf.get_collection") and isinstance(call.node, ast.Call)
    return is_query and "variables" not in ast.unparse(call.node).lower()


def _running(facts: Facts, removed: Container[ast.AST], has_many_stores: bool, direct: Set[ast.AST]) -> set[ast.AST]:
    trace, switching = facts.trace, ("default", "session") if has_many_stores else ()
    pending = [run.execution for run in trace.runs if run.execution.node not in removed]
    pending += [use.execution for use in trace.inspections if use.how == "load"]
    pending += [call.execution for call in trace.api_calls if _acts_on_the_graph(call)]
    specials = (one for one in trace.specials if one.kind in ("save", "restore", *switching))
    pending += [one.execution for one in specials if one.execution and _is_lasting(one.execution, one.kind)]
    running: set[ast.AST] = {frame.node for frame in trace.frames if _cannot_be_marked(frame, direct)}
    seen: set[Execution] = set()
    while pending:
        for execution in _new_in_chain(pending.pop(), seen):
            running.add(execution.node)
            if (function := execution.frame.node) not in running:  # Its other calls must stay on the host too.
                running.add(function)
                pending += [frame.caller for frame in facts.calls_of[function] if frame.caller]
    # A lambda has no statement of its own.
    sites = {run.node for run in trace.runs} | {frame.call for frame in trace.frames if frame.node in running}
    lambdas = {frame.node for frame in trace.frames if isinstance(frame.node, ast.Lambda)}
    return running | {one for one in lambdas if not sites.isdisjoint(walk(one))}


def _acts_on_the_graph(call: ApiCall) -> bool:
    return call.row.name == "tf.reset_default_graph" or "runs" in call.row.traits


def _is_lasting(execution: Execution, kind: str) -> bool:
    """A session changes the default graph only in a `with`."""
    return kind != "session" or isinstance(execution.node, ast.With)


def _cannot_be_marked(frame: Frame, direct: Set[ast.AST]) -> bool:
    """A module is no function, and a generator's body runs after its call."""
    is_generator = frame.yields is not None and not direct.isdisjoint(walk(frame.node))
    return frame.function is None or is_generator or isinstance(frame.node, ast.AsyncFunctionDef)
