"""Finds a script's set-up: the statements that make its variables and optimizers. What they name is the model's."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.trace import Execution
from migrator.analyse.values import Instance, Node, Special, Value
from migrator.dataflow.facts import Facts
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.units import Unit

STATEFUL = ("optimizer", "average", "cell", "layer", "batch_norm_layer", "dropout_layer", "template", "iterator")
_MOVABLE = (ast.Assign, ast.AnnAssign, ast.For, ast.With, ast.If, ast.Expr)


def units_with_state(facts: Facts) -> Iterator[tuple[Unit, bool]]:
    """Each with whether it creates variables itself."""
    for unit in facts.units.with_role("host"):
        creates = any(node.kind == "variable" for node in facts.nodes[unit.executions[0]])
        if isinstance(unit.node, _MOVABLE) and (creates or _holds_state(unit.executions[0], facts)):
            yield unit, creates


def _holds_state(execution: Execution, facts: Facts) -> bool:
    """Whether it makes an object with variables, or only gives variables another name."""
    if any(special.kind in STATEFUL for special in facts.specials[execution]):
        return True
    if not isinstance(execution.node, ast.Assign) or facts.host_effects[execution]:
        return False
    definitions = [made for made in facts.definitions[execution] if facts.is_lexical(made)]
    values = [value for made in definitions for value in facts.contents(made.value, execution.end)]
    has_variable = any(isinstance(value, Node) and value.kind == "variable" for value in values)
    return has_variable and not any(isinstance(value, Special) for value in values)


def add_setup(unit: Unit, creates: bool, setup: dict[Unit, list[Symbol]], facts: Facts) -> None:
    """Adds the unit and the model's names in it, with the units that make the containers it fills or bind the same."""
    if unit in setup:
        return
    setup[unit] = [symbol for symbol in local_symbols(unit, facts) if _belongs_to_model(symbol, unit, creates, facts)]
    changes = (change for execution in unit.executions for change in facts.mutations[execution])
    related = [one.holder.creator for one in changes if any(facts.held_nodes(added, "variable") for added in one.added)]
    related += [made.execution for symbol in setup[unit] for made in symbol.definitions]
    for other in map(facts.units.of, related):
        if other and other.role == "host" and other.frame.node is unit.frame.node:
            add_setup(other, creates, setup, facts)


def _belongs_to_model(symbol: Symbol, unit: Unit, creates: bool, facts: Facts) -> bool:
    if not any(_is_stateful(value) for made in symbol.definitions for value in facts.contents(made.value)):
        return False
    is_read_elsewhere = any(facts.units.of(read.execution) is not unit for read in symbol.reads)
    if not (isinstance(unit.node, ast.Assign) or is_read_elsewhere) or not can_become_attribute(symbol, facts):
        return False
    return creates or any(facts.units.in_step(read.execution) for read in symbol.reads)


def can_become_attribute(symbol: Symbol, facts: Facts) -> bool:
    """Whether units of one function bind it, each as a plain local name."""
    function = symbol.definitions[0].execution.frame.node
    return all(
        isinstance(made.node, ast.Name)
        and facts.units.of(made.execution)
        and made.execution.frame.node is function
        and made.owner is made.execution.frame.scope
        for made in symbol.definitions
    )


def _is_stateful(value: Value) -> bool:
    return isinstance(value, Instance) or getattr(value, "kind", "") in ("variable", *STATEFUL)


def local_symbols(unit: Unit, facts: Facts) -> list[Symbol]:
    """The names that a unit binds in its own scope."""
    own = (made for one in unit.executions for made in facts.definitions[one] if made.owner is one.frame.scope)
    return list(dict.fromkeys(map(facts.symbols.of, own)))
