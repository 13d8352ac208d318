"""What a step returns, and which mentions of effects vanish because statement order does their work."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from migrator.analyse.sources import argument
from migrator.analyse.trace import Definition, Run
from migrator.analyse.values import Node, Seq, Special, Value, is_none, leaves, nodes_in, options, upstream
from migrator.plan.edits import Edits, use
from migrator.plan.flow.slots import Slot
from migrator.plan.replay.effects import GROUPS, Effects


@dataclass
class Fetch:
    """One element of a run's fetches."""

    node: ast.expr
    # value: returned. done: an effect that has happened by then. act: an expression to execute. wait: an update to run.
    how: Literal["value", "done", "act", "wait"]


@dataclass
class Fetches:
    parts: list[Fetch]
    shape: Literal["nothing", "as written", "unpacked"]
    targets: list[ast.expr]  # of an `unpacked` result: those that still get a value


class Results:
    def __init__(self, effects: Effects) -> None:
        self.effects, self.facts = effects, effects.facts
        self._runs: dict[ast.AST, list[Run]] = defaultdict(list)
        self._known: dict[ast.AST, Fetches] = {}
        self._slot_of = {one.node: self.facts.slots.of(one) for one in self.facts.trace.definitions}
        self._acting = {node.site for node in self.facts.trace.nodes if node.kind == "effect"}
        self._ops = {found.node for found in self.facts.trace.inspections if found.how == "op"}  # as in `tensor.op`
        self._vanished: set[ast.AST] = set()
        self._groups: dict[ast.AST, list[Node]] = defaultdict(list)  # the calls of `group` and its like
        for node in self.facts.trace.nodes:
            if node.op in GROUPS:
                self._groups[node.site].append(node)
        for run in self.facts.trace.runs:
            self._runs[run.node].append(run)

    def _is_plain(self, node: ast.AST) -> bool:
        """Whether evaluating it does nothing."""
        return not any(isinstance(part, ast.Call | ast.NamedExpr) or part in self._acting for part in ast.walk(node))

    def vanishes(self, node: ast.AST) -> bool:
        return node in self._vanished

    def _vanish(self, node: ast.AST) -> None:
        self._vanished.update(ast.walk(node))

    def of(self, run: Run) -> Fetches:
        if run.node not in self._known:
            self._known[run.node] = fetches = self._plan(run)
            for part in fetches.parts:
                if part.how == "done":
                    self._vanish(part.node)
        return self._known[run.node]

    def _plan(self, run: Run) -> Fetches:
        nodes = [execution.node for execution in run.fetching if isinstance(execution.node, ast.expr)]
        if run.form == "scipy":
            return Fetches([Fetch(node, "value") for node in nodes], "unpacked", [])
        whole, statement, runs = nodes[0], run.file.parents[run.node], self._runs[run.node]
        display = _elements(whole) if all(isinstance(one.fetch, Seq) and one.fetch.exact for one in runs) else None
        target = statement.targets[0] if isinstance(statement, ast.Assign) and len(statement.targets) == 1 else None
        pattern = _elements(target)
        if display is None or pattern is None or len(pattern) != len(display):
            pattern = None
        is_ignored = isinstance(statement, ast.Expr) or (target is not None and self._is_discard(target))
        parts, kept = [], []
        for at, node in enumerate([whole] if display is None else display):
            values = [one.fetch if display is None else _item(one.fetch, at) for one in runs]
            receiver = pattern[at] if pattern else None
            if is_ignored and _draws_for_nothing(values, runs):
                # A trace would drop a draw that nothing uses, and later ones would shift.
                parts.append(Fetch(node, "value"))
            elif is_ignored or not self._is_wanted(run, node, values, receiver):
                parts.append(Fetch(node, self._how(node, values)))
            else:
                parts.append(Fetch(node, "value"))
                if receiver:
                    kept.append(receiver)
        if is_ignored or (pattern is not None and not kept):
            return Fetches(parts, "nothing", [])
        return Fetches(parts, "as written" if pattern is None else "unpacked", kept)

    def _is_wanted(self, run: Run, node: ast.expr, values: list[Value], target: ast.expr | None) -> bool:
        """Whether the step must return this fetch. `target` is what it is unpacked into."""
        is_void = (
            node in self._ops
            or _is_run_method(run)
            or all(_is_void(option) for value in values for option in options(value))
        )
        if target is None:
            return not is_void
        if not self._is_unread(target):
            return True
        only_acts = all(getattr(leaf, "kind", "") in ("effect", "action") for leaf in leaves(*values))
        return not (is_void or only_acts or self._is_discard(target))

    def _is_discard(self, target: ast.expr) -> bool:
        return isinstance(target, ast.Name) and target.id == "_" and self._is_unread(target)

    def _is_unread(self, target: ast.expr) -> bool:
        return isinstance(target, ast.Name) and target in self._slot_of and not self._slot_of[target].reads

    def _how(self, node: ast.expr, values: list[Value]) -> Literal["done", "act", "wait"]:
        actions = any(isinstance(leaf, Special) and leaf.kind == "action" for leaf in leaves(*values))
        if actions or any(self.effects.holds_postponed(value) for value in values):
            return "wait"
        return "done" if self._is_plain(node) else "act"

    def dissolve(self, edits: Edits) -> None:
        """`control_dependencies` and `group` become plain statements where all that they name acts at once."""
        for site, blocks in self.effects.blocks.items():
            assert isinstance(site, ast.Call)
            self._dissolve_block(site, blocks, edits)

    def _dissolve_block(self, site: ast.Call, blocks: list[Special], edits: Edits) -> None:
        assert blocks[0].execution
        file = blocks[0].execution.frame.file
        form, item = self.effects.block_form(site), file.parents[site]
        statement, listed = file.parents.get(item), argument(site, 0, "control_inputs")
        if form or _names_unknown_inputs(blocks) or not isinstance(statement, ast.With) or listed is None:
            edits.replaced[site.func] = use(form or "control_dependencies")
            return
        edits.lists[statement].dropped.add(item)
        if any(nodes_in(*block.held) for block in blocks) or self._is_plain(listed):
            edits.before[statement] += self._as_statements([listed], edits)
        if len(edits.lists[statement].dropped) == len(statement.items):
            edits.unwrapped[statement] = statement.body

    def _as_statements(self, expressions: list[ast.expr], edits: Edits) -> list[str]:
        lines: list[str] = []
        for node in expressions:
            inner = node.value if isinstance(node, ast.Starred) else node
            if isinstance(inner, ast.List | ast.Tuple):
                lines += self._as_statements(inner.elts, edits)
            elif self._is_plain(inner):
                self._vanish(inner)
            else:
                lines += as_loop(inner, edits) or [edits.code(inner)]
        return lines

    def drop_unused_names(self, edits: Edits, replaced: Collection[ast.AST]) -> None:
        """An effect whose name only ordered things needs no name. `replaced` holds the mentions in host code."""
        mentions = self._mentions_of_effects()
        size = -1
        while size != len(self._vanished):
            size = len(self._vanished)
            for slot, nodes in mentions.items():
                if all(self.vanishes(node) or node in replaced for node in nodes):
                    for definition in slot.definitions:
                        self._drop_name(definition, edits)
        for site, groups in self._groups.items():
            assert isinstance(site, ast.Call)
            edits.replaced[site.func] = use(groups[0].op.removeprefix("tf."))

    def _mentions_of_effects(self) -> dict[Slot, list[ast.AST]]:
        """For each name that holds only effects, where it is read, directly or through host code."""
        slots = (slot for slot in self.facts.slots.all if slot.kind == "local" and not slot.exported)
        mentions = {
            slot: [read.node for read in slot.reads]
            for slot in slots
            if all(self._only_acts(definition.value) for definition in slot.definitions)
        }
        for needs in self.effects.needs.of.values():
            for need in needs:
                if need.carried and need.slot in mentions:
                    mentions[need.slot].append(need.node)
        return mentions

    def _only_acts(self, value: Value) -> bool:
        found = [leaf for leaf in leaves(value) if not is_none(leaf)]
        if not found or not all(isinstance(leaf, Node) and leaf.kind == "effect" for leaf in found):
            return False
        return not self.effects.holds_postponed(value)

    def _drop_name(self, definition: Definition, edits: Edits) -> None:
        statement = definition.file.parents.get(definition.node)
        if not isinstance(statement, ast.Assign) or statement in edits.expanded or len(statement.targets) > 1:
            return
        value = statement.value
        if value in self._groups:
            assert isinstance(value, ast.Call)
            edits.expanded[statement] = self._as_statements(value.args, edits)
        elif isinstance(value, ast.List | ast.Tuple | ast.Name | ast.Attribute | ast.Subscript):
            edits.expanded[statement] = self._as_statements([value], edits)
        elif isinstance(value, ast.Call | ast.ListComp):
            edits.expanded[statement] = as_loop(value, edits) or [edits.code(value)]
        else:
            return
        self._vanish(definition.node)


def _elements(node: ast.AST | None) -> list[ast.expr] | None:
    """Those of a list or a tuple that is written out, without a star."""
    if isinstance(node, ast.List | ast.Tuple) and not any(isinstance(element, ast.Starred) for element in node.elts):
        return node.elts
    return None


def _item(fetch: Value, at: int) -> Value:
    assert isinstance(fetch, Seq)
    return fetch.items[at]


def _draws_for_nothing(values: list[Value], runs: list[Run]) -> bool:
    """Whether the fetched tensors take a random draw that no sure effect of the run needs."""
    tensors = [node for node in nodes_in(*values) if node.kind == "tensor"]
    draws = {node for node in upstream(tensors) if "random" in node.traits}
    sure = (node for run in runs for node in run.nodes if node.kind == "effect" and "selected" not in node.traits)
    return bool(draws and draws - upstream(sure)) and not any(run.actions for run in runs)


def _is_run_method(run: Run) -> bool:
    """`x.run()` wants no value."""
    callee = run.node.func if isinstance(run.node, ast.Call) else None
    return run.form == "eval" and isinstance(callee, ast.Attribute) and callee.attr == "run"


def _is_void(value: Value) -> bool:
    if isinstance(value, Node):
        return value.kind == "effect" and "valued" not in value.traits
    return isinstance(value, Special) and value.kind == "action"


def _names_unknown_inputs(blocks: list[Special]) -> bool:
    """Whether a caller outside the project decides what the block waits for."""
    if not any(block.execution and block.execution.frame.speculative for block in blocks):
        return False
    return not all(isinstance(leaf, Node) or is_none(leaf) for block in blocks for leaf in leaves(*block.held))


def as_loop(node: ast.AST, edits: Edits) -> list[str]:
    """A comprehension of effects reads better as a loop."""
    if not isinstance(node, ast.ListComp) or len(node.generators) > 1 or node.generators[0].ifs:
        return []
    generator = node.generators[0]
    return [f"for {edits.code(generator.target)} in {edits.code(generator.iter)}:", f"\t{edits.code(node.elt)}"]
