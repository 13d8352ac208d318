"""The method of a step: its own statements, its calls of regions, and what it returns."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace

from migrator.analyse.values import Node, nodes_in, upstream
from migrator.dataflow.dependencies import Operand
from migrator.dataflow.effects import GROUPS, Schedule
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.units import Unit
from migrator.plan.data.changes import Change
from migrator.plan.data.models import (
    CallMethod,
    DefaultIfUnfed,
    Evaluate,
    Input,
    Line,
    Return,
    RunUpdates,
    Step,
)
from migrator.plan.data.values import NONE, SELF, Container, Ref, Value
from migrator.plan.methods.locals import Locals, Wish
from migrator.plan.methods.region_methods import Signature
from migrator.plan.methods.regions import Region, parts_of
from migrator.plan.methods.statements import Statements
from migrator.plan.methods.tapes import Piece, with_tape
from migrator.plan.steps.fetches import Fetches
from migrator.plan.steps.graph import Item, Key, Mention, StepGraph

TRAINING = ("minimize", "apply_gradients")
_COMPUTED = "computed"  # the `part` of a key for the step's own value of a tensor that its caller may feed


@dataclass(frozen=True)
class Callees:
    """The regions that are methods of their own."""

    of_unit: Mapping[Unit, Region]
    signatures: Mapping[Region, Signature]
    names: Mapping[Region, str]
    repeated: frozenset[Unit]  # what each step says itself instead


@dataclass(frozen=True)
class _Part:
    """A unit that the step holds itself, or the call of a region. None is a missing argument or an ignored result."""

    region: Region | None
    items: list[Item]
    made: list[Key]
    arguments: list[Key | None]  # or, of a unit, what it may leave unbound though something later reads it
    results: list[Key | None]


def step_method(
    step: StepGraph, name: str, fetches: Fetches | None, exports: list[Symbol], callees: Callees, statements: Statements
) -> tuple[Step, list[Change]]:
    """Also gives what its tape asks of the statements."""
    exported, schedule = [Key(SELF, symbol) for symbol in exports], statements.flow.schedule
    names, parts = _name_locals(step, exported, callees, statements)
    inputs = [names[key] for key in step.inputs]
    mentions: dict[ast.AST, Value] = {**statements.attributes.mentions, **step.host_mentions}
    pieces = [_piece(step, part, names, mentions, callees, statements) for part in parts]
    values: list[Value] = [Ref(names[key]) for key in exported]
    if fetches:
        last = next(piece for piece in reversed(pieces) if piece.is_fetch)
        last.lines.extend(Evaluate(part.node) for part in fetches.parts if part.how == "act")
        if waiting := tuple(part.node for part in fetches.parts if part.how == "wait"):
            last.lines.append(RunUpdates(waiting))
        values = _fetched_values(step, fetches, mentions)
    given = (value for part in fetches.parts if part.how == "value" for value in part.values) if fetches else ()
    ending = Return(tuple(values), settles=any(_may_be_update(node, schedule) for node in nodes_in(*given)))
    body, returns, changes = with_tape(pieces, step, inputs, ending, schedule)
    if not returns:
        body = [*body, ending] if ending.settles else _returning(body, values, mentions, statements)
    skipped = {site for subgraph in step.subgraphs for site in schedule.skipped[subgraph]} - schedule.postponed
    runs = [subgraph.run for subgraph in step.subgraphs if subgraph.run]
    method = Step(
        name,
        (*inputs, *(parameter.name for parameter in step.host_parameters.values())),
        tuple(body),
        statements.frozen(mentions),
        creates_variables=any(part.items[0].unit in statements.recorded for part in parts if not part.region)
        or (bool(runs) and (bool(skipped) or _shares_collections(step, parts, statements))),
        inputs=tuple(Input(given.description) for given in step.inputs.values()),
        runs=tuple(dict.fromkeys(run.node for run in runs)),
        trains=bool(runs) and any(node.op in TRAINING for node in upstream(step.run.nodes)),
        is_traced=bool(runs) and not step.is_eager and not any(one.varies for one in step.host_parameters.values()),
        skips=tuple(sorted({schedule.labels[site] for site in skipped})),
    )
    return method, changes


def _may_be_update(node: Node, schedule: Schedule) -> bool:
    """A postponed effect is an object, which a `tf.function` cannot return. So is a group, even after it has acted."""
    is_object = node.site in schedule.postponed or "postpones" in node.traits or node.op in ("collection", *GROUPS)
    if node.kind != "variable" and (is_object or schedule.is_postponed(node)):
        return True
    return node.op == "part" and any(_may_be_update(whole, schedule) for whole in node.inputs[:1])


def _shares_collections(step: StepGraph, parts: list[_Part], statements: Statements) -> bool:
    """What one method adds to a collection lasts until the outermost that creates variables returns."""
    recording = [part for part in parts if part.region and not statements.recorded.isdisjoint(part.region.units)]
    nodes = _nodes(step, step.items, statements)  # With functions off, those that no run wants are evaluated too.
    is_fetched = any(_reads_collection(node) and step.run.fetching[0].covers(node.time) for node in step.run.nodes)
    own = _nodes(step, [part.items[0] for part in parts if not part.region], statements)
    is_read_here = is_fetched or any(map(_reads_collection, own))
    return (len(recording) > 1 and any(map(_reads_collection, nodes))) or (bool(recording) and is_read_here)


def _reads_collection(node: Node) -> bool:
    is_train_op = node.op.endswith(("create_train_op", "optimize_loss"))
    return node.op == "collection" or is_train_op or any(trait.startswith("reads:") for trait in node.traits)


def _name_locals(
    step: StepGraph, exported: list[Key], callees: Callees, statements: Statements
) -> tuple[Locals, list[_Part]]:
    """No local gets its name until the lives of all are known."""
    names, parts, order = Locals(), [], parts_of(step, callees.of_unit)
    names.reserved.update(parameter.name for parameter in step.host_parameters.values())
    names.reserved.update(item.model.first_name for item in step.items)
    names.statement(_wish(key, given.name) for key, given in step.inputs.items())
    keys = {item: _keys(step, item, statements) for item in step.items}
    used = {key for found in keys.values() for key in found.values()}.union(exported)
    taken = [_arguments(items, callees.signatures[region], keys) if region else [] for region, items in order]
    always_read = {key for region, items in order if not region for key in keys[items[0]].values()}
    unasked = {definition for subgraph in step.subgraphs for definition in subgraph.unasked}
    for at, (region, items) in enumerate(order):
        model, unit = items[0]
        if region:
            still_read = used & always_read.union(exported, step.inputs, *taken[at + 1 :])
            made = [Key(model, symbol) for symbol in callees.signatures[region].outputs]
            arguments = [key if key in names else None for key in taken[at]]
            results = [_own(step, key) if key in still_read and not step.is_surely_fed(key) else None for key in made]
            names.statement([_wish(key) for key in arguments if key], [_wish(key) for key in results if key])
            parts.append(_Part(region, items, made, arguments, results))
        else:
            made, read = [Key(model, symbol) for symbol in statements.written(unit)], keys[items[0]]
            unset = [key for operand, key in read.items() if unasked.intersection(operand.makers)]
            unset += [key for key in made if key in used and not statements.always_sets(unit, key.symbol)]
            if unset := [key for key in dict.fromkeys(unset) if key not in names]:
                names.statement([], map(_wish, unset))  # A line of its own binds these first.
            statements.announce(names, unit, list(map(_wish, read.values())), [_wish(_own(step, key)) for key in made])
            parts.append(_Part(None, items, made, [*unset], []))
        for key in _sometimes_fed(step, made):
            names.statement([_wish(key), _wish(_own(step, key))], compound=True)
    names.statement(map(_wish, exported))
    return names, parts


def _wish(key: Key, name: str = "") -> Wish:
    if key.part == _COMPUTED:
        return Wish(key, [f"default_{key.symbol.name}"], key)
    owner = (
        key.model.path[-1] if key.model.path else "" if isinstance(key.model.root, ast.AST) else key.model.first_name
    )
    longer = [f"{owner}_{key.symbol.name}"] if isinstance(owner, str) and owner not in ("", "self") else []
    return Wish(key, [name or key.symbol.name, *longer], (key.model, key.symbol.namespace))


def _keys(step: StepGraph, item: Item, statements: Statements) -> dict[Operand, Key]:
    found = ((one, step.keys.get(Mention.of(item.model, one))) for one in statements.operands(item.unit))
    return {operand: key for operand, key in found if key}


def _arguments(items: list[Item], signature: Signature, keys: Mapping[Item, dict[Operand, Key]]) -> list[Key | None]:
    known = {operand: key for item in items for operand, key in keys[item].items()}
    wanted = [next(filter(None, map(known.get, operands)), None) for operands in signature.parameters.values()]
    return wanted + [Key(items[0].model, symbol) for symbol in signature.passed_through]


def _own(step: StepGraph, key: Key) -> Key:
    """A step must not overwrite a tensor that its caller fed."""
    return key._replace(part=_COMPUTED) if step.is_fed(key) else key


def _sometimes_fed(step: StepGraph, keys: list[Key]) -> list[Key]:
    return [key for key in keys if step.is_fed(key) and not step.is_surely_fed(key)]


def _piece(
    step: StepGraph,
    part: _Part,
    names: Locals,
    mentions: dict[ast.AST, Value],
    callees: Callees,
    statements: Statements,
) -> Piece:
    (model, unit), nodes = part.items[0], _nodes(step, part.items, statements)
    arguments, results = (tuple(names[key] if key else None for key in keys) for keys in (part.arguments, part.results))
    defaults = [DefaultIfUnfed(names[key], names[_own(step, key)]) for key in _sometimes_fed(step, part.made)]
    if part.region:
        return Piece([CallMethod(model, callees.names[part.region], arguments, results), *defaults], nodes, None)
    read = {operand: names[key] for operand, key in _keys(step, part.items[0], statements).items()}
    statements.rename(mentions, unit, read, {key.symbol: names[_own(step, key)] for key in part.made})
    lines = [] if unit.role == "fetch" else [*statements.move(unit, list(filter(None, arguments))), *defaults]
    return Piece(lines, nodes, unit, unit in callees.repeated)


def _nodes(step: StepGraph, items: list[Item], statements: Statements) -> list[Node]:
    """What the items make for any of the step's models, since each may take other branches."""
    nodes, units = statements.facts.nodes, {item.unit.node for item in items}
    first = [node for item in items for node in nodes[step.executions[item]]]
    known = {node.site for node in first}
    executions = (one for subgraph in step.subgraphs for one in subgraph.all_executions if one.node in units)
    return [*first, *{node.site: node for one in executions for node in nodes[one] if node.site not in known}.values()]


def _fetched_values(step: StepGraph, fetches: Fetches, mentions: Mapping[ast.AST, Value]) -> list[Value]:
    whole, parts = step.run.fetching[0].node, fetches.parts
    values = [mentions.get(part.node, part.node) for part in parts if part.how == "value"]
    if step.run.form == "scipy" and len(values) == 1:
        return [*values, Container("tuple", ())]
    if (
        fetches.shape != "as written"
        or not isinstance(whole, ast.List | ast.Tuple)
        or (parts and whole is parts[0].node)
    ):
        return values
    if len(values) < len(parts):
        listed = tuple(part.node if part.how == "value" else NONE for part in parts)
        return [Container("list" if isinstance(whole, ast.List) else "tuple", listed)]
    return [whole] if values else []


def _returning(
    body: list[Line], values: list[Value], mentions: Mapping[ast.AST, Value], statements: Statements
) -> list[Line]:
    """`x = self.f()` and `return x` become `return self.f()`."""
    if values and body and isinstance(last := body[-1], CallMethod):
        is_whole = len(values) in (1, len(last.results))
        if is_whole and [Ref(name) for name in last.results if name] == values:
            return [*body[:-1], replace(last, returned=True)]
    return statements.returning(body, values, mentions)
