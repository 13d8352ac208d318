"""Step code runs again for every trace, but TensorFlow 1 ran it once. This keeps its host work to that once."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections.abc import Collection

from migrator.analyse.sources import File, dotted_parts
from migrator.analyse.trace import Event, Execution, Frame, Read
from migrator.analyse.values import (
    FOREVER,
    Api,
    External,
    Function,
    Holder,
    Host,
    Instance,
    Node,
    Seq,
    Special,
    Value,
    options,
    upstream,
)
from migrator.plan.edits import Edits, Guard, use
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.needs import Needs, frames_between
from migrator.plan.flow.units import Unit
from migrator.plan.replay.effects import Effects
from migrator.plan.replay.guards import Guards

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


class Replay:
    def __init__(self, facts: Facts, needs: Needs, demands: list[Demand], reinitializes: bool) -> None:
        self.facts, self.needs, self.reinitializes = facts, needs, reinitializes
        self.last_use: dict[Execution, int] = {}
        for demand in demands:
            assert demand.run
            for execution in demand.all_executions:
                self.last_use[execution] = max(
                    self.last_use.get(execution, 0), FOREVER if demand.run.is_deferred else demand.run.time
                )
        self.frozen: dict[ast.AST, File] = {}
        self.listed: set[ast.AST] = set()  # iterators, frozen as lists
        self.once: dict[ast.AST, File] = {}
        self.first_only: dict[ast.stmt, File] = {}
        self.recorded: set[Unit] = set()  # whose method must keep a record
        self.built: set[Unit] = set()  # that must also run, once, where they stood
        self.moments: list[int] = []  # when something is recorded
        self._graph_times = sorted(
            [node.time for node in facts.trace.nodes] + [one.time for one in facts.trace.specials]
        )

    def is_rebound(self, read: Read) -> bool:
        """Whether the name has another value by the time that a step reads it."""
        outer = self.facts.outermost(read.execution)
        until = self.last_use.get(outer, 0) if outer else 0
        later = self.facts.bindings_of(read)
        if any(read.time < time < until for time in self.facts.trace.deletions.get((read.owner, read.name), ())):
            return True
        return any(
            read.time < one.time < until and (one.value is not read.value or isinstance(one.value, Host))
            for one in later
        )

    def is_changed(self, read: Read) -> bool:
        outer = self.facts.outermost(read.execution)
        until = self.last_use.get(outer, 0) if outer else 0
        for held in self.facts.contents(read.value, read.time):
            if isinstance(held, Host) and any(
                read.time < change.end < until and not self._is_counting(change) for change in held.root.changes
            ):
                return True
            if isinstance(held, Api | External):
                name = ".".join([held.name, *dotted_parts(chain_around(read))[1:], ""])
                times = (
                    time
                    for owner, listed in self.facts.trace.settings.items()
                    if name.startswith(f"{owner}.")
                    for time in listed
                )
                if any(read.time < time < until for time in times):
                    return True
            if is_iterator(held) and not self.facts.units.in_step(held.creator):  # type: ignore[attr-defined]
                return not is_stepped_through(read)
            if isinstance(held, Holder) and any(read.time < change.time < until for change in held.mutations):
                return True
        return False

    def is_changed_by_steps(self, value: Value) -> bool:
        """Whether it is a host container that graph code changes, such as a list of sizes that it pops."""
        if not isinstance(value, Holder) or self.facts.units.in_step(value.creator):
            return False
        return any(self.facts.units.in_step(one.execution) for one in value.mutations)

    def _is_counting(self, change: Execution) -> bool:
        return (
            self.facts.units.in_step(change)
            and isinstance(change.node, ast.AugAssign)
            and isinstance(change.node.target, ast.Name)
        )

    def plan(
        self, units: list[Unit], guards: Guards, effects: Effects, watches_slots: bool, hoisted: Collection[ast.AST]
    ) -> None:
        self._hoisted = hoisted
        read_keys = self._collections_read()
        for unit in units:
            for execution in unit.executions:
                self._plan_host_work(unit, execution)
                self._plan_state(unit, execution, watches_slots, read_keys)
                if any(node.site in effects.labels for node in self.facts.nodes[execution]) and unit in self.built:
                    self.recorded.add(unit)
        for unit in self.facts.units.by_node.values():
            for execution in unit.executions if unit.role == "loose" else ():
                for node in self.facts.nodes[execution]:
                    if node.kind == "variable":
                        self._plan_initial_value(node, execution)
        for found in guards.static_uses:
            self._freeze(found, _host_expression(found.node, found.file))
        self._mark_passers(units)
        self.moments.sort()

    def _mark_passers(self, units: list[Unit]) -> None:
        """A wrapper is written once, so every unit that passes through it must keep a record."""
        sites: dict[ast.AST, File] = {**self.frozen, **self.once, **self.first_only}  # type: ignore[dict-item]
        held = set(units)
        for statement in {file.statement_of(node) for node, file in sites.items()}:
            for execution in self.facts.executions[statement]:
                if (unit := self.facts.units.of(execution)) in held and unit:
                    self._mark(unit, execution.start)

    def _collections_read(self) -> bool:
        reads = any(trait.startswith("reads:") for call in self.facts.trace.api_calls for trait in call.row.traits)
        return reads or any(node.op == "collection" for node in self.facts.trace.nodes)

    def _mark(self, unit: Unit, time: int, built: bool = True) -> None:
        self.recorded.add(unit)
        self.moments.append(time)
        if built:
            self.built.add(unit)

    def _plan_state(self, unit: Unit, execution: Execution, watches_slots: bool, collections_read: bool) -> None:
        facts = self.facts
        for node in facts.nodes[execution]:
            if node.kind == "variable":
                self._mark(unit, node.time)
                self._plan_initial_value(node, execution)
            elif node.op in ("minimize", "apply_gradients") and watches_slots and self._has_slots(node):
                self.built.add(unit)
            elif node.op in ("average.apply", "scipy", "collection", "collected"):
                self._mark(unit, node.time)
        for call in facts.api_calls[execution]:
            traits = call.row.traits
            if "records" in traits or call.row.name == "tf.name_scope":
                self.moments.append(call.time)
            if "adds:losses" in traits and not collections_read:
                continue
            if (
                "scopes" in traits
                or "records" in traits
                and ("calls" not in traits and "random" not in traits or call.seeded)
            ):
                self._mark(unit, call.time, built=not call.seeded or "scopes" in traits)
        for special in facts.specials[execution]:
            if special.kind not in _STATELESS and special.site not in self._hoisted and not _is_plain_descent(special):
                self._mark(unit, special.time, built=special.kind != "optimizer")
            if special.kind in ("saver", "writer") and special.site and special.execution:
                self.once[special.site] = special.execution.frame.file
        for need in self.needs.of[execution]:  # It must not be traced before what sets the attribute.
            if need.kind == "host" and any(
                facts.units.of(one.execution) in self.built for one in need.read.definitions
            ):
                self.built.add(unit)
        for definition in facts.definitions[execution]:
            slot = facts.slots.of(definition)
            if slot.kind in ("kept", "owned") and not facts.holds_traced(definition.value):
                is_traced = any(facts.holds_traced(one.value) for one in slot.definitions)
                if not is_traced and any(facts.outermost(read.execution) is not execution for read in slot.reads):
                    self.built.add(unit)

    def _has_slots(self, node: Node) -> bool:
        uses = [
            one.value
            for one in self.facts.trace.inspections
            if one.node is node.site and isinstance(one.value, Special)
        ]
        return not all(map(_is_plain_descent, uses))

    def _plan_initial_value(self, variable: Node, execution: Execution) -> None:
        """What is computed for it before the call that creates it must be computed outside the trace too."""
        for node in upstream(variable.initial):
            inside = variable.started <= node.time and variable.op == "tf.Variable"
            if (
                node.kind == "tensor"
                and not inside
                and "inner" not in node.traits
                and self.facts.units.in_step(node.execution)
            ):
                if node in variable.initial or "random" in node.traits:
                    self._make_once(node, variable)

    def _make_once(self, node: Node, variable: Node) -> None:
        file = node.execution.frame.file
        unit = self.facts.units.of(node.execution)
        if any(other.site is node.site and other in self.facts.live for other in self.facts.trace.nodes):
            refuse(
                node, "this makes an initial value in one call and a tensor of the model in another; split it in two"
            )
        if unit and isinstance(node.site, ast.expr):
            self.once[node.site] = file
            self._mark(unit, node.time)
        for operand in node.inputs:
            if (
                operand.kind == "tensor"
                and self.facts.units.in_step(operand.execution)
                and not node.started <= operand.time
            ):
                self._make_once(operand, variable)

    def _plan_host_work(self, unit: Unit, execution: Execution) -> None:
        facts = self.facts
        # An initial value is computed once anyway, unless the variable is initialized again.
        spans = [
            (n.started, n.time)
            for n in facts.nodes[execution]
            if n.op == "tf.Variable" and not (self.reinitializes and n.initial)
        ]

        def is_repeated(time: int) -> bool:
            return not any(start <= time <= end for start, end in spans)

        for event in facts.host_effects[execution]:
            if is_repeated(event.time) and not any(one.site is event.node for one in facts.specials[execution]):
                self._freeze(event, event.node)
        for need in self.needs.of[execution]:
            if need.kind == "host" and not need.lexical and is_repeated(need.read.time) and need.slot.kind != "owned":
                if (
                    self.is_rebound(need.read)
                    or self.is_changed(need.read)
                    and not self.is_changed_by_steps(need.read.value)
                ):
                    self._freeze_read(need.read)
        for read in facts.reads[execution]:
            if is_repeated(read.time) and self._reads_own_count(read, execution):
                self._freeze_read(read)
            if (
                self.is_changed_by_steps(read.value)
                and is_repeated(read.time)
                and self.is_changed(read)
                and not self._is_passed_on(read)
            ):
                self._freeze_read(read)
        for found in facts.inspections[execution]:
            if found.how == "set" and isinstance(found.value, Function):
                refuse(found, "this keeps state on a function, which each trace would change again; keep it in a dict")
            if found.how == "hasattr" and not facts.units.in_step(getattr(found.value, "creator", None)):
                self._freeze(found, found.node)
        outer_hosts = {
            one.root for read in facts.outer_reads(execution) for one in options(read.value) if isinstance(one, Host)
        }
        for change in (change for host in outer_hosts if host.origin.startswith("numpy.") for change in host.changes):
            if (
                execution.covers(change.start)
                and is_repeated(change.start)
                and not self._host_call(Event(change.node, change.file, change, change.frame, change.start))
            ):
                refuse(
                    change, "this changes the caller's array in place, which each trace would do again; change a copy"
                )
        changes: list[Event] = [
            one for one in facts.inspections[execution] if one.how == "change" and one.value in outer_hosts
        ]
        changes += [
            one
            for one in facts.mutations[execution]
            if not facts.units.in_step(one.holder.creator)
            or not facts.holds_traced(one.holder)
            and self._is_kept(one.holder, execution)
        ]
        for definition in facts.definitions[execution]:
            if facts.slots.of(definition).kind in ("kept", "owned") and not facts.holds_traced(definition.value):
                later = facts.rebindings[definition.owner, definition.name]
                overwritten = any(one.time > execution.end and one.value is not definition.value for one in later)
                continued = any(
                    read.name == definition.name and read.owner is definition.owner
                    for read in facts.outer_reads(execution)
                )
                is_step = isinstance(definition.execution.node, ast.AugAssign) and continued
                if (
                    is_step
                    or overwritten
                    and not facts.is_lexical(definition)
                    and not facts.held_nodes(definition.value, "variable")
                ):
                    changes.append(
                        Event(
                            definition.node,
                            definition.file,
                            definition.execution,
                            definition.execution.frame,
                            definition.time,
                        )
                    )
        for change in changes:
            if is_repeated(change.time):
                self._do_once(change, execution)

    def _reads_own_count(self, read: Read, execution: Execution) -> bool:
        """Whether it reads host state that this unit has just advanced, which a later trace will not advance again."""
        if self.facts.slots.of(read).kind not in ("kept", "owned") or self.facts.holds_traced(read.value):
            return False
        own = [one for one in read.definitions if execution.covers(one.time)]
        events = [Event(one.node, one.file, one.execution, one.execution.frame, one.time) for one in own]
        return any(
            isinstance(one.execution.node, ast.AugAssign) or self._host_call(one) for one in events
        ) and self.is_rebound(read)

    def _is_passed_on(self, read: Read) -> bool:
        """Whether the mention only gives the object another name."""
        parent = read.file.parents[read.node]
        parent = read.file.parents[parent] if isinstance(parent, ast.keyword) else parent
        is_own_call = isinstance(parent, ast.Call) and parent not in self.facts.trace.foreign_calls
        return is_own_call or isinstance(parent, ast.Assign | ast.AugAssign | ast.Return)

    def _is_kept(self, holder: Holder, execution: Execution) -> bool:
        """Whether an earlier unit made it and keeps it between traces."""
        maker = self.facts.outermost(holder.creator)
        if maker is None or maker is execution:
            return False
        return any(
            one.value is holder and self.facts.slots.of(one).kind != "local" for one in self.facts.definitions[maker]
        )

    def _host_call(self, event: Event) -> Frame | None:
        """The outermost call around `event` that has nothing to do with the graph."""
        outer = self.facts.outermost(event.execution)
        assert outer
        for frame in frames_between(outer, event.frame):
            touches = bisect_left(self._graph_times, frame.start) != bisect_left(self._graph_times, frame.end)
            holds = any(
                isinstance(one, Node | Instance) for result in frame.results for one in self.facts.contents(result)
            )
            is_method = frame.instance is not None and self.facts.units.in_step(frame.instance.creator)
            if not touches and not holds and not is_method and frame.direct and isinstance(frame.call, ast.Call):
                if not any(
                    self.facts.units.in_step(one.holder.creator)
                    and one.holder.creator
                    and one.holder.creator.start < frame.start <= one.time <= frame.end
                    for one in self.facts.mutations[outer]
                ):
                    return frame
        return None

    def _freeze_read(self, read: Read) -> None:
        node = read.node
        while isinstance(parent := read.file.parents.get(node), ast.Attribute | ast.Subscript) and parent.value is node:
            node = parent
        if isinstance(parent, ast.Call) and parent.func is node and node is not read.node:
            node = parent if not self.facts.held_nodes(read.value, "variable") else node.value  # type: ignore[attr-defined]
        if is_iterator(read.value) and node is read.node:
            self.listed.add(node)
        if not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            self._freeze(read, node)

    def _freeze(self, event: Event, node: ast.AST) -> None:
        unit = self.facts.units.of(event.execution)
        assert unit
        file = event.file
        if frame := self._host_call(event):
            assert frame.call and frame.call_file
            node, file = frame.call, frame.call_file
        parent = file.parents.get(node)
        if isinstance(parent, ast.withitem) or not isinstance(node, ast.expr):
            refuse(event, "this does host work, such as reading a file, in the middle of graph code; move it before")
        if isinstance(parent, ast.Expr):
            if self._changes_own_object(event.execution):
                refuse(
                    event, "this changes, at random, an object that each trace makes anew; do it before the graph code"
                )
            self.first_only[parent] = file
        else:
            self.frozen[node] = file
        self._mark(unit, event.time)

    def _changes_own_object(self, statement: Execution) -> bool:
        unit = self.facts.outermost(statement)
        changed = [
            one.holder.creator.start
            for one in self.facts.between(self.facts.trace.mutations, statement)
            if one.holder.creator
        ]
        changed += [
            one.value.born
            for one in self.facts.between(self.facts.trace.inspections, statement)
            if isinstance(one.value, Host) and one.how == "change"
        ]
        return unit is not None and any(unit.start <= born < statement.start for born in changed)

    def _do_once(self, change: Event, execution: Execution) -> None:
        if self._host_call(change):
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
        if made and isinstance(statement.node, ast.Assign) and not any(node in self.facts.live for node in made):
            return  # Storing the same variable under the same key again changes nothing.
        if made and isinstance(statement.node, ast.Expr) and not any(node in self.facts.live for node in made):
            self.once[statement.node.value] = statement.file
        elif made or any(self.facts.holds_traced(value) for value in getattr(change, "added", ())):
            refuse(
                change, "this stores a tensor in a container that outlives the graph code; return the tensor instead"
            )
        else:
            self.first_only[statement.node] = statement.file
        self._mark(self.facts.units.by_node[execution.node], change.time)

    def executions_that_record(self, executions: list[Execution]) -> set[Execution]:
        return {one for one in executions if bisect_left(self.moments, one.start) != bisect_left(self.moments, one.end)}

    def edit(self, edits: Edits) -> None:
        outer = {**self.first_only, **self.once, **self.frozen}
        for wrapper, sites in (("frozen", self.frozen), ("once", self.once)):
            for node, file in sites.items():
                if not any(one in outer for one in file.ancestors(node)) and not (
                    wrapper == "frozen" and node in self.once
                ):
                    if node in self.listed:
                        edits.wrap(node, "list(")
                    edits.wrap(node, f"{use(wrapper)}(lambda: ")
        for statement in self.first_only:
            guard = edits.guarded.setdefault(statement, Guard([]))
            guard.headers.append(f"if {use('first_call')}():")


def _is_plain_descent(special: Special) -> bool:
    return special.row is not None and special.row.target == "support.GradientDescent"


def _host_expression(node: ast.AST, file: File) -> ast.AST:
    """The whole of `x.get_shape().as_list()[1]`, from any part of it."""
    while True:
        parent = file.parents[node]
        if not (
            getattr(parent, "value", None) is node
            and isinstance(parent, ast.Attribute | ast.Subscript)
            or getattr(parent, "func", None) is node
        ):
            return node
        node = parent


def chain_around(read: Read) -> ast.AST:
    """The longest run of attributes that starts at the read, short of a method that is called."""
    node, parents = read.node, read.file.parents
    while isinstance(parent := parents.get(node), ast.Attribute):
        if getattr(parents.get(parent), "func", None) is parent:
            break
        node = parent
    return node


def is_iterator(value: Value) -> bool:
    """One that a first trace would use up."""
    return isinstance(value, Seq) and value.kind == "iterator"


def is_stepped_through(read: Read) -> bool:
    return getattr(getattr(read.file.parents[read.node], "func", None), "id", "") == "next"
