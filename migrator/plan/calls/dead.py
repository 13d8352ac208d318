"""Removes the code that made, passed or kept a dead value, and the blocks and functions that this leaves empty."""

from __future__ import annotations

import ast
from functools import cached_property

from migrator.analyse.sources import File, inner_blocks
from migrator.analyse.trace import Frame
from migrator.plan.calls.dead_signatures import drop_parameters, thin_out_results
from migrator.plan.calls.dead_values import DeadValues
from migrator.plan.calls.syntax import has_call
from migrator.plan.edits import Edits, use
from migrator.plan.flow.facts import Facts
from migrator.plan.flow.returns import around_call
from migrator.plan.replay.sessions import Sessions


class DeadCode:
    def __init__(self, facts: Facts, sessions: Sessions, edits: Edits, unused: dict[ast.AST, File]) -> None:
        self.trace, self.facts, self.edits = facts.trace, facts, edits
        self.dead = dead = DeadValues(facts, sessions, edits, unused)
        size = -1
        while size != len(edits.removed):  # A function that becomes empty makes its calls removable.
            size = len(edits.removed)
            for node, file in dead.nodes.items():
                self._remove(node, file)
                self._remove_emptied_around(node, file)
        drop_parameters(dead)
        thin_out_results(dead)
        for node, file in dead.nodes.items():
            if node not in edits.replaced and dead.is_removable(node) and not self._is_dropped_default(node, file):
                edits.replaced[node] = "None"

    def _is_dropped_default(self, node: ast.AST, file: File) -> bool:
        """As in `def __init__(self, session=tf.Session())`."""
        signature = file.parents.get(node)
        if not isinstance(signature, ast.arguments) or file.parents[signature] not in self.edits.lists:
            return False
        pairs = [
            *zip(signature.args[::-1], signature.defaults[::-1], strict=False),
            *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
        ]
        dropped = self.edits.lists[file.parents[signature]].dropped
        return any(default is node and parameter in dropped for parameter, default in pairs)

    def _remove(self, node: ast.AST, file: File) -> None:
        edits, parent = self.edits, file.parents.get(node)
        if isinstance(parent, ast.Attribute):
            if parent.attr == "close" and getattr(file.parents[parent], "func", None) is not parent:
                edits.replaced[parent] = "lambda: None"
            elif isinstance(parent.ctx, ast.Store):  # An option of a config.
                edits.removed.add(file.statement_of(parent))
        elif isinstance(parent, ast.Expr | ast.Assign | ast.AnnAssign):
            if parent.value is node and self.dead.is_removable(node):
                edits.removed.add(parent)
        elif isinstance(parent, ast.Tuple) and isinstance(statement := file.parents[parent], ast.Assign):
            self._thin_out(statement, parent)
        elif isinstance(parent, ast.Delete) and len(parent.targets) == 1:
            edits.removed.add(parent)
        elif isinstance(parent, ast.withitem) and parent not in edits.replaced:
            self._remove_item(node, parent, file)

    def _remove_item(self, node: ast.AST, item: ast.withitem, file: File) -> None:
        edits = self.edits
        if self.dead.is_removable(node):
            statement = file.parents[item]
            assert isinstance(statement, ast.With)
            edits.lists[statement].dropped.add(item)
            if len(edits.lists[statement].dropped) == len(statement.items):
                edits.unwrapped[statement] = statement.body
        elif all(frame.yields is None for frame in self.dead.callees[node]):  # A plain function makes the session.
            edits.replaced[item] = f"{use('contextlib:')}.nullcontext({edits.code(node)})"

    def _thin_out(self, statement: ast.Assign, values: ast.Tuple) -> None:
        """`self.sess, self.name = sess, name` keeps its other half."""
        edits, targets = self.edits, statement.targets[0]
        if len(statement.targets) > 1 or statement in edits.replaced:
            return
        if not isinstance(targets, ast.Tuple) or len(targets.elts) != len(values.elts):
            return
        kept = [at for at, value in enumerate(values.elts) if not self.dead.is_removable(value)]
        left = ", ".join(edits.code(targets.elts[at]) for at in kept)
        right = ", ".join(edits.code(values.elts[at]) for at in kept)
        edits.replaced[statement] = f"{left} = {right}"
        if not kept:
            edits.removed.add(statement)

    def _remove_emptied_around(self, node: ast.AST, file: File) -> None:
        for outer in file.ancestors(node):
            if isinstance(outer, ast.FunctionDef):
                self._remove_if_empty(outer)
                return
            if isinstance(outer, ast.If) and self._is_idle(outer) and not _is_elif(outer, file):
                self.edits.removed.add(outer)

    def _is_idle(self, statement: ast.If) -> bool:
        is_empty = all(self.edits.removed.issuperset(block) for block in inner_blocks(statement))
        return is_empty and not has_call(statement.test)

    def _remove_if_empty(self, function: ast.FunctionDef) -> None:
        if not self._only_returns_dead(function):
            return
        self.dead.empty_functions.add(function)
        if function.name not in self._imported_names and not any(map(self._may_happen, self.dead.frames[function])):
            self.edits.removed.add(function)

    def _only_returns_dead(self, function: ast.FunctionDef) -> bool:
        rest = (one for one in function.body if one not in self.edits.removed and not _is_docstring(one))
        first = next(rest, None)
        if not isinstance(first, ast.Return) or first.value is None or next(rest, None):
            return False
        return self.dead.is_removable(first.value)

    def _may_happen(self, frame: Frame) -> bool:
        """Whether the migrated program, or code outside it, may still make this call."""
        if not frame.call or not frame.call_file:
            return False
        return frame.speculative or not self.dead.is_gone(frame.call, frame.call_file)

    @cached_property
    def _imported_names(self) -> set[str]:
        return {read.node.name for read in self.trace.reads if isinstance(read.node, ast.alias)}

    def remove_emptied_methods(self) -> None:
        """A builder method whose statements have all moved goes, and its calls with it."""
        self._remove_getters()
        for function, frames in self.dead.frames.items():
            if not self._is_emptied(function):
                continue
            calls = [around_call(frame) for frame in frames]
            callees = [callee for frame in frames for callee in self.dead.callees[frame.call]]
            if all(map(_is_lone_call, calls)) and all(self._is_emptied(callee.node) for callee in callees):
                self.edits.removed.update(node for node in [function, *calls] if isinstance(node, ast.stmt))

    def _remove_getters(self) -> None:
        """A property goes when its tensor is no attribute any more."""
        slots = [slot for slot in self.facts.slots.all if slot.kind == "local" and not slot.exported]
        local = {definition.node for slot in slots for definition in slot.definitions}
        for getter, setters in self.trace.getters.items():
            if setters and setters <= local and isinstance(getter, ast.stmt):
                self.edits.removed.add(getter)

    def _is_emptied(self, function: ast.AST) -> bool:
        if not isinstance(function, ast.FunctionDef):
            return False
        is_private = function.name.startswith("_") and not function.name.startswith("__")
        return is_private and all(map(self._leaves_nothing, function.body))

    def _leaves_nothing(self, statement: ast.stmt) -> bool:
        edits = self.edits
        has_left = statement in edits.moved or statement in edits.removed
        return has_left and not edits.instead.get(statement) and not edits.after.get(statement)

    def keep_model_state(self) -> None:
        """`del weights` dropped a name, and the graph kept the value. Now it would drop the value."""
        if not self.trace.deletions:
            return
        reads = (read for slot in self.facts.slots.all if slot.kind in ("owned", "local") for read in slot.reads)
        for read in reads:
            if isinstance(statement := read.file.parents[read.node], ast.Delete):
                dropped = self.edits.lists[statement].dropped
                dropped.add(read.node)
                if len(dropped) == len(statement.targets):
                    self.edits.removed.add(statement)


def _is_lone_call(statement: ast.AST | None) -> bool:
    """Whether it is a statement of one call, with no other inside it."""
    return isinstance(statement, ast.Expr) and not any(map(has_call, ast.iter_child_nodes(statement.value)))


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_elif(statement: ast.If, file: File) -> bool:
    parent = file.parents[statement]
    return isinstance(parent, ast.If) and parent.orelse == [statement]
