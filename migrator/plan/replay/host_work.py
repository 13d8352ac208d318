"""Step code runs again for every trace, but TensorFlow 1 ran it once. This keeps its host work to that once."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections.abc import Callable, Collection

from migrator.analyse.sources import File
from migrator.analyse.trace import ApiCall, Definition, Event, Execution, Read
from migrator.analyse.values import (
    Function,
    Node,
    Special,
    upstream,
)
from migrator.plan.edits import Edits, Guard, use
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.needs import Needs
from migrator.plan.flow.units import Unit
from migrator.plan.replay.effects import Effects
from migrator.plan.replay.guards import Guards
from migrator.plan.replay.host_changes import HostChanges
from migrator.plan.replay.stability import Stability, is_iterator

_STATELESS = (
    "controls",
    "name_scope",
    "initializer",
    "regularizer",
    "dataset",
    "normal",
    "categorical",
    "tensor_array",
)


class Replay(Stability):
    """Chooses the expressions and statements that only a first trace evaluates."""

    def __init__(self, facts: Facts, needs: Needs, demands: list[Demand], reinitializes: bool) -> None:
        super().__init__(facts, demands)
        self.needs, self.reinitializes = needs, reinitializes
        self.changes = HostChanges(facts)
        self.frozen: dict[ast.AST, File] = {}
        self.listed: set[ast.AST] = set()  # iterators, frozen as lists
        self.once: dict[ast.AST, File] = {}
        self.first_only: dict[ast.stmt, File] = {}
        self.recorded: set[Unit] = set()  # whose method must keep a record
        self.built: set[Unit] = set()  # that must also run, once, where they stood
        self.moments: list[int] = []  # when something is recorded

    def plan(
        self, units: list[Unit], guards: Guards, effects: Effects, watches_slots: bool, hoisted: Collection[ast.AST]
    ) -> None:
        collections_read = self._collections_read()
        for unit in units:
            for execution in unit.executions:
                self._plan_host_work(execution)
                self._plan_nodes(unit, execution, watches_slots)
                self._plan_api_calls(unit, execution, collections_read)
                self._plan_specials(unit, execution, hoisted)
                if self._must_be_built(execution):
                    self.built.add(unit)
                if unit in self.built and any(node.site in effects.labels for node in self.facts.nodes[execution]):
                    self.recorded.add(unit)
        self._plan_loose_variables()
        for found in guards.static_uses:
            self._freeze(found, _host_expression(found.node, found.file))
        self._mark_passers(units)
        self.moments.sort()

    def _plan_loose_variables(self) -> None:
        loose = (unit for unit in self.facts.units.by_node.values() if unit.role == "loose")
        for execution in (execution for unit in loose for execution in unit.executions):
            for node in self.facts.nodes[execution]:
                if node.kind == "variable":
                    self._plan_initial_value(node)

    def _mark_passers(self, units: list[Unit]) -> None:
        """A wrapper is written once, so every unit that passes through it must keep a record."""
        statements = {file.statement_of(node) for node, file in (self.frozen | self.once).items()}
        held = set(units)
        for statement in statements.union(self.first_only):
            for execution in self.facts.executions[statement]:
                unit = self.facts.units.of(execution)
                if unit and unit in held:
                    self._mark(unit, execution.start)

    def _collections_read(self) -> bool:
        reads = any(trait.startswith("reads:") for call in self.facts.trace.api_calls for trait in call.row.traits)
        return reads or any(node.op == "collection" for node in self.facts.trace.nodes)

    def _mark(self, unit: Unit, time: int, built: bool = True) -> None:
        self.recorded.add(unit)
        self.moments.append(time)
        if built:
            self.built.add(unit)

    def _plan_nodes(self, unit: Unit, execution: Execution, watches_slots: bool) -> None:
        for node in self.facts.nodes[execution]:
            if node.kind == "variable":
                self._mark(unit, node.time)
                self._plan_initial_value(node)
            elif node.op in ("minimize", "apply_gradients") and watches_slots and self._has_slots(node):
                self.built.add(unit)
            elif node.op in ("average.apply", "scipy", "collection", "collected"):
                self._mark(unit, node.time)

    def _plan_api_calls(self, unit: Unit, execution: Execution, collections_read: bool) -> None:
        for call in self.facts.api_calls[execution]:
            traits = call.row.traits
            if "records" in traits or call.row.name == "tf.name_scope":
                self.moments.append(call.time)
            if "adds:losses" in traits and not collections_read:
                continue
            if "scopes" in traits:
                self._mark(unit, call.time)
            elif _needs_record(call):
                self._mark(unit, call.time, built=not call.seeded)

    def _plan_specials(self, unit: Unit, execution: Execution, hoisted: Collection[ast.AST]) -> None:
        for special in self.facts.specials[execution]:
            if special.kind not in _STATELESS and special.site not in hoisted and not _is_plain_descent(special):
                self._mark(unit, special.time, built=special.kind != "optimizer")
            if special.kind in ("saver", "writer") and special.site and special.execution:
                self.once[special.site] = special.execution.frame.file

    def _must_be_built(self, execution: Execution) -> bool:
        """Whether it reads host state that a built unit sets, or sets some that other code reads."""
        facts = self.facts
        reads = (need.read for need in self.needs.of[execution] if need.kind == "host")
        if any(facts.units.of(made.execution) in self.built for read in reads for made in read.definitions):
            return True
        return any(self._is_shared_state(definition, execution) for definition in facts.definitions[execution])

    def _is_shared_state(self, definition: Definition, execution: Execution) -> bool:
        if not self.changes.is_host_state(definition):
            return False
        slot = self.facts.slots.of(definition)
        if any(self.facts.holds_traced(other.value) for other in slot.definitions):
            return False
        return any(self.facts.outermost(read.execution) is not execution for read in slot.reads)

    def _has_slots(self, node: Node) -> bool:
        values = (found.value for found in self.facts.trace.inspections if found.node is node.site)
        return any(isinstance(value, Special) and not _is_plain_descent(value) for value in values)

    def _plan_initial_value(self, variable: Node) -> None:
        """What is computed for it before the call that creates it must be computed outside the trace too."""
        for node in upstream(variable.initial):
            is_inside = variable.started <= node.time and variable.op == "tf.Variable"
            if is_inside or "inner" in node.traits or not self._is_step_tensor(node):
                continue
            if node in variable.initial or "random" in node.traits:
                self._make_once(node)

    def _is_step_tensor(self, node: Node) -> bool:
        return node.kind == "tensor" and self.facts.units.in_step(node.execution)

    def _make_once(self, node: Node) -> None:
        if any(other.site is node.site and other in self.facts.live for other in self.facts.trace.nodes):
            refuse(
                node, "this makes an initial value in one call and a tensor of the model in another; split it in two"
            )
        unit = self.facts.units.of(node.execution)
        is_target = isinstance(getattr(node.site, "ctx", None), ast.Store)  # What is unpacked into it is made once.
        if unit and isinstance(node.site, ast.expr) and not is_target:
            self.once[node.site] = node.execution.frame.file
            self._mark(unit, node.time)
        for operand in node.inputs:
            if self._is_step_tensor(operand) and (is_target or operand.time < node.started):
                self._make_once(operand)

    def _plan_host_work(self, execution: Execution) -> None:
        facts = self.facts
        # An initial value is computed once anyway, unless the variable is initialized again.
        spans = [
            (node.started, node.time)
            for node in facts.nodes[execution]
            if node.op == "tf.Variable" and not (self.reinitializes and node.initial)
        ]

        def is_repeated(event: Event) -> bool:
            return not any(start <= event.time <= end for start, end in spans)

        for event in filter(is_repeated, facts.host_effects[execution]):
            if not any(special.site is event.node for special in facts.specials[execution]):
                self._freeze(event, event.node)
        self._plan_reads(execution, is_repeated)
        self._plan_inspections(execution)
        hosts = self.changes.outer_hosts(execution)
        for change in filter(is_repeated, self.changes.to_arrays(execution, hosts)):
            if not self.changes.call_around(change):
                refuse(
                    change, "this changes the caller's array in place, which each trace would do again; change a copy"
                )
        for change in filter(is_repeated, self.changes.lasting(execution, hosts)):
            self._do_once(change, execution)

    def _plan_reads(self, execution: Execution, is_repeated: Callable[[Event], bool]) -> None:
        for need in self.needs.of[execution]:
            read = need.read
            if need.kind != "host" or need.lexical or need.slot.kind == "owned" or not is_repeated(read):
                continue
            if self.is_rebound(read) or (self.is_changed(read) and not self.is_changed_by_steps(read.value)):
                self._freeze_read(read)
        for read in filter(is_repeated, self.facts.reads[execution]):
            self._check_regularizer(read)
            if self.changes.is_own_count(read, execution) and self.is_rebound(read):
                self._freeze_read(read)
            if self.is_changed_by_steps(read.value) and self.is_changed(read) and not self._is_passed_on(read):
                self._freeze_read(read)

    def _check_regularizer(self, read: Read) -> None:
        """It is called when the losses are collected, so it would see what graph code binds after its variable."""
        keywords = getattr(read.frame.call, "keywords", ())
        if read.frame.direct or not any((given.arg or "").endswith("regularizer") for given in keywords):
            return
        later = (binding for binding in self.facts.bindings_of(read) if binding.time > read.time)
        if any(self.facts.units.in_step(binding.execution) for binding in later):
            refuse(read, f"`{read.name}` changes after this regularizer is made; bind it as a default argument")

    def _plan_inspections(self, execution: Execution) -> None:
        for found in self.facts.inspections[execution]:
            if found.how == "set" and isinstance(found.value, Function):
                refuse(found, "this keeps state on a function, which each trace would change again; keep it in a dict")
            if found.how == "hasattr" and not self.facts.units.in_step(getattr(found.value, "creator", None)):
                self._freeze(found, found.node)

    def _is_passed_on(self, read: Read) -> bool:
        """Whether the mention only gives the object another name."""
        parent = read.file.parents[read.node]
        parent = read.file.parents[parent] if isinstance(parent, ast.keyword) else parent
        is_own_call = isinstance(parent, ast.Call) and parent not in self.facts.trace.foreign_calls
        return is_own_call or isinstance(parent, ast.Assign | ast.AugAssign | ast.Return)

    def _freeze_read(self, read: Read) -> None:
        node = receiver = read.node
        while isinstance(parent := read.file.parents.get(node), ast.Attribute | ast.Subscript) and parent.value is node:
            receiver, node = node, parent
        if isinstance(parent, ast.Call) and parent.func is node and node is not read.node:
            node = receiver if self.facts.held_nodes(read.value, "variable") else parent
        if is_iterator(read.value) and node is read.node:
            self.listed.add(node)
        if not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            self._freeze(read, node)

    def _freeze(self, event: Event, node: ast.AST) -> None:
        unit = self.facts.units.of(event.execution)
        assert unit
        file = event.file
        if frame := self.changes.call_around(event):
            assert frame.call and frame.call_file
            node, file = frame.call, frame.call_file
        parent = file.parents.get(node)
        if isinstance(parent, ast.withitem) or not isinstance(node, ast.expr):
            refuse(event, "this does host work, such as reading a file, in the middle of graph code; move it before")
        if isinstance(parent, ast.Expr):
            if self.changes.changes_own_object(event.execution):
                refuse(
                    event, "this changes, at random, an object that each trace makes anew; do it before the graph code"
                )
            self.first_only[parent] = file
        else:
            self.frozen[node] = file
        self._mark(unit, event.time)

    def _do_once(self, change: Event, execution: Execution) -> None:
        if self.changes.call_around(change):
            self._freeze(change, change.node)
            return
        statement = change.execution
        made = [node for node in self.facts.nodes[execution] if statement.covers(node.time)]
        if not isinstance(statement.node, ast.Expr | ast.Assign | ast.AugAssign | ast.Delete):
            refuse(change, "this changes a Python object that outlives the graph code; do it in a statement of its own")
        is_operand = isinstance(change.node, ast.Call) and not isinstance(change.file.parents[change.node], ast.Expr)
        if is_operand and not getattr(change, "added", None):  # As in `layer(x, sizes.pop())`.
            self._freeze(change, change.node)
            return
        makes_only_state = bool(made) and self.facts.live.isdisjoint(made)
        added = getattr(change, "added", ())
        stores_variables = bool(made and added) and all(getattr(value, "kind", "") == "variable" for value in added)
        if (makes_only_state or stores_variables) and isinstance(statement.node, ast.Assign):
            return  # Storing the same variable under the same key again changes nothing.
        if makes_only_state and isinstance(statement.node, ast.Expr):
            self.once[statement.node.value] = statement.file
        elif made or any(self.facts.holds_traced(value) for value in added):
            refuse(
                change, "this stores a tensor in a container that outlives the graph code; return the tensor instead"
            )
        else:
            self.first_only[statement.node] = statement.file
        self._mark(self.facts.units.by_node[execution.node], change.time)

    def executions_that_record(self, executions: list[Execution]) -> set[Execution]:
        return {
            execution
            for execution in executions
            if bisect_left(self.moments, execution.start) != bisect_left(self.moments, execution.end)
        }

    def edit(self, edits: Edits) -> None:
        covered = {*self.first_only, *self.once, *self.frozen}
        only_frozen = {node: file for node, file in self.frozen.items() if node not in self.once}
        for wrapper, sites in (("frozen", only_frozen), ("once", self.once)):
            for node, file in sites.items():
                if covered.isdisjoint(file.ancestors(node)):
                    if node in self.listed:
                        edits.wrap(node, f"{self.facts.builtin('list')}(")
                    edits.wrap(node, f"{use(wrapper)}(lambda: ")
        for statement in self.first_only:
            guard = edits.guarded.setdefault(statement, Guard([]))
            guard.headers.append(f"if {use('first_call')}():")


def _needs_record(call: ApiCall) -> bool:
    traits = call.row.traits
    return "records" in traits and (call.seeded or traits.isdisjoint(("calls", "random")))


def _is_plain_descent(special: Special) -> bool:
    return special.row is not None and special.row.target == "support.GradientDescent"


def _host_expression(node: ast.AST, file: File) -> ast.AST:
    """The whole of `x.get_shape().as_list()[1]`, from any part of it."""
    for parent in file.ancestors(node):
        is_owner = isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node
        is_called = isinstance(parent, ast.Call) and parent.func is node
        if not is_owner and not is_called:
            break
        node = parent
    return node
