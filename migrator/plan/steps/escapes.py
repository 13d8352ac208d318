"""Tensors that host code mentions. One becomes its model, a description from a build, or nothing."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Literal

from migrator.analyse.sources import File
from migrator.analyse.trace import Read, Use
from migrator.analyse.values import Holder, Instance, Map, Node, Seq, Special, Value, is_none, nodes_in, options
from migrator.dataflow.dependencies import picked_item
from migrator.dataflow.facts import Facts
from migrator.dataflow.inspections import ADVICE_TO_KEEP_A_FLAG, EXISTENCE_TESTS, host_inspections
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.shared_objects import check_unchanged_by_host
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.subgraphs import offered_tensors
from migrator.dataflow.symbols import Symbol
from migrator.plan.models.receivers import operands_in
from migrator.plan.steps.builds import BuildPoint
from migrator.plan.steps.runs import Steps

_HANDING_ON = (ast.Call, ast.keyword, ast.Return)
_PASSING = (*_HANDING_ON, ast.Tuple, ast.List, ast.Dict, ast.Assign, ast.ImportFrom)
Fate = Literal["model", "description", "nothing"]


@dataclass(frozen=True, eq=False, repr=False)
class Escapes:
    uses: Mapping[Read, Set[str]]  # each mention, with what host code does with its value
    described: Set[ast.AST]  # the mentions that host code looks at
    exported: Set[Symbol]  # that a build must describe: for those, or to key a feed


@dataclass(frozen=True, eq=False, repr=False)
class Fates:
    of: Mapping[Read, Fate]
    unused: Mapping[ast.AST, File]  # those that become nothing, and the names that only pass them on


def find_escapes(steps: Steps, flow: Dataflow) -> Escapes:
    facts, reads = flow.facts, [read for read in flow.deps.escapes if read.node not in steps.feed_keys]
    uses = _host_uses(reads, steps.feed_keys, facts)
    run_later = {operand.escape.node for operand in flow.deps.all_operands() if operand.escape}
    described = {read.node for read in reads if _is_looked_at(read, read.node in run_later, uses, facts)}
    described |= _handed_to_feeds(reads, steps.feed_keys, flow) | _handed_to_host_code(reads, facts)
    check_unchanged_by_host(_passed_objects(reads, facts), facts)
    _check_questions({read.value for read in reads if read.node not in described}, facts)
    exported = {facts.symbols.of(read) for read in reads if read.node in described}
    for subgraph in (subgraph for subgraph in flow.subgraphs if subgraph.cut):
        taken = (operand for one in subgraph.all_executions for operand in operands_in(one, subgraph, flow))
        exported.update(operand.symbol for operand in taken if not subgraph.cut.isdisjoint(operand.makers))
    return Escapes(uses, described, exported)


def decide_fates(escapes: Escapes, steps: Steps, builds: list[BuildPoint], flow: Dataflow) -> Fates:
    uses, reads = escapes.uses, list(escapes.uses)
    naming = [*(call.own for call in steps.calls.values()), *steps.all, *(one for build in builds for one in build.own)]
    as_model = {read.node for step in naming for read in step.model_escapes}
    run_later: set[Value] = set()  # A run is traced back to the last mention, but an earlier one may have reached it.
    treated = set(as_model)
    for read in sorted(reads, key=lambda read: -read.time):
        if read.node in treated:
            run_later.add(read.value)
        elif read.value in run_later and _is_handed_on(read) and not uses[read]:
            as_model.add(read.node)

    fate: dict[ast.AST, Fate] = {}
    for read in reads:
        if read.node in escapes.described:
            if read.node in as_model:
                refuse(read, f"`{read.name}` is passed on both to be run and to be looked at; pass its model instead")
            fate[read.node] = "description"
        elif fate.get(read.node) != "model":
            fate[read.node] = "model" if read.node in as_model or uses[read] & EXISTENCE_TESTS else "nothing"
    return Fates({read: fate[read.node] for read in reads}, _unused(reads, fate, flow))


def _handed_to_feeds(reads: list[Read], feed_keys: Set[ast.AST], flow: Dataflow) -> set[ast.AST]:
    """The mentions that may pass a fed tensor on to a run. Unlike a placeholder, only a build can describe it there."""
    trace = flow.facts.trace
    if not (fed := {node for run in trace.runs for node in offered_tensors(run)}):
        return set()
    keys, direct = {*feed_keys, *(one.node for one in trace.inspections if one.how == "key")}, set(flow.deps.escapes)
    keyed = (read for read in trace.reads if read.node in keys and read not in direct)
    last_keyed = {node: read.time for read in keyed for node in options(read.value) if node in fed}
    handed_on = filter(_is_handed_on, reads)
    return {read.node for read in handed_on if any(read.time < last_keyed.get(one, 0) for one in nodes_in(read.value))}


def _handed_to_host_code(reads: list[Read], facts: Facts) -> set[ast.AST]:
    """The mentions that pass on an object or a container of a step's making, in which host code then finds more than
    tensors: a saver, a variable or a setting."""
    handed_on = [(read, one) for read in filter(_is_handed_on, reads) for one in options(read.value)]
    holders, direct = {one for _, one in handed_on if isinstance(one, Holder | Special)}, {read.node for read in reads}
    indirect = (read for read in facts.trace.reads if read.node not in direct) if holders else ()
    held = ((read, one) for read in indirect for one in options(read.value) if one in holders)
    last_used: dict[Value, int] = {one: read.time for read, one in held if _finds_more(read, one, facts)}
    return {read.node for read, one in handed_on if read.time < last_used.get(one, 0)}


def _finds_more(read: Read, holder: Value, facts: Facts) -> bool:
    parent = read.file.parents[read.node]
    if facts.units.in_step(read.execution):
        return False
    if isinstance(holder, Special):
        return isinstance(parent, ast.Attribute)
    if not isinstance(holder, Instance):
        part = picked_item(holder, read.node, parent)
        return part is not None and not facts.holds_traced_or_input(part)
    if isinstance(parent, ast.Attribute):
        return not any(facts.holds_traced_or_input(member.value) for member in facts.reads_at.get(parent, ()))
    return parent in facts.trace.foreign_calls


def _passed_objects(reads: list[Read], facts: Facts) -> set[Value]:
    objects = {read.value for read in reads if isinstance(read.value, Instance)}
    return {read.value for read in facts.trace.reads if read.value in objects and _is_argument(read, facts)}


def _is_argument(read: Read, facts: Facts) -> bool:
    """Of a function that step code calls."""
    return isinstance(read.definitions[0].node, ast.arg) and read.name != "self" and facts.units.in_step(read.execution)


def _host_uses(reads: list[Read], feed_keys: Set[ast.AST], facts: Facts) -> dict[Read, set[str]]:
    """What host code does with each value. It walks a container if it was given that, and uses its length or keys."""
    inspected, escaping, walked = host_inspections(facts, feed_keys), set(reads), set()
    for read in facts.trace.reads if reads else ():
        if isinstance(read.value, Seq | Map) and not facts.units.in_step(read.execution):
            parent = read.file.parents.get(read.node)
            is_looped = isinstance(parent, ast.For | ast.comprehension) or parent in facts.trace.foreign_calls
            is_asked = isinstance(parent, ast.Attribute) and parent.attr not in getattr(read.value, "fields", ())
            if (is_looped or is_asked) and read not in escaping and read.node not in feed_keys:
                walked.add(read.value)
    uses = {read: {how for node in nodes_in(read.value) for how in inspected[node]} for read in reads}
    return {read: found | {"walk"} if read.value in walked else found for read, found in uses.items()}


def _is_looked_at(read: Read, is_run_later: bool, uses: Mapping[Read, set[str]], facts: Facts) -> bool:
    if uses[read] - EXISTENCE_TESTS:  # Unless whatever looks at the tensor gets it from another mention.
        others = (other for other in facts.symbols.of(read).reads if other.node is not read.node and other in uses)
        is_named_directly = any(not isinstance(other.file.parents[other.node], _HANDING_ON) for other in others)
        return "walk" in uses[read] or not (is_run_later and _is_handed_on(read) and is_named_directly)
    values = (value for value in options(read.value) if not is_none(value))
    are_tensors = all(isinstance(value, Node) and facts.is_traced(value) for value in values)
    are_tensors &= not (uses[read] and any(map(_is_gradient, nodes_in(read.value))))  # One may be None.
    return not is_run_later and not (are_tensors and (_is_handed_on(read) or bool(uses[read])))


def _is_gradient(node: Node) -> bool:
    return "gradient" in node.traits or (node.op == "part" and any(map(_is_gradient, node.inputs[:1])))


def _is_handed_on(read: Read) -> bool:
    node, parents = read.node, read.file.parents
    while isinstance(choice := parents[node], ast.IfExp) and node is not choice.test:
        node = choice
    return isinstance(parents[node], _PASSING)


def _check_questions(replaced: Set[Value], facts: Facts) -> None:
    """Host code cannot search for a tensor that it no longer has, or ask for an attribute that is now a local."""
    local = (made for symbol in facts.symbols.all if symbol.kind == "local" for made in symbol.definitions)
    gone = {(made.owner.cls, made.name) for made in local if isinstance(made.owner, Instance)}
    for found in facts.trace.inspections:
        is_searched = found.how == "member" and not facts.units.in_step(found.execution) and found.value in replaced
        is_asked = found.how == "hasattr" and (getattr(found.value, "cls", None), _asked_attribute(found)) in gone
        if is_searched or is_asked:
            refuse(found, f"this asks whether a tensor was built; {ADVICE_TO_KEEP_A_FLAG}")


def _asked_attribute(found: Use) -> object:
    """The name in `hasattr(owner, name)`, or in `name in dir(owner)` and its like."""
    match found.node, found.file.parents[found.node]:
        case (ast.Call(args=[_, ast.Constant(name), *_]), _) | (ast.Compare(ast.Constant(name)), _):
            return name
        case (_, ast.Compare(ast.Constant(name))):
            return name
    return None


def _unused(reads: list[Read], fate: Mapping[ast.AST, Fate], flow: Dataflow) -> dict[ast.AST, File]:
    unused = {read.node: read.file for read in reads if fate[read.node] == "nothing"}
    dead = {value for read in reads if read.node in unused for value in options(read.value)}
    dead -= {value for read in reads if read.node not in unused for value in options(read.value)}
    from_host = {operand.node for operand in flow.deps.all_operands() if operand.escape}
    for found in flow.facts.trace.uses if dead else ():
        # Another model may need the value that a mixed mention has here.
        is_plain = isinstance(found.node, ast.Name | ast.Attribute) and found.node not in flow.deps.mixed
        if (
            is_plain
            and found.value in dead
            and (found.node in from_host or not flow.facts.units.in_step(found.execution))
        ):
            unused[found.node] = found.file
    return unused
