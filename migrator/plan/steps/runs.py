"""Chooses the step for each run in the source. Runs that ask for the same share one."""

from __future__ import annotations

import ast
from collections.abc import Container, Hashable, Mapping, Set
from dataclasses import dataclass

from migrator.analyse.sources import walk
from migrator.analyse.values import nodes_in, options, stands_for_many
from migrator.dataflow.dependencies import Operand
from migrator.dataflow.lists import grouped, paired
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.syntax import has_call
from migrator.dataflow.units import encloses
from migrator.findings import Code
from migrator.plan.data.values import SELF
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.classes import ModelClasses
from migrator.plan.replay.recording import Replay
from migrator.plan.steps.builder import StepBuilder
from migrator.plan.steps.fetches import Fetches
from migrator.plan.steps.graph import Key, Mention, StepGraph
from migrator.plan.steps.named_feeds import feed_statement


@dataclass(frozen=True, eq=False, repr=False)
class StepCall:
    own: StepGraph  # the step as this run would have it, if it were alone
    steps: list[StepGraph]  # those that it may reach: one for each class that it serves
    feed: list[tuple[Key, ast.expr]] | None  # the input for each value of the feed, or None to pass it as a dict
    feed_statement: ast.Assign | None = None  # that only named the feed, and goes


@dataclass(frozen=True, eq=False, repr=False)
class Steps:
    all: list[StepGraph]
    calls: Mapping[ast.AST, StepCall]  # by run
    feed_keys: Set[ast.AST]  # the parts of feeds that go


def plan_steps(
    step_runs: Mapping[ast.AST, list[Subgraph]],
    fetches: Mapping[ast.AST, Fetches],
    flow: Dataflow,
    replay: Replay,
    classes: ModelClasses,
    attributes: Attributes,
) -> tuple[Steps, Attributes]:
    builder = StepBuilder(flow, replay, classes, attributes)
    shared: dict[object, StepGraph] = {}
    calls = {}
    for site, subgraphs in step_runs.items():
        each = [builder.build(subgraph, *classes.of_run[subgraph]) for subgraph in subgraphs]
        variants = [builder.merged(alike) for alike in grouped(each, lambda step: step.cls).values()]
        if len(variants) > 1 and not _fit_one_call(variants):
            cause = "this run serves different models at different times"
            advice = "write one run for each, or pass a function that does the run"
            refuse(subgraphs[0].fetching[0], f"{cause}; {advice}", Code.UNKNOWN_FETCH)
        own = variants[0]
        steps = [
            shared.setdefault(one if variants[1:] else _identity(one, fetches[site], flow), one) for one in variants
        ]
        above = feed_statement(own.run, flow.facts)
        feed = _match_feed(above.value if above else own.run.feed, variants, flow.facts.trace.stand_ins)
        calls[site] = StepCall(own, steps, feed, above if feed is not None else None)
        if steps[0] is not own:
            steps[0].subgraphs += own.subgraphs
    feeds = [(calls.get(site), runs[0]) for site, runs in flow.facts.runs_at.items() if runs[0].feed]
    keys = [run.feed for call, run in feeds if call is None and not run.actions]
    for call in (call for call in calls.values() if call.feed is not None):
        above = call.feed_statement
        keys += (
            [*getattr(above.value, "keys", ()), call.own.run.feed] if above else getattr(call.own.run.feed, "keys", ())
        )
    found = Steps(
        list(shared.values()),
        calls,
        {node for key in keys if key for node in walk(key)},
    )
    return found, builder.attributes


def _fit_one_call(steps: list[StepGraph]) -> bool:
    """Whether one call reaches the right step, by the class of its receiver."""
    first = steps[0]
    by_class = all(step.cls.authors and (step.receiver == SELF) == (first.receiver == SELF) for step in steps)
    takes_same = all(step.host_parameters.keys() == first.host_parameters.keys() for step in steps)
    return takes_same and by_class


def _identity(step: StepGraph, fetches: Fetches, flow: Dataflow) -> tuple[object, ...]:
    """Equal for two steps if one method can serve both."""
    run, values = step.run, sum(part.how == "value" for part in fetches.parts)
    operands = [operand for execution in run.fetching for operand in flow.deps.operands[execution]]
    keeps_positions = fetches.shape == "as written" and values > 0
    parts = [part for part in fetches.parts if part.how != "done" or keeps_positions]
    whole = run.fetching[0].node
    is_display = fetches.shape == "as written" and fetches.parts and whole is not fetches.parts[0].node
    return (
        step.cls,
        tuple(item for item in step.items if item.unit.role != "fetch"),
        type(whole) if is_display else values > 1,
        tuple((part.how, _meaning(part.node, step, operands)) for part in parts),
        tuple((key, given.description) for key, given in step.inputs.items()),
        tuple((parameter.name, parameter.varies) for parameter in step.host_parameters.values()),
        frozenset(site for subgraph in step.subgraphs for site in flow.schedule.skipped[subgraph]),
        step.is_eager,
        run.form == "scipy",
    )


def _meaning(node: ast.AST, step: StepGraph, operands: list[Operand]) -> Hashable:
    """What a fetch stands for, however the run spells it."""
    inner = [operand for operand in operands if encloses(node, operand.node) or not operand.in_own_text]
    key = step.keys.get(Mention(SELF, node, ()))
    return key or (ast.dump(node), tuple(step.keys.get(Mention.of(SELF, one), one.symbol) for one in inner))


def _match_feed(
    feed: ast.expr | None, variants: list[StepGraph], stand_ins: Container[ast.AST | None]
) -> list[tuple[Key, ast.expr]] | None:
    """A feed that is written out in the call becomes the arguments of the step, where each key is one whole input."""
    step = variants[0]
    if feed is None:
        return []
    if len(variants) > 1 or step.passed_inputs or not isinstance(feed, ast.Dict) or None in feed.keys:
        return None
    runs = [subgraph.its_run for subgraph in step.subgraphs]
    described = [(key, value) for key, given in step.inputs.items() for value in given.values]
    whole = paired((option, key) for key, value in described for option in (value, *options(value)))
    inner = set(nodes_in(*(value for _, value in described)))
    if any(stands_for_many(value) for _, value in described) or any(run.fed_variables for run in runs):
        return None
    if any(node.kind == "input" and node.inputs for node in inner):
        return None
    arguments = []
    for at, (key_node, value_node) in enumerate(zip(feed.keys, feed.values, strict=True)):
        fed = [option for run in runs for key in run.keys[at : at + 1] for option in (key, *options(key))]
        matches = {key for value in fed for key in whole[value]}
        if len(matches) > 1 or (has_call(key_node) and key_node not in stand_ins):
            return None
        if matches:
            arguments.append((matches.pop(), value_node))
        elif has_call(value_node) or not inner.isdisjoint(nodes_in(*fed)):
            return None  # The entry cannot be dropped: it does something, or feeds a part of an input.
    return arguments if len({key for key, _ in arguments}) == len(arguments) else None
