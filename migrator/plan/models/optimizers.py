"""An optimizer that is constructed in the statement that trains becomes an attribute of the model."""

from __future__ import annotations

import ast

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Read
from migrator.dataflow.facts import Facts
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.units import Unit, encloses

# Words in the name of a training op that do not say what it trains.
_FILLERS = ("", "op", "opt", "optim", "optimizer", "solver", "step", "train", "trainer", "training")


def find_hoistable(flow: Dataflow) -> dict[ast.AST | None, Unit]:
    """The constructor calls that run unconditionally, from host values alone."""
    facts, found = flow.facts, dict[ast.AST | None, Unit]()
    for unit in flow.held:
        for special in (one for one in facts.specials[unit.executions[0]] if one.kind == "optimizer"):
            site, execution = special.site, special.execution
            if not site or not execution or not unit.spans(site, execution.frame.file):
                continue
            reads = (read for one in unit.executions for read in facts.reads[one] if read.file is unit.file)
            is_on_host = all(is_host_value(read, facts) for read in reads if encloses(site, read.node))
            if is_on_host and _is_used_at_once(site, unit) and not any(map(facts.holds_traced, special.held)):
                found[site] = unit
    return found


def _is_used_at_once(site: ast.AST, unit: Unit) -> bool:
    """Whether the unit takes a method of the new object, under no condition and in no loop."""
    file = unit.file
    around = [node for node in file.ancestors(site) if encloses(unit.node, node) and file.contains(unit.node, node)]
    is_plain = all(isinstance(node, ast.Attribute | ast.Call | ast.Assign | ast.With) for node in around)
    return is_plain and isinstance(file.parents[site], ast.Attribute)


def is_host_value(read: Read, facts: Facts) -> bool:
    is_host = facts.symbols.of(read).kind == "host" and not facts.units.in_step(read.definitions[-1].execution)
    return is_host and not facts.holds_input(read.value)


def optimizer_names(statement: ast.stmt, count: int) -> tuple[str, str]:
    """`critic_optimizer`, for `critic_train_op = ...` where there are several."""
    target = dotted_parts(statement.targets[0]) if isinstance(statement, ast.Assign) else []
    stem = "_".join(word for name in target[-1:] for word in name.split("_") if word.lower() not in _FILLERS)
    return f"{stem}_optimizer" if stem and count > 1 else "optimizer", f"{stem or 'train'}_optimizer"
