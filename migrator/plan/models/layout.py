"""Places a new class. A script's set-up moves into `__init__` for as long as that changes nothing."""

from __future__ import annotations

import ast
from collections.abc import Container, Mapping, Sequence, Set
from dataclasses import dataclass

from migrator.analyse.sources import File, statements_in
from migrator.analyse.trace import Execution
from migrator.dataflow.facts import Facts
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.syntax import is_elif
from migrator.dataflow.units import Unit
from migrator.plan.data.models import Build, Line, Move
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.classes import ModelClass, ModelClasses
from migrator.plan.models.rising import can_rise, optimizers_from_constants
from migrator.plan.models.setups import local_symbols
from migrator.plan.models.sinking import Sinking


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    anchors: Mapping[ModelClass, ast.stmt]  # a new class takes this statement's place, or comes before it
    setups: Mapping[ModelClass, list[Line]]
    builds: Mapping[ast.AST, Sequence[Line]]  # those that no `__init__` took, by the statement that they follow


def place_classes(
    builds: Mapping[ast.AST, Sequence[Build]],
    removed: Set[ast.AST],
    flow: Dataflow,
    built: Set[Unit],
    classes: ModelClasses,
    attributes: Attributes,
) -> tuple[Layout, Attributes]:
    facts, attributes, builds, anchors, setups = flow.facts, attributes.copy(), dict(builds), {}, {}
    for cls in (cls for cls in classes.all if not cls.authors):
        units = [unit for unit in flow.held if classes.of_unit[unit.executions[0]] is cls]
        uses = [subgraph.its_run.execution for subgraph, (_, other) in classes.of_run.items() if other is cls]
        uses += [
            read.execution for read in flow.deps.escapes if facts.units.of(read.definitions[-1].execution) in units
        ]
        # The model's code, its set-up, and whatever else binds its names.
        owned = (made for symbol, (owner, _) in attributes.owned.items() if owner is cls for made in symbol.definitions)
        makers = filter(None, (facts.units.of(made.execution) for made in owned))
        own = {unit.node: unit for unit in [*units, *classes.setups.get(cls, ()), *makers]}
        candidates = _statements_from_first(cls, [*own, *_using_statements(cls, uses)], facts)
        sinking, anchors[cls] = Sinking(cls.node, own, uses, facts, built, attributes), candidates[0]
        lines = setups[cls] = list[Line]()
        for statement in candidates:
            if (unit := own.get(statement) or sinking.follower(statement)) is None:
                if statement not in removed and sinking.stops_at(statement):
                    break
                continue
            is_built = statement in builds
            if any(build.is_for_host for build in builds.get(statement, ())) or sinking.needs_instance(unit, is_built):
                break
            anchors[cls], moves = statement, unit.role == "host"
            lines += [*attributes.setters.pop(statement, ()), *[Move(statement)] * moves, *builds.pop(statement, ())]
            if moves or is_built or unit in attributes.capturing:
                sinking.add(unit)
        later = [own[node] for node in candidates if node in own and node not in sinking.units]
        start = min((execution.start for execution in facts.executions[anchors[cls]]), default=0)
        for unit in later:
            is_plain = unit.node not in builds and unit.node not in attributes.setters
            rises = is_plain and can_rise(unit, start, sinking.units.values(), facts)
            if rises and isinstance(unit.node, ast.stmt) and not sinking.needs_instance(unit, is_built=False):
                lines.append(Move(unit.node))
                sinking.add(unit)
            else:
                late = [one for one in own.values() if one.node not in sinking.units]
                lines += _take_optimizer(
                    unit, optimizers_from_constants(unit, start, late, facts), builds, attributes, facts
                )
        moved = dict.fromkeys(unit for unit in sinking.units.values() if unit.role == "host")
        for symbol in (symbol for unit in moved for symbol in local_symbols(unit, facts)):
            if any(facts.units.of(execution) not in moved for execution in symbol.executions):
                attributes.own(symbol, cls)  # `__init__` binds it, and other code mentions it.
    return Layout(anchors, setups, builds), attributes


def _take_optimizer(
    unit: Unit, sites: list[ast.AST], followed: Container[ast.AST], attributes: Attributes, facts: Facts
) -> Sequence[Line]:
    """Making an optimizer has no effect, so it can rise into `__init__` if its arguments are known by then."""
    statement, setters = unit.node, attributes.setters.get(unit.node, ())
    if sites and unit.role == "compute" and isinstance(statement, ast.Assign | ast.With):
        if len(setters) == len(sites) and all(unit.file.parents[site] in attributes.mentions for site in sites):
            return attributes.setters.pop(statement)
    elif isinstance(statement, ast.Assign) and sites == [statement.value] and unit.role == "host":
        made = [one.definitions[0] for one in local_symbols(unit, facts) if one in attributes.owned]
        is_one_name = len(made) == len(facts.definitions[unit.executions[0]]) == 1 and not setters
        if is_one_name and statement not in followed and len(facts.rebindings[made[0].owner, made[0].name]) == 1:
            return [Move(statement)]
    return []


def _statements_from_first(cls: ModelClass, needing: list[ast.AST], facts: Facts) -> list[ast.stmt]:
    """The rest of the innermost block from which the class is visible to all that needs it."""
    file, statements = cls.file, [node for node in needing if isinstance(node, ast.stmt)]
    first = min(statements, key=lambda node: (node.lineno, node.col_offset))
    for outer in list(file.ancestors(first)):
        if outer is cls.node:
            break
        is_name_scope = any(execution.only_names for execution in facts.executions[outer])
        is_transparent = isinstance(outer, ast.With) and not is_name_scope
        if (
            isinstance(outer, ast.stmt)
            and not is_transparent
            and not _branch(first, outer, file).issuperset(statements)
        ):
            first = outer
    while is_elif(first, file):  # Nothing can come before one.
        first = file.statement_of(file.parents[first])
    block = file.block_of(first)
    return block[block.index(first) :]


def _using_statements(cls: ModelClass, uses: list[Execution]) -> list[ast.AST]:
    """Those of the model's own scope that are a use, or a call that leads to one. The analysis makes up some calls."""
    around = (outer for used in uses for outer in used.chain() if outer is used or not hasattr(outer.node, "body"))
    return [outer.node for outer in around if outer.frame.node is cls.node and outer.node in cls.file.parents]


def _branch(inner: ast.stmt, outer: ast.stmt, file: File) -> set[ast.stmt]:
    """All statements within that block of `outer` which holds `inner`. A handler or a case may lie between."""
    path = [node for node in (inner, *file.ancestors(inner)) if isinstance(node, ast.stmt)]
    return set(statements_in(file.block_of(path[path.index(outer) - 1])))
