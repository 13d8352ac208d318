"""What a step returns, and which mentions of effects vanish because statement order does their work."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from migrator.analyse.sources import argument
from migrator.analyse.trace import Definition, Run
from migrator.analyse.values import Node, Seq, Special, Value, is_none, leaves, nodes_in, options
from migrator.plan.edits import Edits, use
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
        self._vanished: set[ast.AST] = set()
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
        whole, statement = nodes[0], run.file.parents[run.node]
        is_display = isinstance(whole, ast.List | ast.Tuple) and not any(isinstance(e, ast.Starred) for e in whole.elts)
        is_display = is_display and all(isinstance(one.fetch, Seq) and one.fetch.exact for one in self._runs[run.node])
        elements: list[ast.expr] = whole.elts if is_display else [whole]  # type: ignore[attr-defined]
        targets = statement.targets if isinstance(statement, ast.Assign) and len(statement.targets) == 1 else []
        pattern = targets[0].elts if targets and is_display and isinstance(targets[0], ast.Tuple | ast.List) else None
        unpacks = (
            pattern is not None
            and len(pattern) == len(elements)
            and not any(isinstance(t, ast.Starred) for t in pattern)
        )
        ignored = (
            isinstance(statement, ast.Expr)
            or bool(targets)
            and not unpacks
            and self._is_unread(targets[0])
            and getattr(targets[0], "id", "") == "_"
        )
        parts, kept = [], []
        for at, node in enumerate(elements):
            values = [
                one.fetch.items[at] if is_display and isinstance(one.fetch, Seq) else one.fetch
                for one in self._runs[run.node]
            ]
            is_op = (
                isinstance(node, ast.Attribute)
                and node.attr == "op"
                or run.form == "eval"
                and run.node.func.attr == "run"
            )  # type: ignore[attr-defined]
            is_void = is_op or all(
                isinstance(one, Node | Special) and self._is_void(one) for value in values for one in options(value)
            )
            target = pattern[at] if unpacks and pattern else None
            only_acts = all(getattr(leaf, "kind", "") in ("effect", "action") for leaf in leaves(*values))
            unwanted = (
                ignored
                or target is not None
                and self._is_unread(target)
                and (is_void or only_acts or getattr(target, "id", "") == "_")
            )
            if unwanted or is_void and target is None:
                parts.append(Fetch(node, self._how(node, values)))
            else:
                parts.append(Fetch(node, "value"))
                kept += [target] if target else []
        if ignored or unpacks and not kept:
            return Fetches(parts, "nothing", [])
        return Fetches(parts, "unpacked" if unpacks else "as written", kept)

    def _is_void(self, value: Node | Special) -> bool:
        return (
            value.kind == "action"
            or isinstance(value, Node)
            and value.kind == "effect"
            and "valued" not in value.traits
        )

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
            assert isinstance(site, ast.Call) and blocks[0].execution
            file = blocks[0].execution.frame.file
            form, item = self.effects.block_form(site), file.parents[site]
            statement, listed = file.parents.get(item), argument(site, 0, "control_inputs")
            is_known = all(isinstance(leaf, Node) or is_none(leaf) for block in blocks for leaf in leaves(*block.held))
            in_library = any(block.execution and block.execution.frame.speculative for block in blocks) and not is_known
            if form or in_library or not isinstance(statement, ast.With) or listed is None:
                edits.replaced[site.func] = use(form or "control_dependencies")
                continue
            edits.lists[statement].dropped.add(item)
            if any(nodes_in(*block.held) for block in blocks) or self._is_plain(listed):
                edits.before[statement] += self._as_statements([listed], edits)
            if len(edits.lists[statement].dropped) == len(statement.items):
                edits.unwrapped[statement] = statement.body
        groups: dict[ast.AST, list[Node]] = defaultdict(list)
        for node in self.facts.trace.nodes:
            if node.op in GROUPS:
                groups[node.site].append(node)
        self._groups = groups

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
        slots = [slot for slot in self.facts.slots.all if slot.kind == "local" and not slot.exported]
        slots = [slot for slot in slots if all(self._only_acts(one.value) for one in slot.definitions)]
        size = -1
        while size != len(self._vanished):
            size = len(self._vanished)
            for slot in slots:
                carried = [
                    need.node
                    for listed in self.effects.needs.of.values()
                    for need in listed
                    if need.carried and need.slot is slot
                ]
                if all(
                    self.vanishes(node) or node in replaced for node in [*(read.node for read in slot.reads), *carried]
                ):
                    for definition in slot.definitions:
                        self._drop_name(definition, edits)
        for site, nodes in self._groups.items():
            assert isinstance(site, ast.Call)
            edits.replaced[site.func] = use(nodes[0].op.removeprefix("tf."))

    def _only_acts(self, value: Value) -> bool:
        found = [leaf for leaf in leaves(value) if not is_none(leaf)]
        return (
            bool(found)
            and all(getattr(leaf, "kind", "") == "effect" for leaf in found)
            and not self.effects.holds_postponed(value)
        )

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


def as_loop(node: ast.AST, edits: Edits) -> list[str]:
    """A comprehension of effects reads better as a loop."""
    if not isinstance(node, ast.ListComp) or len(node.generators) > 1 or node.generators[0].ifs:
        return []
    generator = node.generators[0]
    return [f"for {edits.code(generator.target)} in {edits.code(generator.iter)}:", f"\t{edits.code(node.elt)}"]
