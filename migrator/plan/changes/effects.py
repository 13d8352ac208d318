"""The order of effects: statement order takes over from `control_dependencies` and `group` wherever it can."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass

from migrator.analyse.sources import COMPREHENSIONS, argument, walk
from migrator.analyse.trace import Definition, Read
from migrator.analyse.values import Node, Special, Value, is_none, leaves, nodes_in
from migrator.dataflow.effects import GROUPS
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.symbols import LASTING
from migrator.dataflow.syntax import has_call
from migrator.dataflow.units import encloses
from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change
from migrator.plan.data.models import Evaluate, Line
from migrator.plan.data.values import Container, Ref
from migrator.plan.models.attributes import Attributes
from migrator.plan.replay.recording import Replay
from migrator.plan.steps.escapes import Escapes
from migrator.plan.steps.fetches import Fetches, does_nothing

_LOOPS = (ast.For, ast.While, *COMPREHENSIONS)
_CHECKS = ("check_numerics", "verify_tensor_all_finite")
_PASS_THROUGH = ("batch_norm", "Print", *_CHECKS)  # Left out, these can give their first argument.


@dataclass(frozen=True, eq=False, repr=False)
class Ordering:
    changes: list[Change]  # of one node, the innermost first
    vanished: Set[ast.AST]  # mentions of effects that statement order makes needless


def order_effects(
    fetches: Mapping[ast.AST, Fetches], escapes: Escapes, flow: Dataflow, replay: Replay, attributes: Attributes
) -> Ordering:
    done = (part.node for planned in fetches.values() for part in planned.parts if part.how == "done")
    vanished = {node for fetch in done for node in walk(fetch)}
    changes = [one for site, blocks in flow.schedule.blocks.items() for one in _dissolve(site, blocks, vanished, flow)]
    changes += _drop_names(escapes, vanished, flow)
    changes += [_postpone(site, flow.facts, attributes) for site in flow.schedule.postponed]
    changes += _skippable(flow)
    changes += _guards(flow, replay, attributes)
    return Ordering(changes, vanished)


def _dissolve(site: ast.AST, blocks: list[Special], vanished: set[ast.AST], flow: Dataflow) -> Iterator[Change]:
    assert isinstance(site, ast.Call) and blocks[0].execution
    parents, form = blocks[0].execution.file.parents, flow.schedule.block_form(site, flow.facts)
    statement, listed = parents.get(parents[site]), argument(site, 0, "control_inputs")
    # A caller outside the project may decide what the block waits for.
    is_open = any(block.execution and block.execution.frame.speculative for block in blocks)
    is_open &= not all(isinstance(leaf, Node) or is_none(leaf) for block in blocks for leaf in leaves(*block.held))
    if form or is_open or not isinstance(statement, ast.With) or listed is None:
        yield change.Rename(site.func, f"support.{form or 'control_dependencies'}")
        return
    vanished.add(site.func)
    yield change.Remove(parents[site])
    if any(nodes_in(*block.held) for block in blocks) or does_nothing(listed, flow.facts):
        lines = _as_statements([listed], vanished, flow.facts)
        yield from [change.Insert(statement, lines)] if lines else []


def _as_statements(expressions: list[ast.expr], vanished: set[ast.AST], facts: Facts) -> tuple[Line, ...]:
    lines: list[Line] = []
    for node in (node.value if isinstance(node, ast.Starred) else node for node in expressions):
        if isinstance(node, ast.List | ast.Tuple):
            lines += _as_statements(node.elts, vanished, facts)
        elif does_nothing(node, facts):
            vanished.update(walk(node))
        else:
            lines.append(Evaluate(node))
    return tuple(lines)


def _drop_names(escapes: Escapes, vanished: set[ast.AST], flow: Dataflow) -> list[Change]:
    """An effect whose name only ordered things needs no name."""
    facts, expanded = flow.facts, dict[ast.AST, Change]()
    local = (symbol for symbol in facts.symbols.all if symbol.kind == "local" and symbol not in escapes.exported)
    effects = (symbol for symbol in local if all(_only_acts(made.value, flow) for made in symbol.definitions))
    mentions = {symbol: {read.node for read in symbol.reads} for symbol in effects}
    for operand in flow.deps.all_operands():
        if operand.escape and operand.symbol in mentions:
            mentions[operand.symbol].add(operand.node)
    on_host = {read.node for read in escapes.uses}
    while ready := [symbol for symbol, nodes in mentions.items() if nodes - vanished <= on_host]:
        for made in (made for symbol in ready for made in symbol.definitions):
            statement = made.file.parents.get(made.node)
            if not isinstance(statement, ast.Assign) or len(statement.targets) > 1 or statement in expanded:
                continue
            if (lines := _without_name(statement.value, vanished, facts)) is not None:
                expanded[statement] = change.Expand(statement, lines)
                vanished.update(walk(made.node))
        mentions = {symbol: nodes for symbol, nodes in mentions.items() if symbol not in ready}
    return list(expanded.values())


def _only_acts(value: Value, flow: Dataflow) -> bool:
    found = [leaf for leaf in leaves(value) if not is_none(leaf)]
    are_effects = bool(found) and all(isinstance(leaf, Node) and leaf.kind == "effect" for leaf in found)
    return are_effects and not flow.schedule.holds_postponed(value)


def _without_name(value: ast.expr, vanished: set[ast.AST], facts: Facts) -> tuple[Line, ...] | None:
    if isinstance(value, ast.Call) and any(node.op in GROUPS for node in facts.nodes_at[value]):
        vanished.add(value.func)
        return _as_statements(value.args, vanished, facts)
    if isinstance(value, ast.List | ast.Tuple | ast.Name | ast.Attribute | ast.Subscript):
        return _as_statements([value], vanished, facts)
    return (Evaluate(value),) if isinstance(value, ast.Call | ast.ListComp) else None


def _postpone(site: ast.AST, facts: Facts, attributes: Attributes) -> Change:
    """What changes before the effect acts must be bound where it stands."""
    bound: dict[str, ast.AST] = {}
    copied = set()
    for read in _free_reads(site, facts):
        is_own = all(facts.units.in_step(definition.execution) for definition in read.definitions)
        is_filled = is_own and any(later.time > read.time for later in getattr(read.value, "mutations", ()))
        is_looped = any(isinstance(outer, _LOOPS) for outer in read.file.ancestors(site))
        later = (made for made in facts.rebindings[read.owner, read.name] if made.time > read.time)
        is_name, kind = isinstance(read.node, ast.Name), attributes.kind(facts.symbols.of(read))
        if (
            is_filled
            or (is_own and is_name and is_looped)
            or any(facts.units.in_step(made.execution) for made in later)
        ):
            if kind == "owned" or not (is_name or (kind == "local" and facts.is_lexical(read))):
                cause = f"`{read.name}` changes after this op is built, and the op runs only later"
                refuse(read, f"{cause}; keep its value in a local name")
            node = bound.setdefault(ast.dump(read.node), read.node)
            copied.update([node] * is_filled)
    return change.Postpone(site, tuple(bound.values()), tuple(node for node in bound.values() if node in copied))


def _free_reads(site: ast.AST, facts: Facts) -> Iterator[Read]:
    """The reads within an effect's expression of what is defined outside it."""
    for node in facts.nodes_at[site]:
        file, outer = node.execution.frame.file, facts.outermost(node.execution)

        def is_inside(mention: Read | Definition, file: object = file) -> bool:
            return mention.file is file and encloses(site, mention.node)

        reads = filter(is_inside, facts.reads[outer] if outer else ())
        yield from (read for read in reads if not any(map(is_inside, read.definitions)))


def _skippable(flow: Dataflow) -> Iterator[Change]:
    for site, label in flow.schedule.labels.items():
        if isinstance(site, ast.stmt):
            yield change.Skippable(site, label)
        elif isinstance(site, ast.Call) and site in flow.schedule.blocks:
            yield change.Skippable(argument(site, 0, "control_inputs") or site, label, Container("list", ()))
        elif site not in flow.schedule.postponed:
            yield change.Skippable(site, label, _substitute(flow.facts.nodes_at[site][0], flow.facts))


def _substitute(node: Node, facts: Facts) -> Ref | None:
    """What unwanted code downstream gets in place of a skipped effect's value."""
    call = node.site
    is_unused = not facts.consumers[node] and not any(found.value is node for found in facts.trace.inspections)
    if (node.kind == "effect" and "valued" not in node.traits) or (is_unused and node.op.endswith(_CHECKS)):
        return None
    if isinstance(call, ast.Call) and (node.kind == "effect" or node.op.endswith(_PASS_THROUGH)):
        is_method = isinstance(call.func, ast.Attribute) and not node.op.startswith("tf.")
        first = (
            getattr(call.func, "value", None)
            if is_method
            else argument(call, 0, "ref", "inputs", "input_", "tensor", "t")
        )
        if first is not None and not has_call(first):
            return Ref(first)
    refuse(node, "some runs pass through this call without wanting what it does; build it in a statement of its own")


def _guards(flow: Dataflow, replay: Replay, attributes: Attributes) -> Iterator[Change]:
    facts = flow.facts
    yield from (change.OwnRecord(statement, f"line {statement.lineno}") for statement in flow.guards.own_tests)
    for statement, tested in flow.guards.tested.items():
        assigned = getattr(statement, "targets", [statement.target] if hasattr(statement, "target") else [])
        if any(map(replay.records, facts.executions[statement])):
            yield change.OwnRecord(statement, ast.unparse(assigned[0]) if assigned else "guarded")
        # Host state keeps its value when the statement is passed over.
        made = (one for ran in facts.executions[statement] for one in facts.between(facts.trace.definitions, ran))
        kept = (one for one in made if attributes.kind(facts.symbols.of(one)) in LASTING)
        lasting = {definition.node for definition in kept if not facts.holds_traced(definition.value)}
        parts = [part for target in assigned for part in getattr(target, "elts", [target])]
        targets = [part for part in parts if part not in lasting and not isinstance(part, ast.Starred | ast.Tuple)]
        yield change.Guard(statement, tuple(tested.values()), tuple(targets))
