"""Chooses the expressions and statements that only a first trace evaluates, and the units that need a build."""

from __future__ import annotations

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Mapping, Set
from dataclasses import dataclass
from itertools import accumulate

from migrator.analyse.sources import File
from migrator.analyse.trace import Definition, Event, Execution, Frame, Read
from migrator.analyse.values import COLLECTIONS, Function, Node, Special, upstream
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.syntax import call_of
from migrator.dataflow.units import Unit
from migrator.plan.changes.sizes import size_tests
from migrator.plan.replay.callbacks import check_late_reads, frozen_in_callbacks, frozen_in_initial_values
from migrator.plan.replay.host_changes import HostChanges
from migrator.plan.replay.stability import Stability
from migrator.plan.sessions import Sessions

_STATELESS = (
    "controls",
    "name_scope",
    "initializer",
    "regularizer",
    "dataset",
    "normal",
    "categorical",
    "tensor_array",
    "config",
    "decorator",
    "overrides",
)


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    stability: Stability
    reinitializes: bool
    frozen: Mapping[ast.AST, File]  # host values
    once: Mapping[ast.AST, File]  # tensors and objects
    first_only: Mapping[ast.stmt, File]
    recorded: Set[Unit]  # whose method must keep a record of all these, and of its variables
    built: Set[Unit]  # that must also run, once, where they stood
    moments: list[int]  # when something is recorded, in order

    def records(self, execution: Execution) -> bool:
        return bisect_left(self.moments, execution.start) != bisect_left(self.moments, execution.end)


def plan_replay(flow: Dataflow, sessions: Sessions, stability: Stability, hoisted: Container[ast.AST | None]) -> Replay:
    """`hoisted` holds the calls that leave the model's code, or that only name something now."""
    facts, found = flow.facts, _Recorder(flow, sessions, stability, hoisted)
    for unit in flow.held:
        for execution in unit.executions:
            found.plan_host_work(execution)
            found.plan_graph_work(unit, execution)
    for node in (node for unit in facts.units.with_role("loose") for node in facts.nodes_of(unit)):
        if node.kind == "variable":
            found.plan_initial_value(node)
    for use in flow.guards.static_uses:
        found.freeze(use, _host_expression(use.node, use.file))
    for use in size_tests(facts):
        if facts.units.of(use.execution) in flow.held and not isinstance(use.execution.node, ast.Assert):
            found.freeze(use, use.node)
    check_late_reads(facts)
    found.frozen.update(frozen_in_callbacks(facts, sessions.reinitializes))
    found.frozen.update(frozen_in_initial_values(facts) if sessions.reinitializes else ())
    # A wrapper is written once, so every unit that passes through it must keep a record.
    statements = {file.statement_of(node) for node, file in (found.frozen | found.once).items()}.union(found.first_only)
    for execution in (execution for statement in statements for execution in facts.executions[statement]):
        if (passing := facts.units.of(execution)) and passing.role == "compute" and passing not in flow.with_run:
            found.mark(passing, execution.start)
    wrapped = found.frozen, found.once, found.first_only
    return Replay(stability, sessions.reinitializes, *wrapped, found.recorded, found.built, sorted(found.moments))


class _Recorder:
    def __init__(
        self, flow: Dataflow, sessions: Sessions, stability: Stability, hoisted: Container[ast.AST | None]
    ) -> None:
        self.hoisted = hoisted
        self.flow, self.facts, self.sessions, self.stability = flow, flow.facts, sessions, stability
        self.changes, trace = HostChanges(flow.facts), flow.facts.trace
        self.frozen: dict[ast.AST, File] = {}
        self.once: dict[ast.AST, File] = {}
        self.first_only: dict[ast.stmt, File] = {}
        self.recorded: set[Unit] = set()
        self.built: set[Unit] = set()
        self.moments: list[int] = []
        reads = any(trait.startswith("reads:") for call in trace.api_calls for trait in call.row.traits)
        self._reads_collections = reads or any(node.op == "collection" for node in trace.nodes)
        self._with_slots = {use.node for use in trace.inspections if has_slots(use.value)}

    def mark(self, unit: Unit, time: int, built: bool = True) -> None:
        self.recorded.add(unit)
        self.moments.append(time)
        if built:
            self.built.add(unit)

    def plan_graph_work(self, unit: Unit, execution: Execution) -> None:
        facts, hoisted = self.facts, self.hoisted
        for node in (node for node in facts.nodes[execution] if node.site not in hoisted):
            if node.kind == "variable":
                self.mark(unit, node.time)
                self.plan_initial_value(node)
            elif node.op in ("minimize", "apply_gradients") and self.sessions.sees_slots:
                self.built.update([unit] if node.site in self._with_slots else [])
            elif node.op in ("average.apply", "scipy", *COLLECTIONS):
                self.mark(unit, node.time)
        for call in (call for call in facts.api_calls[execution] if call.node not in hoisted):
            traits = call.row.traits
            if "records" in traits or call.row.name == "tf.name_scope":
                self.moments.append(call.time)
            needs_record = "records" in traits and (call.seeded or traits.isdisjoint(("calls", "random")))
            if ("scopes" in traits or needs_record) and ("adds:losses" not in traits or self._reads_collections):
                self.mark(unit, call.time, built="scopes" in traits or not call.seeded)
        for special in facts.specials[execution]:
            if special.kind not in _STATELESS and special.site not in hoisted and has_slots(special):
                self.mark(unit, special.time, built=special.kind != "optimizer")
            if special.kind in ("saver", "writer") and special.site and special.execution:
                self.once[special.site] = special.execution.frame.file
        if self._shares_host_state(execution):
            self.built.add(unit)
        if unit in self.built and any(node.site in self.flow.schedule.labels for node in facts.nodes[execution]):
            self.recorded.add(unit)

    def _shares_host_state(self, execution: Execution) -> bool:
        """Whether it reads host state that a built unit sets, or sets some that other code reads."""
        facts = self.facts
        reads = (operand.read for operand in self.flow.deps.operands[execution] if operand.kind == "host")
        if any(facts.units.of(made.execution) in self.built for read in reads for made in read.definitions):
            return True
        made = (one for one in facts.definitions[execution] if getattr(one.value, "site", None) not in self.hoisted)
        return any(self._is_read_elsewhere(definition, execution) for definition in made)

    def _is_read_elsewhere(self, definition: Definition, execution: Execution) -> bool:
        facts, symbol = self.facts, self.facts.symbols.of(definition)
        if not self.changes.is_host_state(definition) or any(facts.holds_traced(d.value) for d in symbol.definitions):
            return False
        return any(facts.outermost(read.execution) is not execution for read in symbol.reads)

    def plan_initial_value(self, variable: Node) -> None:
        """What is computed for it before the call that creates it must be computed outside the trace too."""
        for node in upstream(variable.initial):
            is_inside = variable.started <= node.time and variable.op == "tf.Variable"
            is_outer = not is_inside and "inner" not in node.traits and self._is_step_tensor(node)
            if is_outer and (node in variable.initial or "random" in node.traits):
                self._make_once(node)

    def _is_step_tensor(self, node: Node) -> bool:
        return node.kind == "tensor" and self.facts.units.in_step(node.execution)

    def _make_once(self, node: Node) -> None:
        if not self.facts.live.isdisjoint(self.facts.nodes_at[node.site]):
            cause = "this makes an initial value in one call and a tensor of the model in another"
            refuse(node, f"{cause}; split it in two")
        unit = self.facts.units.of(node.execution)
        is_target = isinstance(getattr(node.site, "ctx", None), ast.Store)  # What is unpacked into it is made once.
        if unit and isinstance(node.site, ast.expr) and not is_target:
            self.once[node.site] = node.execution.frame.file
            self.mark(unit, node.time)
        for tensor in node.inputs:
            if self._is_step_tensor(tensor) and (is_target or tensor.time < node.started):
                self._make_once(tensor)

    def plan_host_work(self, execution: Execution) -> None:
        facts, changes = self.facts, self.changes
        # An initial value is computed once anyway, unless the variable is initialized again.
        variables = (node for node in facts.nodes[execution] if node.op == "tf.Variable")
        initial = [node for node in variables if not (self.sessions.reinitializes and node.initial)]
        initial.sort(key=lambda node: node.started)
        starts, ends = [node.started for node in initial], list(accumulate((node.time for node in initial), max))

        def is_repeated(event: Event) -> bool:
            before = bisect_right(starts, event.time)
            return not before or ends[before - 1] < event.time

        for event in filter(is_repeated, facts.host_effects[execution]):
            if not any(special.site is event.node for special in facts.specials[execution]):
                self.freeze(event, event.node)
        self._plan_reads(execution, is_repeated)
        for found in facts.inspections[execution]:
            if found.how == "set" and isinstance(found.value, Function):
                refuse(found, "this keeps state on a function, which each trace would change again; keep it in a dict")
            if found.how == "hasattr" and not facts.units.in_step(getattr(found.value, "creator", None)):
                self.freeze(found, found.node)
        for made in facts.definitions[execution]:
            if changes.sets_local_of_caller(made):
                refuse(made, f"this sets its caller's tensor `{made.name}`; return the tensor instead")
            if changes.is_set_again(made) or changes.replaces_later_state(made):
                cause = f"each trace would set `{made.name}` again, after other code has changed it"
                refuse(made, f"{cause}; set it outside the graph code")
        hosts = changes.outer_hosts(execution)
        for change in filter(is_repeated, changes.to_arrays(execution, hosts)):
            if not changes.call_around(change):
                cause = "this changes the caller's array in place, which each trace would do again"
                refuse(change, f"{cause}; change a copy")
        for change in filter(is_repeated, changes.lasting(execution, hosts)):
            self._do_once(change, execution)

    def _plan_reads(self, execution: Execution, is_repeated: Callable[[Event], bool]) -> None:
        stability = self.stability
        for operand in self.flow.deps.operands[execution]:
            read = operand.read
            if operand.kind != "host" or operand.in_own_text or operand.symbol.kind == "owned" or not is_repeated(read):
                continue
            if stability.is_rebound(read) or (stability.is_changed(read) and not stability.steps_change(read.value)):
                self._freeze_read(read)
        for read in filter(is_repeated, self.facts.reads[execution]):
            self._check_regularizer(read)
            if self.changes.is_own_count(read, execution) and stability.is_rebound(read):
                self._freeze_read(read)
            if stability.steps_change(read.value) and stability.is_changed(read) and not self._is_passed_on(read):
                self._freeze_read(read)

    def _check_regularizer(self, read: Read) -> None:
        """It is called when the losses are collected, so it would see what graph code binds after its variable."""
        if read.frame.direct or not _is_regularizer(read.frame):
            return
        facts = self.facts
        own = (held for held in facts.contents(read.value) if facts.units.in_step(getattr(held, "creator", None)))
        changes = [*facts.bindings_of(read), *(change for held in own for change in getattr(held, "mutations", ()))]
        if any(change.time > read.time and facts.units.in_step(change.execution) for change in changes):
            refuse(read, f"`{read.name}` changes after this regularizer is made; bind it as a default argument")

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
        if node is not read.node and (call := call_of(node, read.file)):
            node = receiver if self.facts.held_nodes(read.value, "variable") else call
        if not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            self.freeze(read, node)

    def freeze(self, event: Event, node: ast.AST) -> None:
        unit, file = self.facts.units.of(event.execution), event.file
        assert unit
        if (frame := self.changes.call_around(event)) and frame.call and frame.call_file:
            node, file = frame.call, frame.call_file
        parent = file.parents.get(node)
        if isinstance(parent, ast.withitem) or not isinstance(node, ast.expr):
            refuse(event, "this does host work, such as reading a file, in the middle of graph code; move it before")
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            refuse(
                event, "this changes a setting in the middle of graph code, as each trace would again; set it before"
            )
        if not isinstance(parent, ast.Expr):
            self.frozen[node] = file
        elif self.changes.changes_own_object(event.execution):
            refuse(event, "this changes, at random, an object that each trace makes anew; do it before the graph code")
        elif self._uses_the_record(parent):  # Skipping it would give its place in the record to the next call.
            self.frozen[node] = file
        else:
            self.first_only[parent] = file
        self.mark(unit, event.time)

    def _uses_the_record(self, statement: ast.stmt) -> bool:
        facts, executions = self.facts, self.facts.executions[statement]
        calls = [call for one in executions for call in facts.between(facts.trace.api_calls, one)]
        if not (recorded := [call for call in calls if "records" in call.row.traits]):
            return False
        made = (node for one in executions for node in facts.between(facts.trace.nodes, one) if node in facts.live)
        if any(node.op != "collection" and not any(one.startswith("reads:") for one in node.traits) for node in made):
            refuse(recorded[0], "this makes tensors in a statement that must act only once; name them before it")
        return True

    def _do_once(self, change: Event, execution: Execution) -> None:
        statement, added = change.execution, getattr(change, "added", ())
        if self.changes.call_around(change):
            return self.freeze(change, change.node)
        if not isinstance(statement.node, ast.Expr | ast.Assign | ast.AugAssign | ast.Delete):
            refuse(change, "this changes a Python object that outlives the graph code; do it in a statement of its own")
        if (
            isinstance(change.node, ast.Call)
            and not isinstance(change.file.parents[change.node], ast.Expr)
            and not added
        ):
            return self.freeze(change, change.node)  # As in `layer(x, sizes.pop())`.
        made = [node for node in self.facts.nodes[execution] if statement.covers(node.time)]
        makes_only_state = bool(made) and self.facts.live.isdisjoint(made)
        stores_variables = bool(made and added) and all(getattr(value, "kind", "") == "variable" for value in added)
        if self.changes.replaces_later_item(change):
            refuse(change, "each trace would put this variable back in the place of a later one; give each its own key")
        if (makes_only_state or stores_variables) and isinstance(statement.node, ast.Assign):
            return None  # Storing the same variable under the same key again changes nothing.
        if makes_only_state and isinstance(statement.node, ast.Expr):
            self.once[statement.node.value] = statement.file
        elif made or any(map(self.facts.holds_traced, added)):
            cause = "this stores a tensor in a container that outlives the graph code"
            refuse(change, f"{cause}; return the tensor instead")
        elif self.changes.changes_remade_object(statement, execution):
            refuse(change, "this also changes an object that each trace makes anew; give each change a statement")
        elif self._uses_the_record(statement.node):
            refuse(change, "this looks up variables in a statement that must act only once; name them before it")
        else:
            self.first_only[statement.node] = statement.file
        return self.mark(self.facts.units.by_node[execution.node], change.time)


def _is_regularizer(frame: Frame) -> bool:
    """It is given to the call that makes the variable, or written out where a layer or a scope takes it."""
    given = [*getattr(frame.call, "keywords", ()), frame.file.parents.get(frame.node)]
    return any(isinstance(one, ast.keyword) and (one.arg or "").endswith("regularizer") for one in given)


def has_slots(value: object) -> bool:
    """Any object of TensorFlow's may have variables, but for plain gradient descent."""
    return isinstance(value, Special) and (value.row is None or value.row.target != "support.GradientDescent")


def _host_expression(node: ast.AST, file: File) -> ast.AST:
    """The whole of `x.get_shape().as_list()[1]`, from any part of it."""
    for parent in file.ancestors(node):
        if not (isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node) and not call_of(node, file):
            break
        node = parent
    return node
