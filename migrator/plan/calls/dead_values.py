"""Finds the expressions whose value only served the session: sessions, configs, graphs and first initializers."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.graphs import special_of
from migrator.analyse.sources import File, argument, is_tested
from migrator.analyse.trace import Frame, Use
from migrator.analyse.values import Map, Method, Seq, Special, Value, is_none, nodes_in, options
from migrator.plan.edits import Edits, use
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.replay.sessions import Sessions

_NO_OPS = ("tf.disable_v2_behavior", "tf.disable_eager_execution", "tf.reset_default_graph")
_CLOSING = ("close", "finalize", "__exit__")


class DeadValues:
    """Graphs and sessions that still mean something are not dead, and get their replacements here."""

    def __init__(self, facts: Facts, sessions: Sessions, edits: Edits, unused: dict[ast.AST, File]) -> None:
        self.trace, self.facts, self.sessions, self.edits = facts.trace, facts, sessions, edits
        self.nodes = dict(unused)
        self.empty_functions: set[ast.AST] = set()  # those that have nothing left to do but return a dead value
        self.frames: dict[ast.AST, list[Frame]] = defaultdict(list)  # by function
        self.callees: dict[ast.AST | None, list[Frame]] = defaultdict(list)  # by call
        for frame in self.trace.frames:
            self.frames[frame.node].append(frame)
            self.callees[frame.call].append(frame)
        self._find_expressions(unused)
        self._find_calls()
        if self._asks_for_a_session():
            self._keep_sessions_as_flags()

    def is_removable(self, node: ast.AST) -> bool:
        """Whether it is dead, and calls no function of the project that still does something."""
        if node not in self.nodes:
            return False
        calls = (part for part in ast.walk(node) if isinstance(part, ast.Call))
        return all(frame.node in self.empty_functions for call in calls for frame in self.callees[call])

    def is_gone(self, node: ast.AST, file: File) -> bool:
        """Whether the edits so far remove it, or something around it."""
        for outer in (node, *file.ancestors(node)):
            siblings = self.edits.lists.get(file.parents.get(outer, outer))
            if outer in self.edits.removed or (siblings and outer in siblings.dropped):
                return True
        return False

    def _is_dead(self, value: Value) -> bool:
        if isinstance(value, Method):  # As in `run = sess.run`.
            return self._is_dead(value.owner)
        if not isinstance(value, Special):
            return False
        if value.kind == "default":
            return self._is_dead(value.held[0])
        if value.kind == "graph":
            return not self.sessions.has_many_stores
        if value.kind == "action":
            return value.site not in self.sessions.kept_actions
        return value.kind in ("session", "config")

    def _find_expressions(self, unused: dict[ast.AST, File]) -> None:
        alive = set()
        for found in self.trace.uses:
            values = [option for option in options(found.value) if not is_none(option)]
            if values and all(map(self._is_dead, values)):
                self.nodes[found.node] = found.file
                self._switch_store(found)
            elif any(isinstance(value, Special) and value.kind == "session" for value in values):
                self.nodes[found.node] = found.file  # A session, or one from a caller that is not known.
            else:
                alive.add(found.node)
                if isinstance(found.value, Special) and found.value.kind == "graph":
                    self._name_store(found, found.value)
        # One mention may bring an initializer, and at another time a list of fetches.
        listed = (read for read in self.trace.reads if read.node in self.nodes and isinstance(read.value, Seq | Map))
        alive.update(read.node for read in listed if nodes_in(read.value))
        for node in alive - unused.keys():
            self.nodes.pop(node, None)

    def _find_calls(self) -> None:
        for call in self.trace.api_calls:
            resets_store = call.row.name == "tf.reset_default_graph" and self.sessions.uses_store
            if resets_store and isinstance(call.node, ast.Call):
                self.edits.replaced[call.node.func] = use("reset_variables")
            elif call.row.name in _NO_OPS:
                self.nodes[call.node] = call.file
        for found in self.trace.inspections:
            if found.how in _CLOSING and isinstance(found.value, Special) and found.value.kind in ("session", "graph"):
                self.nodes[found.node] = found.file

    def _switch_store(self, found: Use) -> None:
        """`with tf.Session(graph=g):` also made `g` the default graph."""
        session, call = found.value, found.node
        item = found.file.parents.get(call)
        if not self.sessions.has_many_stores or not isinstance(item, ast.withitem) or not isinstance(call, ast.Call):
            return
        if not isinstance(session, Special) or session.kind != "session" or session.graph is found.execution.graph:
            return
        if graph := argument(call, 1, "graph"):
            self.edits.replaced[item] = f"{self.edits.operand(graph)}.as_default()"

    def _name_store(self, found: Use, graph: Special) -> None:
        node = found.node
        is_from_session = isinstance(node, ast.Attribute) and node.value in self.nodes
        is_from_api = isinstance(node, ast.Call) and node.func in self.trace.references
        if isinstance(node, ast.Call) and graph.site is node:
            self.edits.replaced[node] = f"{use('VariableStore')}()"
        elif is_from_session or is_from_api:
            if graph is not found.execution.graph and isinstance(found.file.parents[node], ast.Attribute):
                refuse(found, "this reaches a graph through its session; keep the graph in a variable of its own")
            self.edits.replaced[node] = f"{use('current_store')}()"

    def _asks_for_a_session(self) -> bool:
        """Whether the program looks if it has a session. Then `True` stands in for one, and flows as it did."""
        slots = [
            slot for slot in self.facts.slots.all if any(special_of(one.value, "session") for one in slot.definitions)
        ]
        attributes = {slot.name for slot in slots if slot.is_attribute}
        files = {definition.file for slot in slots for definition in slot.definitions}
        quoted = [f"{quote}{name}{quote}" for name in attributes for quote in "'\""]  # As `hasattr` takes them.
        if any(text in file.text for text in quoted for file in files):
            return True
        reads = [read for slot in slots for read in slot.reads]
        reads += [read for read in self.trace.reads if read.name in attributes and isinstance(read.node, ast.Attribute)]
        return any(is_tested(read.node, read.file) for read in reads)

    def _keep_sessions_as_flags(self) -> None:
        for found in self.trace.uses:
            if not special_of(found.value, "session"):
                continue
            node, parent = found.node, found.file.parents.get(found.node)
            if isinstance(parent, ast.withitem):
                if isinstance(name := parent.optional_vars, ast.Name):
                    self.edits.before[found.file.statement_of(parent)][:] = [f"{name.id} = True"]
            elif node in self.nodes and not isinstance(parent, ast.Expr):
                if isinstance(node, ast.Call) and not self.callees[node]:
                    self.edits.replaced[node] = "True"
                if getattr(parent, "attr", "") != "close":
                    del self.nodes[node]
