"""A step executes each of its units once, every time. This finds those that the program reached otherwise."""

from __future__ import annotations

import ast
from collections.abc import Set

from migrator.analyse.trace import Execution, Frame
from migrator.analyse.values import Instance, Special
from migrator.dataflow.dependencies import Dependencies, ModelObject
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import grouped
from migrator.dataflow.obstacles import Cause, Obstacle
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.units import Unit


def find_repeats(
    subgraphs: list[Subgraph], with_run: Set[Unit], facts: Facts, deps: Dependencies
) -> tuple[dict[Execution, list[Execution]], list[Obstacle]]:
    rounds: dict[Execution, list[Execution]] = {}
    in_loop: dict[tuple[Special, ast.AST], bool] = {}
    for unit in (unit for unit in facts.units.with_role("compute") if len(unit.executions) > 1):
        for model, alike in grouped(unit.executions, deps.model.__getitem__).items():
            for execution in alike:
                again = [one for one in alike if not one.frame.speculative and not one.excludes(execution)]
                if len(again) > 1 and not _is_rebuilt(execution, model, facts, in_loop):
                    rounds[execution] = again
    conditions = (unit for unit in facts.units.with_role("compute") if isinstance(unit.node, ast.If))
    mixed = (unit for unit in conditions if len({_uses_other_model(one, facts, deps) for one in unit.executions}) > 1)
    obstacles = [Obstacle(Cause.MIXED_CONDITION, unit) for unit in mixed]
    for subgraph in subgraphs:
        held = (one for one in subgraph.executions if facts.units.of(one) not in with_run)
        obstacles += [Obstacle(Cause.REPEATED, execution) for execution in held if execution in rounds]
    return rounds, obstacles


def _uses_other_model(execution: Execution, facts: Facts, deps: Dependencies) -> bool:
    makers = (facts.outermost(made.execution) for operand in deps.operands[execution] for made in operand.makers)
    own = deps.model[execution]
    return isinstance(own, Instance) and any(maker and deps.model[maker] != own for maker in makers)


def doubts_about(execution: Execution, shared: Set[Execution], facts: Facts, deps: Dependencies) -> list[Execution]:
    """The undecided statements around the execution that may pass it over. Those in `shared` do not count."""
    around = (one for one in execution.chain() if one is not execution and not isinstance(one.node, ast.Try))
    doubts, born_in = [one for one in around if one.undecided and one not in shared], birth(deps.model[execution])
    return [doubt for doubt in doubts if doubt in born_in or not _is_in_both_branches(execution, doubt, facts, deps)]


def _is_in_both_branches(execution: Execution, doubt: Execution, facts: Facts, deps: Dependencies) -> bool:
    """Whether the other branch of this `if` reaches the same statement for the same model, as surely."""
    if not isinstance(doubt.node, ast.If) or not execution.branches:
        return False
    *outer, (choice, way) = execution.branches
    if not doubt.covers(choice) or any(doubt.covers(earlier) for earlier, _ in outer):
        return False
    alike = (one for one in facts.units.by_node[execution.node].executions if not one.skippable)
    return any(
        one.branches == (*outer, (choice, 1 - way)) and deps.model[one] == deps.model[execution] for one in alike
    )


def _is_rebuilt(
    execution: Execution, model: ModelObject, facts: Facts, known: dict[tuple[Special, ast.AST], bool]
) -> bool:
    """Whether a loop holds the whole model and its runs, so that each round has a new one."""
    around = (one.node for one in execution.chain() if one is not execution and one.frame is execution.frame)
    loop = next((node for node in around if isinstance(node, ast.For | ast.While)), None)
    if isinstance(model, Instance) or loop is None:
        return False
    _, graph = model
    if (graph, loop) not in known:
        events = [node.execution for node in graph.nodes]
        events += [run.execution for run in facts.trace.runs if run.nodes and run.nodes[0].graph is graph]
        known[graph, loop] = all(any(outer.node is loop for outer in event.chain()) for event in events)
    return known[graph, loop]


def is_called_again(frame: Frame, facts: Facts) -> bool:
    """Whether the program may call this method more than once for one instance."""
    if frame.instance is None or frame.caller is None:
        return False
    calls = (call for call in facts.calls_of[frame.node] if call.instance is frame.instance and not call.speculative)
    return sum(not call.caller.excludes(frame.caller) for call in calls if call.caller) > 1


def birth(model: ModelObject) -> list[Execution]:
    """The statements that were executing when the model came to be."""
    maker = model.creator if isinstance(model, Instance) else model[0].frame and model[0].frame.caller
    return list(maker.chain()) if maker else []


def rivals(unit: Unit, facts: Facts) -> set[Unit]:
    """The other units that set the same locals."""
    symbols = (symbol for symbol in facts.written(unit) if symbol.kind == "local")
    makers = (facts.units.of(made.execution) for symbol in symbols for made in symbol.definitions)
    return {maker for maker in makers if maker and maker is not unit}
