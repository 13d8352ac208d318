"""Joins a region to the one that it only post-processes, so that one method gives several values.

The steps that do not want those values compute them too when functions are off. So only ops that cannot fail qualify.
"""

from __future__ import annotations

import ast
from collections.abc import Set
from dataclasses import replace

from migrator.analyse.sources import dotted_parts
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.units import Unit
from migrator.plan.methods.regions import Region
from migrator.plan.methods.statements import Statements

# Each takes one tensor, of any size that its static shape allows.
_HARMLESS = (
    "argmax",
    "cast",
    "identity",
    "reduce_mean",
    "reduce_sum",
    "round",
    "sigmoid",
    "softmax",
    "tanh",
    "to_float",
)


def join_tails(regions: list[Region], statements: Statements) -> list[Region]:
    joined: list[Region] = []
    for region in regions:
        heads = (at for at, head in enumerate(joined) if _is_tail(region, head, statements))
        if (at := next(heads, None)) is None:
            joined.append(region)
        else:
            joined[at] = replace(joined[at], units=[*joined[at].units, *region.units])
    return joined


def only_renames(region: Region, flow: Dataflow) -> bool:
    """Whether it just gives tensors other names, which no step uses."""
    statements = [unit.node for unit in region.units]
    if region.users or not all(isinstance(one, ast.Assign) and dotted_parts(one.value) for one in statements):
        return False
    facts, executions = flow.facts, [execution for unit in region.units for execution in unit.executions]
    symbols = [facts.symbols.of(made) for one in executions for made in facts.definitions[one]]
    is_idle = not any(facts.nodes[one] or facts.mutations[one] for one in executions)
    return is_idle and all(symbol.kind == "local" and not symbol.reads for symbol in symbols)


def _is_tail(region: Region, head: Region, statements: Statements) -> bool:
    if head.cls is not region.cls or head.is_late or region.is_late or not frozenset() < region.users < head.users:
        return False
    subgraphs = [subgraph for step, _ in head.users for subgraph in step.subgraphs]
    if any(subgraph.cut or subgraph.unasked for subgraph in subgraphs):
        return False
    made = [node for unit in region.units for node in statements.facts.nodes_of(unit)]
    taken = {tensor.site for node in made for tensor in node.inputs if tensor not in made}
    if any(subgraph.run and not taken <= {node.site for node in subgraph.nodes} for subgraph in subgraphs):
        return False  # A step that does not evaluate a tensor may lack its inputs, and then has None for it.
    inside, attributes = {*head.units, *region.units}, statements.attributes
    if not statements.recorded.isdisjoint(region.units) or not inside.isdisjoint(attributes.flags):
        return False
    return all(_is_harmless(unit, head.units[0], inside, statements.flow) for unit in region.units)


def _is_harmless(unit: Unit, first: Unit, inside: Set[Unit], flow: Dataflow) -> bool:
    """Whether it can run wherever `first` does: it stands beside that, and needs only the tensors of `inside`."""
    facts, statement = flow.facts, unit.node
    if not isinstance(statement, ast.Assign) or not isinstance(first.node, ast.stmt) or statement in flow.guards.tested:
        return False
    if statement not in first.file.block_of(first.node) or len(unit.executions) != len(first.executions):
        return False
    if any(map(facts.callees.get, ast.walk(statement))):
        return False
    written = facts.written(unit)
    if any(made.node not in ast.walk(statement) for one in written for made in one.definitions):
        return False  # A step may still need the value that the name had before.
    if any(facts.mutations[one] for one in unit.executions) or any(one.kind == "kept" for one in written):
        return False  # Or the one that a container or an object held.
    for execution in unit.executions:
        hosts = (one for one in flow.deps.operands[execution] if one.kind != "computed")
        if execution.skippable or any(
            one.read.name != "self" and one.node not in facts.trace.references for one in hosts
        ):
            return False
        earlier = {facts.units.of(one) for one, _ in flow.deps.after[execution]}
        if not earlier <= inside or not all(isinstance(one and one.node, ast.Assign) for one in earlier):
            return False
    return all(node.op.rpartition(".")[2] in _HARMLESS and len(node.inputs) == 1 for node in facts.nodes_of(unit))
