"""Decides whether a unit goes with its run or into a model, and refuses what can go to neither."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.trace import Definition, Event, Execution
from migrator.analyse.values import Host, nodes_in
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.models.captures import Captures
from migrator.plan.restate.branches import separate_branches, touches_step
from migrator.plan.restate.expressions import name_part, separate_targets
from migrator.plan.retries import Split

_LASTING = ("input", "variable")  # the kinds of node that are made once for many runs


def check_loose_nodes(facts: Facts) -> None:
    """Each tensor that matters must be built within a unit."""
    for node in facts.trace.nodes:
        if node in facts.live and node.kind != "input" and facts.units.of(node.execution) is None:
            name_part(node, facts.trace, facts.units.open)
            refuse(
                node,
                "this builds a tensor inside a statement that also makes a placeholder or a model, or returns; "
                "give it a statement of its own",
            )


def units_that_go_with_their_run(computing: list[Unit], demands: list[Demand], facts: Facts) -> set[Unit]:
    """Ops that a function or a loop builds anew for the run that follows belong to that run's step."""
    builders = {
        execution.frame.node
        for node in facts.trace.nodes
        if node.kind in _LASTING
        for execution in node.execution.chain()
    }
    beside_run: dict[Unit, list[bool]] = defaultdict(list)
    for demand in demands:
        around_run = set(demand.run.execution.chain()) if demand.run else set()
        for execution in demand.executions:
            in_frame = demand.run is not None and demand.run.frame is execution.frame
            beside_run[facts.units.by_node[execution.node]].append(in_frame and _same_round(execution, around_run))
    candidates = [
        unit
        for unit in computing
        if beside_run[unit]
        and all(beside_run[unit])
        and _is_built_anew(unit, builders, facts)
        and not _makes_state(unit, facts)
    ]
    return _self_contained(candidates, facts)


def _same_round(execution: Execution, around_run: set[Execution]) -> bool:
    """Whether it lies in the same branch as the run, and in the same pass of each loop."""
    blocks = [outer for outer in _blocks_around(execution) if not isinstance(outer.node, ast.With | ast.Try)]
    return around_run.issuperset(blocks)


def _blocks_around(execution: Execution) -> list[Execution]:
    return [outer for outer in execution.chain() if outer is not execution and outer.frame is execution.frame]


def _is_built_anew(unit: Unit, builders: set[ast.AST], facts: Facts) -> bool:
    """Whether it is in a function or a loop that makes no input and no variable."""
    if unit.frame.function is not None and unit.frame.node not in builders:
        return True
    for outer in _blocks_around(unit.executions[0]):
        if outer.repeats and not any(node.kind in _LASTING for node in facts.between(facts.trace.nodes, outer)):
            return True
    return False


def _makes_state(unit: Unit, facts: Facts) -> bool:
    for execution in unit.executions:
        if any(special.kind not in ("controls", "name_scope") for special in facts.specials[execution]):
            return True
        if any(node.kind == "variable" for node in facts.nodes[execution]):
            return True
    return False


def _self_contained(candidates: list[Unit], facts: Facts) -> set[Unit]:
    """The largest set of them that binds only plain names, which only the set and the fetches mention."""
    sharers: dict[Unit, set[Unit | None]] = {}
    for unit in candidates:
        slots = _bound_slots(unit, facts)
        if not any(slot.is_attribute for slot in slots):
            mentioning = {facts.units.of(read.execution) for slot in slots for read in slot.reads}
            mentioning |= {facts.units.of(made.execution) for slot in slots for made in slot.definitions}
            sharers[unit] = {other for other in mentioning if other is None or other.role != "fetch"}
    found = set(sharers)
    while leaking := {unit for unit in found if not sharers[unit] <= found}:
        found -= leaking
    return found


def _bound_slots(unit: Unit, facts: Facts) -> set[Slot]:
    definitions = [definition for execution in unit.executions for definition in facts.definitions[execution]]
    return {facts.slots.of(definition) for definition in definitions if facts.is_lexical(definition)}


def split_mixed_statements(computing: list[Unit], facts: Facts) -> None:
    """Of a statement that also prepares data for host code, only the graph code moves."""
    for unit in computing:
        separate_targets(unit, facts)
        if not isinstance(unit.node, ast.If) or not all(execution.undecided for execution in unit.executions):
            continue
        children = [*unit.node.body, *unit.node.orelse]
        on_host = [one for child in children for one in facts.executions[child] if not touches_step(one, facts)]
        if any(_serves_host_code(execution, facts) for execution in on_host) and not _may_run_again(unit):
            raise Split(unit.node)


def _serves_host_code(execution: Execution, facts: Facts) -> bool:
    trace = facts.trace
    if any([facts.between(trace.nodes, execution), facts.between(trace.specials, execution)]):
        return False
    slots = [facts.slots.of(made) for made in facts.between(trace.definitions, execution) if facts.is_lexical(made)]
    plain = [
        slot for slot in slots if slot.kind == "owned" and not any(nodes_in(one.value) for one in slot.definitions)
    ]
    return any(not facts.units.in_step(read.execution) for slot in plain for read in slot.reads)


def _may_run_again(unit: Unit) -> bool:
    return len(unit.executions) > 1 or any(outer.repeats for outer in unit.executions[0].chain())


def keep_host_work_in_place(computing: list[Unit], with_run: set[Unit], facts: Facts) -> None:
    """What goes with a run is traced, or executed, at the run; it must not change the host's own state."""
    held = set(computing) - with_run
    fetching = [unit for unit in facts.units.by_node.values() if unit.role == "fetch"]
    running = {run.frame.node for run in facts.trace.runs}
    for unit in [*computing, *fetching]:
        change = _first_host_change(unit, held, facts)
        is_beside_runs = unit.frame.function is not None and unit.frame.node in running
        acts_at_run = unit in with_run and any(facts.host_effects[execution] for execution in unit.executions)
        if (change and is_beside_runs) or acts_at_run:
            separate_branches(unit.executions, facts)
        if change and unit not in held:
            refuse(
                change,
                "this changes Python state in the middle of building a run's fetches; do it in a statement of its own",
            )


def _first_host_change(unit: Unit, held: set[Unit], facts: Facts) -> Event | Definition | None:
    for execution in unit.executions:
        for mutation in facts.mutations[execution]:
            creator = facts.units.of(mutation.holder.creator)
            if creator is None or not creator.in_step or (creator in held and unit not in held):
                return mutation
        for use in facts.inspections[execution]:
            if use.how == "change" and isinstance(use.value, Host) and use.value.born < execution.start:
                return use
        for definition in facts.definitions[execution]:
            if facts.slots.of(definition).kind in ("kept", "owned") and not facts.holds_traced(definition.value):
                return definition
    return None


def find_homes(held: list[Unit], captures: Captures) -> None:
    """Gives each unit its model, and the model the names that must outlive a step."""
    facts, homes = captures.facts, captures.homes
    for execution in (execution for unit in held for execution in unit.executions):
        home = homes.of_unit(execution)
        for definition in facts.definitions[execution]:
            slot = facts.slots.of(definition)
            if slot.kind != "owned":
                continue
            if not captures.can_own(slot):
                refuse(
                    definition,
                    f"`{definition.name}` is set by graph code and also bound elsewhere; give one of them another name",
                )
            captures.own(slot, home)
    for run in facts.trace.runs:
        instance = run.frame.instance
        if not homes.all and instance is not None and instance in facts.units.models:
            homes.of_place(instance)
