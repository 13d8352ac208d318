"""A feed that is written out in the call becomes the arguments of the step, where each key is one whole input."""

from __future__ import annotations

import ast
from collections.abc import Container

from migrator.analyse.trace import Run
from migrator.analyse.values import Value, nodes_in, options, stands_for_many
from migrator.plan.models.steps import Key, Step, run_of

FeedArguments = list[tuple[Key, ast.expr]]


def has_call(node: ast.AST | None) -> bool:
    return node is not None and any(isinstance(part, ast.Call) for part in ast.walk(node))


def feeds_variables(step: Step) -> bool:
    site = run_of(step.demands[0]).node
    return any(demand.run and demand.run.node is site and demand.run.fed_variables for demand in step.demands)


def match_feed(variants: list[Step], stand_ins: Container[ast.AST | None]) -> FeedArguments | None:
    """The parameter for each value of the feed, or None to pass it as a dict."""
    step = variants[0]
    run = run_of(step.demands[0])
    feed = run.feed
    if feed is None:
        return []
    if len(variants) > 1 or step.passed_inputs or not isinstance(feed, ast.Dict) or None in feed.keys:
        return None
    described = [(key, value) for key, given in step.inputs.items() for value in given.values]
    if any(stands_for_many(value) for _, value in described):
        return None
    whole = {option: key for key, value in described for option in (value, *options(value))}
    inner = {node for _, value in described for node in nodes_in(value)}
    if any(node.kind == "input" and node.inputs for node in inner) or feeds_variables(step):
        return None
    runs = [demand.run for demand in step.demands if demand.run and demand.run.node is run.node]
    arguments = []
    for at, (key_node, value_node) in enumerate(zip(feed.keys, feed.values, strict=True)):
        fed = _keys_at(runs, at)
        matches = {whole[value] for value in fed if value in whole}
        if len(matches) > 1 or (has_call(key_node) and key_node not in stand_ins):
            return None
        if matches:
            arguments.append((matches.pop(), value_node))
        elif has_call(value_node) or not inner.isdisjoint(nodes_in(*fed)):
            return None  # The entry cannot be dropped: it does something, or feeds a part of an input.
    is_fed_twice = len({key for key, _ in arguments}) < len(arguments)
    return None if is_fed_twice else arguments


def _keys_at(runs: list[Run], at: int) -> list[Value]:
    keys = [run.keys[at] for run in runs if at < len(run.keys)]
    return [option for key in keys for option in (key, *options(key))]
