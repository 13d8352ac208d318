"""Each run becomes the call of its step, or a plain read where nothing is computed from inputs."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from migrator.analyse.sources import argument
from migrator.analyse.trace import Run
from migrator.analyse.values import Special, leaves, options
from migrator.api.rules.rule import names
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.syntax import has_call
from migrator.plan.data.changes import (
    Argument,
    CallStep,
    Change,
    Expand,
    KeepItems,
    ReadValues,
    Remove,
    Rename,
    Substitute,
)
from migrator.plan.data.models import Evaluate, Line, Method, RunInitializer, RunUpdates
from migrator.plan.sessions import Sessions, name_of
from migrator.plan.steps.fetches import Fetch, Fetches, is_one_tensor
from migrator.plan.steps.graph import StepGraph
from migrator.plan.steps.runs import StepCall, Steps

_DIRECT = names("global_variables_initializer initialize_all_variables variables_initializer initialize_variables")


def replace_runs(
    steps: Steps,
    methods: Mapping[StepGraph, Method],
    fetches: Mapping[ast.AST, Fetches],
    sessions: Sessions,
    facts: Facts,
) -> Iterator[Change]:
    for site, runs in facts.runs_at.items():
        if call := steps.calls.get(site):
            yield _call_step(call, methods[call.steps[0]])
            yield from _trim_targets(runs[0], fetches[site])
            yield from [Remove(call.feed_statement)] if call.feed_statement else []
        else:
            yield _read_in_place(runs, fetches[site], sessions)


def _call_step(call: StepCall, method: Method) -> Change:
    """With the values of the feed as they stand. They are converted once the step has its signature."""
    step, run = call.own, call.own.run
    parameters = dict(zip(call.steps[0].inputs, method.parameters, strict=False))
    feed, order, arguments = call.feed or [], list(parameters), list[Argument]()
    if not any(has_call(value) for _, value in feed):  # Calls must happen in the order that they had.
        feed = sorted(feed, key=lambda pair: order.index(pair[0]))
    for at, (key, value) in enumerate(feed):
        is_next = order[at] == key and not any(one.keyword for one in arguments) and not isinstance(value, ast.Constant)
        arguments.append(Argument(None if is_next else parameters[key], value))
    arguments += [Argument(one.name, one.argument, one.as_bool) for one in step.host_parameters.values()]
    callbacks = []
    for at, name in ((3, "step_callback"), (4, "loss_callback")) if run.form == "scipy" else ():
        if isinstance(run.node, ast.Call) and (callback := argument(run.node, at, name)):
            callbacks.append(Argument(name, callback))
    return CallStep(run.node, step.receiver, method.name, tuple(arguments), run.form, tuple(callbacks))


def _trim_targets(run: Run, fetches: Fetches) -> Iterator[Change]:
    """Drops the targets of the assignment, or the index, for which the step returns nothing."""
    statement, kept = run.file.parents[run.node], [at for at, part in enumerate(fetches.parts) if part.how == "value"]
    if fetches.subscript:
        yield Substitute(fetches.subscript, fetches.subscript.value)
    elif isinstance(statement, ast.Assign) and run.form not in ("scipy", "freeze"):
        if fetches.shape == "nothing":
            yield Expand(statement, (Evaluate(statement.value),))
        elif fetches.shape == "unpacked" and (len(kept) < len(fetches.parts) or len(kept) == 1):
            yield KeepItems(statement.targets[0], tuple(kept))


def _read_in_place(runs: list[Run], fetches: Fetches, sessions: Sessions) -> Change:
    run, whole = runs[0], runs[0].fetching[0].node
    assert isinstance(whole, ast.expr)
    if fetches.shape == "nothing" and isinstance(statement := run.file.parents[run.node], ast.stmt):
        feed = run.feed if sessions.feeds_initializer else None
        lines = tuple(line for part in fetches.parts for line in _perform(part, feed, sessions))
        return Expand(statement, lines) if lines else Remove(statement)
    if run.form == "freeze":
        refuse(run, "this freezes tensors that need no input, and so have no step")
    if run.form == "global_step":
        return ReadValues(run.node, whole, "int")
    # Each fetch must have a `numpy` method, and none may write a variable beside another fetch.
    values = (option for part in fetches.parts for value in part.values for option in options(value))
    if not all(map(is_one_tensor, values)) or any(node.writes for one in runs if one.nodes[1:] for node in one.nodes):
        return ReadValues(run.node, whole, "nested")
    if fetches.parts and whole is fetches.parts[0].node:
        return ReadValues(run.node, whole, "one")
    return ReadValues(run.node, whole, "unpacked" if fetches.shape == "unpacked" and fetches.parts[1:] else "each")


def initialize_directly(fetches: Mapping[ast.AST, Fetches], steps: Steps, sessions: Sessions) -> Iterator[Rename]:
    """An initializer that is run where it is made becomes one call."""
    ignored = (one for site, one in fetches.items() if site not in steps.calls and one.shape == "nothing")
    for part in (part for one in ignored for part in one.parts if _is_direct(part, sessions)):
        assert isinstance(part.node, ast.Call)
        yield Rename(part.node.func, "support.initialize_variables")


def _is_direct(part: Fetch, sessions: Sessions) -> bool:
    is_kept = part.node in sessions.kept_initializers and not sessions.feeds_initializer
    are_own = all(isinstance(one, Special) and one.site is part.node and name_of(one) in _DIRECT for one in part.values)
    return is_kept and are_own and all(given.arg == "var_list" for given in getattr(part.node, "keywords", ()))


def _perform(part: Fetch, feed: ast.expr | None, sessions: Sessions) -> list[Line]:
    is_dropped = (
        isinstance(one, Special) and one.site not in sessions.kept_initializers for one in leaves(*part.values)
    )
    if part.how == "done" or all(is_dropped):
        return []
    if part.how == "act" or _is_direct(part, sessions):
        return [Evaluate(part.node)]
    is_one = all(
        isinstance(one, Special) and not any(isinstance(held, Special) for held in one.held) for one in part.values
    )
    return [RunInitializer(part.node, feed) if is_one else RunUpdates((part.node,))]
