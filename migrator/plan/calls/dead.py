"""Removes what only served the session: sessions, configs, graphs and first initializers, and the code that passes them."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.graphs import special_of
from migrator.analyse.sources import File, FunctionNode, argument, inner_blocks, is_tested
from migrator.analyse.trace import Frame, Use
from migrator.analyse.values import Method, Special, Value, is_none, options
from migrator.plan.edits import Edits, ListEdit, use
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.returns import sole_returned_tuple, unpacking_targets
from migrator.plan.replay.sessions import Sessions

_NO_OPS = ("tf.disable_v2_behavior", "tf.disable_eager_execution")


class DeadCode:
    def __init__(self, facts: Facts, sessions: Sessions, edits: Edits, unused: dict[ast.AST, File]) -> None:
        self.trace, self.facts, self.sessions, self.edits = facts.trace, facts, sessions, edits
        self.unused, self.dead = unused, dict(unused)
        self.frames: dict[ast.AST, list[Frame]] = defaultdict(list)
        self.callees: dict[ast.AST | None, list[Frame]] = defaultdict(list)
        for frame in self.trace.frames:
            self.frames[frame.node].append(frame)
            self.callees[frame.call].append(frame)
        self.empty_functions: set[ast.AST] = set()
        self._find_dead()
        if self._asks_for_a_session():
            self._keep_sessions_as_flags()
        size = -1
        while size != len(edits.removed):
            size = len(edits.removed)
            self._remove_statements()
        self._drop_parameters()
        self._thin_out_results()
        self._replace_the_rest()

    def _is_dead(self, value: Value) -> bool:
        if isinstance(value, Method):  # As in `run = sess.run`.
            return self._is_dead(value.owner)
        if not isinstance(value, Special):
            return False
        if value.kind == "default":
            return self._is_dead(value.held[0])
        if value.kind == "graph":
            return not self.sessions.has_many_stores
        return (
            value.kind in ("session", "config")
            or value.kind == "action"
            and value.site not in self.sessions.kept_actions
        )

    def _find_dead(self) -> None:
        alive = set()
        for found in self.trace.uses:
            values = [one for one in options(found.value) if not is_none(one)]
            if values and all(map(self._is_dead, values)):
                self.dead[found.node] = found.file
                self._switch_store(found)
            elif any(map(self._is_dead, values)) and any(getattr(one, "kind", "") == "session" for one in values):
                self.dead[found.node] = found.file  # A session, or one from a caller that is not known.
            else:
                alive.add(found.node)
                if isinstance(found.value, Special) and found.value.kind == "graph":
                    self._name_store(found, found.value)
        for node in alive & self.dead.keys() - self.unused.keys():
            del self.dead[node]
        for call in self.trace.api_calls:
            if (
                call.row.name == "tf.reset_default_graph"
                and self.sessions.uses_store
                and isinstance(call.node, ast.Call)
            ):
                self.edits.replaced[call.node.func] = use("reset_variables")
            elif call.row.name in (*_NO_OPS, "tf.reset_default_graph"):
                self.dead[call.node] = call.file
        for found in self.trace.inspections:
            if (
                found.how in ("close", "finalize", "__exit__")
                and isinstance(found.value, Special)
                and found.value.kind in ("session", "graph")
            ):
                self.dead[found.node] = found.file

    def _switch_store(self, found: Use) -> None:
        """`with tf.Session(graph=g):` also made `g` the default graph."""
        session, call = found.value, found.node
        is_entered = isinstance(found.file.parents.get(call), ast.withitem)
        if isinstance(session, Special) and session.kind == "session" and is_entered and self.sessions.has_many_stores:
            if (
                session.graph is not found.execution.graph
                and isinstance(call, ast.Call)
                and (graph := argument(call, 1, "graph"))
            ):
                self.edits.replaced[found.file.parents[call]] = f"{self.edits.operand(graph)}.as_default()"

    def _name_store(self, found: Use, graph: Special) -> None:
        node = found.node
        if isinstance(node, ast.Call) and graph.site is node:
            self.edits.replaced[node] = f"{use('VariableStore')}()"
        elif (
            isinstance(node, ast.Attribute)
            and node.value in self.dead
            or isinstance(node, ast.Call)
            and node.func in self.trace.references
        ):
            if graph is not found.execution.graph and isinstance(found.file.parents[node], ast.Attribute):
                refuse(found, "this reaches a graph through its session; keep the graph in a variable of its own")
            self.edits.replaced[node] = f"{use('current_store')}()"

    def _is_removable(self, node: ast.AST) -> bool:
        calls = [part for part in ast.walk(node) if isinstance(part, ast.Call)]
        return node in self.dead and all(
            frame.node in self.empty_functions for call in calls for frame in self.callees[call]
        )

    def _remove_statements(self) -> None:
        edits = self.edits
        for node, file in self.dead.items():
            parent = file.parents.get(node)
            if (
                isinstance(parent, ast.Attribute)
                and parent.attr == "close"
                and getattr(file.parents[parent], "func", None) is not parent
            ):
                edits.replaced[parent] = "lambda: None"
            elif isinstance(parent, ast.Attribute) and isinstance(parent.ctx, ast.Store):  # An option of a config.
                edits.removed.add(file.statement_of(parent))
            elif (
                isinstance(parent, ast.Expr | ast.Assign | ast.AnnAssign)
                and parent.value is node
                and self._is_removable(node)
            ):
                edits.removed.add(parent)
            elif isinstance(parent, ast.Tuple) and isinstance(outer := file.parents[parent], ast.Assign):
                self._thin_out(outer, parent)
            elif isinstance(parent, ast.Delete) and len(parent.targets) == 1:
                edits.removed.add(parent)
            elif isinstance(parent, ast.withitem) and parent not in edits.replaced and self._is_removable(node):
                statement = file.parents[parent]
                assert isinstance(statement, ast.With)
                edits.lists[statement].dropped.add(parent)
                if len(edits.lists[statement].dropped) == len(statement.items):
                    edits.unwrapped[statement] = statement.body
            elif (
                isinstance(parent, ast.withitem)
                and parent not in edits.replaced
                and all(one.yields is None for one in self.callees[node])
            ):
                # A helper makes the session.
                edits.replaced[parent] = f"{use('contextlib:')}.nullcontext({edits.code(node)})"
            self._remove_if_empty(node, file)

    def _thin_out(self, statement: ast.Assign, values: ast.Tuple) -> None:
        """`self.sess, self.name = sess, name` keeps its other half."""
        targets = statement.targets[0]
        if (
            len(statement.targets) == 1
            and isinstance(targets, ast.Tuple)
            and len(targets.elts) == len(values.elts)
            and statement not in self.edits.replaced
        ):
            kept = [pair for pair in zip(targets.elts, values.elts, strict=True) if not self._is_removable(pair[1])]
            self.edits.replaced[statement] = " = ".join(
                ", ".join(self.edits.code(pair[side]) for pair in kept) for side in (0, 1)
            )
            self.edits.removed.update([statement] * (not kept))

    def _remove_if_empty(self, node: ast.AST, file: File) -> None:
        removed = self.edits.removed
        for outer in file.ancestors(node):
            if isinstance(outer, ast.If) and all(one in removed for block in inner_blocks(outer) for one in block):
                if not any(isinstance(part, ast.Call) for part in ast.walk(outer.test)) and not _is_elif(outer, file):
                    removed.add(outer)
            elif isinstance(outer, ast.FunctionDef):
                rest = [one for one in outer.body if one not in removed and not _is_docstring(one)]
                if (
                    len(rest) == 1
                    and isinstance(rest[0], ast.Return)
                    and rest[0].value
                    and self._is_removable(rest[0].value)
                ):
                    self.empty_functions.add(outer)
                    calls = [frame for frame in self.frames[outer] if frame.call and frame.call_file]
                    if all(not one.speculative and self._is_gone(one.call, one.call_file) for one in calls):  # type: ignore[arg-type]
                        if not any(
                            isinstance(one, ast.alias) and one.name == outer.name
                            for one in (read.node for read in self.trace.reads)
                        ):
                            removed.add(outer)
                return

    def _is_gone(self, node: ast.AST, file: File) -> bool:
        edits = self.edits
        return any(
            one in edits.removed or one in edits.lists.get(file.parents.get(one, one), ListEdit()).dropped
            for one in (node, *file.ancestors(node))
        )

    def remove_emptied_methods(self) -> None:
        """A builder method whose statements have all moved goes, and its calls with it."""
        edits = self.edits

        def is_empty(function: ast.AST) -> bool:
            body = getattr(function, "body", [])
            is_gone = isinstance(body, list) and all(
                (one in edits.moved or one in edits.removed) and not edits.instead.get(one) and not edits.after.get(one)
                for one in body
            )
            return (
                is_gone
                and isinstance(function, ast.FunctionDef)
                and function.name.startswith("_")
                and not function.name.startswith("__")
            )

        local = {
            one.node
            for slot in self.facts.slots.all
            if slot.kind == "local" and not slot.exported
            for one in slot.definitions
        }
        for getter, setters in self.trace.getters.items():  # Its tensor is no attribute any more.
            if setters and setters <= local and isinstance(getter, ast.stmt):
                edits.removed.add(getter)
        for function, frames in self.frames.items():
            calls = [
                frame.call_file.parents.get(frame.call)
                for frame in frames
                if frame.call and frame.call_file and frame.direct
            ]
            is_plain = len(calls) == len(frames) and all(
                isinstance(one, ast.Expr)
                and not any(isinstance(part, ast.Call) for part in ast.walk(one.value) if part is not one.value)
                for one in calls
            )
            if (
                is_empty(function)
                and is_plain
                and all(is_empty(other.node) for frame in frames for other in self.callees[frame.call])
            ):
                edits.removed.update(one for one in [function, *calls] if isinstance(one, ast.stmt))

    def keep_model_state(self) -> None:
        """`del weights` dropped a name, and the graph kept the value. Now it would drop the value."""
        for slot in self.facts.slots.all if self.trace.deletions else ():
            for read in slot.reads if slot.kind in ("owned", "local") else ():
                if isinstance(statement := read.file.parents[read.node], ast.Delete):
                    self.edits.lists[statement].dropped.add(read.node)
                    if len(self.edits.lists[statement].dropped) == len(statement.targets):
                        self.edits.removed.add(statement)

    def _thin_out_results(self) -> None:
        """A function that returned tensors among other things returns only the others, if all its callers unpack them."""
        for function, frames in self.frames.items():
            result = sole_returned_tuple(function)
            dead = [at for at, one in enumerate(result.elts) if self._is_removable(one)] if result else []
            targets = unpacking_targets(frames, len(result.elts), self.callees) if result and dead else None
            if result and targets and len(dead) < len(result.elts):
                for listed in (result, *targets):
                    self.edits.replaced[listed] = ", ".join(
                        self.edits.operand(one) for at, one in enumerate(listed.elts) if at not in dead
                    )

    def _drop_parameters(self) -> None:
        droppable: dict[tuple[ast.AST, ast.arg], dict[ast.Call, ast.AST]] = {}
        for function, frames in self.frames.items():
            if isinstance(function, FunctionNode) and all(
                one.direct and isinstance(one.call, ast.Call) for one in frames
            ):
                for parameter in [*function.args.args, *function.args.kwonlyargs]:
                    if (given := self._dead_arguments(function, parameter, frames)) is not None:
                        droppable[function, parameter] = given
        size = -1
        while size != len(droppable):  # One call may reach several functions, and all must lose the parameter.
            size = len(droppable)
            passed = {(function, node) for (function, _), given in droppable.items() for node in given.values()}
            for key, given in list(droppable.items()):
                if any(
                    (frame.node, node) not in passed for call, node in given.items() for frame in self.callees[call]
                ):
                    del droppable[key]
        for (function, parameter), given in droppable.items():
            self.edits.lists[function].dropped.add(parameter)
            for call, node in given.items():
                self.edits.lists[call].dropped.add(node)

    def _dead_arguments(
        self, function: FunctionNode, parameter: ast.arg, frames: list[Frame]
    ) -> dict[ast.Call, ast.AST] | None:
        given: dict[ast.Call, ast.AST] = {}
        for frame in frames:
            call = frame.call
            assert isinstance(call, ast.Call) and frame.scope
            if (
                call in self.trace.foreign_calls
                or any(isinstance(one, ast.Starred) for one in call.args)
                or any(not one.arg for one in call.keywords)
            ):
                return None
            position = function.args.args.index(parameter) if parameter in function.args.args else -1
            if node := argument(call, position - frame.implicit if position >= frame.implicit else -1, parameter.arg):
                if not self._is_removable(node):
                    return None
                given[call] = node
        if not given:
            return None
        bound = next(one for one in self.facts.rebindings[frames[0].scope, parameter.arg] if one.node is parameter)
        mentions = [
            node
            for node in ast.walk(function)
            if isinstance(node, ast.Name) and node.id == parameter.arg and isinstance(node.ctx, ast.Load)
        ]
        own = {read.node for read in self.facts.slots.of(bound).reads}
        return (
            given
            if all(node in self.dead or node not in own or self._is_gone(node, frames[0].file) for node in mentions)
            else None
        )

    def _asks_for_a_session(self) -> bool:
        """Whether the program looks if it has a session. Then `True` stands in for one, and flows as it did."""
        slots = [
            slot for slot in self.facts.slots.all if any(special_of(one.value, "session") for one in slot.definitions)
        ]
        attributes = {slot.name for slot in slots if slot.is_attribute}
        reads = [read for slot in slots for read in slot.reads]
        reads += [read for read in self.trace.reads if read.name in attributes and isinstance(read.node, ast.Attribute)]
        files = {one.file for slot in slots for one in slot.definitions}
        is_named = any(f"{quote}{name}{quote}" in file.text for name in attributes for file in files for quote in "'\"")
        return is_named or any(is_tested(read.node, read.file) for read in reads)

    def _keep_sessions_as_flags(self) -> None:
        for found in self.trace.uses:
            parent = found.file.parents.get(found.node)
            if (
                found.node in self.dead
                and special_of(found.value, "session")
                and not isinstance(parent, ast.withitem | ast.Expr)
            ):
                if isinstance(found.node, ast.Call) and not self.callees[found.node]:
                    self.edits.replaced[found.node] = "True"
                if getattr(parent, "attr", "") != "close":
                    del self.dead[found.node]
            elif (
                isinstance(parent, ast.withitem)
                and isinstance(name := parent.optional_vars, ast.Name)
                and special_of(found.value, "session")
            ):
                statement = found.file.statement_of(parent)
                self.edits.before[statement][:] = [f"{name.id} = True"]

    def _replace_the_rest(self) -> None:
        for node in self.dead:
            if node not in self.edits.replaced and self._is_removable(node):
                self.edits.replaced[node] = "None"


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_elif(statement: ast.If, file: File) -> bool:
    parent = file.parents[statement]
    return isinstance(parent, ast.If) and parent.orelse == [statement]
