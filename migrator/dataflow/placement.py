"""Whether a unit goes with its run or into a model, and the statements that can do neither as a whole."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Set

from migrator.analyse.trace import Definition, Event, Execution
from migrator.analyse.values import Host, Node, Value, nodes_in, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import Cause, Obstacle, problem_at, refuse
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.symbols import LASTING
from migrator.dataflow.units import Unit

_MADE_ONCE = ("input", "variable")  # the kinds of node that serve many runs


def mixed_statements(facts: Facts) -> Iterator[Obstacle]:
    """Each tensor that matters must be built within a unit. Of one that also serves the host, only a part moves."""
    cause = "this builds a tensor inside a statement that also makes a placeholder or a model, or returns"
    for node in facts.trace.nodes:
        if node in facts.live and node.kind != "input" and facts.units.of(node.execution) is None:
            problem = problem_at(node, f"{cause}; give it a statement of its own")
            yield Obstacle(Cause.TENSOR_IN_OPEN_CODE, node, problem)
    for unit in facts.units.with_role("compute"):
        first, *others = unit.executions
        if isinstance(unit.node, ast.Assign) and isinstance(unit.node.value, ast.Tuple):
            if len({_needs(made.value, facts) for made in facts.definitions[first] if facts.is_lexical(made)}) > 1:
                yield Obstacle(Cause.MIXED_ASSIGNMENT, unit)
        elif isinstance(unit.node, ast.If) and first.undecided and not others:
            inner = (one for child in [*unit.node.body, *unit.node.orelse] for one in facts.executions[child])
            on_host = (execution for execution in inner if not touches_step(execution, facts))
            if not any(outer.repeats for outer in first.chain()) and any(_serves_host(one, facts) for one in on_host):
                yield Obstacle(Cause.MIXED_CONDITION, unit)


def _needs(value: Value, facts: Facts) -> tuple[bool, frozenset[Node]]:
    """Whether a step must compute it, and from which inputs."""
    return facts.holds_traced(value), frozenset(node for node in upstream(nodes_in(value)) if node.kind == "input")


def touches_step(execution: Execution, facts: Facts) -> bool:
    trace = facts.trace
    if any(node in facts.live and node.kind != "input" for node in facts.between(trace.nodes, execution)):
        return True
    values = [definition.value for definition in facts.between(trace.definitions, execution)]
    values += [value for mutation in facts.between(trace.mutations, execution) for value in mutation.added]
    return any(map(facts.holds_traced, values))


def _serves_host(execution: Execution, facts: Facts) -> bool:
    trace = facts.trace
    if any([facts.between(trace.nodes, execution), facts.between(trace.specials, execution)]):
        return False
    symbols = (facts.symbols.of(made) for made in facts.between(trace.definitions, execution) if facts.is_lexical(made))
    plain = (one for one in symbols if one.kind == "owned" and not nodes_in(*(made.value for made in one.definitions)))
    return any(not facts.units.in_step(read.execution) for symbol in plain for read in symbol.reads)


def units_of_runs(subgraphs: list[Subgraph], facts: Facts) -> set[Unit]:
    """The fetches, and the ops that a function or a loop builds anew for the run that follows."""
    made_once = (node.execution for node in facts.trace.nodes if node.kind in _MADE_ONCE)
    builders = {outer.frame.node for execution in made_once for outer in execution.chain()}
    beside_run: dict[Unit, list[bool]] = defaultdict(list)
    for subgraph in subgraphs:
        run = subgraph.its_run
        around_run = set(run.execution.chain())
        for execution in subgraph.executions:  # It must lie in the run's branch, and in the same pass of each loop.
            blocks = (outer for outer in _blocks_around(execution) if not isinstance(outer.node, ast.With | ast.Try))
            is_beside = run.frame is execution.frame and around_run.issuperset(blocks)
            beside_run[facts.units.by_node[execution.node]].append(is_beside)
    beside = (unit for unit, answers in beside_run.items() if all(answers))
    candidates = [unit for unit in beside if _is_built_anew(unit, builders, facts) and not _makes_state(unit, facts)]
    return _self_contained(candidates, facts).union(facts.units.with_role("fetch"))


def _blocks_around(execution: Execution) -> list[Execution]:
    return [outer for outer in execution.chain() if outer is not execution and outer.frame is execution.frame]


def _is_built_anew(unit: Unit, builders: set[ast.AST], facts: Facts) -> bool:
    """Whether it is in a function or a loop that makes no input and no variable."""
    if unit.frame.function is not None and unit.frame.node not in builders:
        return True
    loops = (outer for outer in _blocks_around(unit.executions[0]) if outer.repeats)
    return any(all(node.kind not in _MADE_ONCE for node in facts.between(facts.trace.nodes, loop)) for loop in loops)


def _makes_state(unit: Unit, facts: Facts) -> bool:
    specials = (special for execution in unit.executions for special in facts.specials[execution])
    makes_object = any(special.kind not in ("controls", "name_scope") for special in specials)
    return makes_object or any(node.kind == "variable" for node in facts.nodes_of(unit))


def _self_contained(candidates: list[Unit], facts: Facts) -> set[Unit]:
    """The largest set of them that binds only plain names, which only the set and the fetches mention."""
    sharers: dict[Unit, set[Unit | None]] = {}
    for unit in candidates:
        symbols = facts.written(unit)
        if not any(symbol.is_attribute for symbol in symbols):
            mentioning = {facts.units.of(execution) for symbol in symbols for execution in symbol.executions}
            sharers[unit] = {other for other in mentioning if other is None or other.role != "fetch"}
    found = set(sharers)
    while leaking := {unit for unit in found if not sharers[unit] <= found}:
        found -= leaking
    return found


def check_host_work(with_run: Set[Unit], facts: Facts) -> None:
    """What goes with a run is traced, or executed, at the run; it must not change the host's own state."""
    message = "this changes Python state in the middle of building a run's fetches; do it in a statement of its own"
    for unit in (unit for unit in facts.units.by_node.values() if unit in with_run):
        if change := _first_host_change(unit, with_run, facts):
            refuse(change, message)


def _first_host_change(unit: Unit, with_run: Set[Unit], facts: Facts) -> Event | Definition | None:
    for execution in unit.executions:
        for mutation in facts.mutations[execution]:
            creator = facts.units.of(mutation.holder.creator)
            if creator is None or not creator.in_step:
                return mutation
            if creator.role == "compute" and creator not in with_run:
                return mutation
        for use in facts.inspections[execution]:
            if use.how == "change" and isinstance(use.value, Host) and use.value.born < execution.start:
                return use
        for definition in facts.definitions[execution]:
            if facts.symbols.of(definition).kind in LASTING and not facts.holds_traced(definition.value):
                return definition
    return None
