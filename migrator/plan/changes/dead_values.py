"""Finds the expressions whose value only served the session: sessions, configs, graphs and first initializers."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping

from migrator.analyse.graphs import special_of
from migrator.analyse.sources import File, argument, is_tested
from migrator.analyse.trace import Problem, Use
from migrator.analyse.values import (
    Api,
    Const,
    Function,
    Map,
    Method,
    Node,
    Seq,
    Special,
    Value,
    is_none,
    nodes_in,
    options,
)
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.syntax import has_call
from migrator.findings import Code
from migrator.plan.data.changes import CallInstead, Change, EnterGraph, Insert, Remove, Rename, Substitute
from migrator.plan.data.models import Assign
from migrator.plan.data.values import Constant, Ref
from migrator.plan.sessions import Sessions

_NO_OPS = ("tf.disable_v2_behavior", "tf.disable_eager_execution", "tf.reset_default_graph")
_CLOSING = ("close", "finalize", "__exit__", "add_tensor_filter")
_DEVICE_OPTIONS = re.compile("allow_growth|memory_fraction|device_count|parallelism_threads|visible_device_list")


def find_dead(
    unused: Mapping[ast.AST, File], sessions: Sessions, facts: Facts
) -> tuple[dict[ast.AST, File], list[Change | Problem]]:
    """Graphs and sessions that still mean something are not dead. Their changes come with the answer."""
    trace, dead, alive, changes = facts.trace, dict(unused), set(), list[Change | Problem]()
    for found in trace.uses:
        if type(found.value) is Node:  # Most are.
            alive.add(found.node)
            continue
        values = [option for option in options(found.value) if not is_none(option)]
        if values and all(_is_dead(value, sessions) for value in values):
            dead[found.node] = found.file
            changes += _switch_store(found) if sessions.has_many_stores else ()
        elif special_of(found.value, "session"):  # A session, or one from a caller that is not known.
            dead[found.node] = found.file
        else:
            alive.add(found.node)
            changes += _name_store(found, dead, facts)
    # One mention may bring a session or an initializer, and at another time a list of fetches, say.
    alive.update(read.node for read in trace.reads if read.node in dead and _is_of_use(read.value))
    dead = {node: file for node, file in dead.items() if node not in alive or node in unused}
    for call in trace.api_calls:
        if call.row.name == "tf.reset_default_graph" and sessions.uses_store and isinstance(call.node, ast.Call):
            changes.append(Rename(call.node.func, "support.reset_variables"))
        elif call.row.name in _NO_OPS:
            dead[call.node] = call.file
        elif call.row.name == "tf.ConfigProto" and _DEVICE_OPTIONS.search(call.file.text):
            cause = "this session's device and thread options are gone"
            changes.append(call.problem(Code.DROPPED, f"{cause}; if they matter, set them once through `tf.config`"))
    closing = (found for found in trace.inspections if found.how in _CLOSING and isinstance(found.value, Special))
    dead |= {found.node: found.file for found in closing if getattr(found.value, "kind", "") in ("session", "graph")}
    if _asks_for_a_session(dead, facts):
        changes += _keep_sessions_as_flags(dead, facts)
    else:
        imported = (read for read in trace.reads if isinstance(read.node, ast.alias) and read.node.name != "*")
        changes += {read.node: Remove(read.node) for read in imported if _is_dead(read.value, sessions)}.values()
    return dead, changes


def _is_of_use(value: Value) -> bool:
    if isinstance(value, Seq | Map):
        return bool(nodes_in(value))
    return isinstance(value, Api | Const | Function) and not is_none(value)


def _is_dead(value: Value, sessions: Sessions) -> bool:
    match value:
        case Method(owner=inner) | Special(kind="default", held=[inner, *_]):  # As in `run = sess.run`.
            return _is_dead(inner, sessions)
        case Special(kind="graph"):
            return not sessions.has_many_stores
        case Special(kind="action"):
            return value.site not in sessions.kept_initializers
    return isinstance(value, Special) and value.kind in ("session", "config")


def _switch_store(found: Use) -> Iterator[Change]:
    session, call, item = found.value, found.node, found.file.parents.get(found.node)
    is_other = isinstance(session, Special) and session.kind == "session" and session.graph is not found.execution.graph
    if (
        is_other
        and isinstance(item, ast.withitem)
        and isinstance(call, ast.Call)
        and (graph := argument(call, 1, "graph"))
    ):
        yield EnterGraph(item, graph)


def _name_store(found: Use, dead: Mapping[ast.AST, File], facts: Facts) -> Iterator[Change]:
    node, graph = found.node, found.value
    if not isinstance(graph, Special) or graph.kind != "graph":
        return
    is_from_session = isinstance(node, ast.Attribute) and node.value in dead
    if isinstance(node, ast.Call) and graph.site is node:
        yield CallInstead(node, "support.VariableStore")
    elif is_from_session or (isinstance(node, ast.Call) and node.func in facts.trace.references):
        if graph is not found.execution.graph and isinstance(found.file.parents[node], ast.Attribute):
            refuse(found, "this reaches a graph through its session; keep the graph in a variable of its own")
        yield CallInstead(node, "support.current_store")


def _asks_for_a_session(dead: Mapping[ast.AST, File], facts: Facts) -> bool:
    """Whether the program looks if it has a session. Then `True` stands in for one, and flows as it did."""
    made = [made for made in facts.trace.definitions if special_of(made.value, "session")]
    symbols, files = set(map(facts.symbols.of, made)), {definition.file for definition in made}
    attributes = {symbol.name for symbol in symbols if symbol.is_attribute}
    quoted = [f"{quote}{name}{quote}" for name in attributes for quote in "'\""]  # As `hasattr` takes them.
    reads = [read for symbol in symbols for read in symbol.reads]
    reads += [read for read in facts.trace.reads if read.name in attributes and isinstance(read.node, ast.Attribute)]
    tests = (read.file.statement_of(read.node) for read in reads if is_tested(read.node, read.file))
    is_quoted = any(text in file.text for text in quoted for file in files)
    return is_quoted or not all(_only_serves_sessions(statement, dead, facts) for statement in tests)


def _only_serves_sessions(statement: ast.stmt, dead: Mapping[ast.AST, File], facts: Facts) -> bool:
    """Whether it goes as a whole, so that what it tests does not matter."""
    match statement:
        case ast.If(test, body, orelse):
            return not has_call(test) and all(_only_serves_sessions(one, dead, facts) for one in [*body, *orelse])
        case ast.Expr(ast.Call(args=[fetch], keywords=[]) as call) if facts.runs_at[call]:
            return fetch in dead and not any(map(facts.callees.get, ast.walk(call)))
        case ast.Assign(value=value) | ast.Expr(value):
            return value in dead and not any(map(facts.callees.get, ast.walk(value)))
    return False


def _keep_sessions_as_flags(dead: dict[ast.AST, File], facts: Facts) -> Iterator[Change]:
    for found in (found for found in facts.trace.uses if special_of(found.value, "session")):
        node, parent = found.node, found.file.parents.get(found.node)
        if isinstance(parent, ast.withitem):
            if isinstance(name := parent.optional_vars, ast.Name):
                yield Insert(found.file.statement_of(parent), (Assign(Ref(name.id), Constant(True)),))
        elif node in dead and not isinstance(parent, ast.Expr):
            if isinstance(node, ast.Call) and not facts.callees[node]:
                yield Substitute(node, Constant(True))
            if getattr(parent, "attr", "") != "close":
                del dead[node]
