"""Runs whose arguments hide behind `*` or `**`, and a `run` that is handed on as a function."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.graphs import special_of
from migrator.analyse.sources import File, argument, walk
from migrator.analyse.trace import Trace
from migrator.analyse.values import Method
from migrator.dataflow.syntax import has_spread
from migrator.findings import Code
from migrator.normalize.text import Batch, Rewording, replacing, source_of, span

_PARAMETERS = ("fetches", "feed_dict", "options", "run_metadata")


def spell_out_runs(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    sites = {one.node: one.file for one in trace.problems if one.code is Code.UNKNOWN_FETCH and _is_run(one.node)}
    forms = {run.node: run.form for run in trace.runs if run.form in ("run", "eval")}
    sites |= {run.node: run.file for run in trace.runs if run.node in forms}
    for call, file in sites.items():
        if isinstance(call, ast.Call) and has_spread(call):
            is_eval = forms.get(call) == "eval"
            named = None if is_eval else _with_own_parameters(call, file, trace)
            yield from filter(None, [named or _with_feed_picked_out(call, file, feed_at=0 if is_eval else 1)])


def _is_run(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "run"


def _spreads(call: ast.Call) -> tuple[list[ast.Starred], list[ast.keyword]]:
    return [one for one in call.args if isinstance(one, ast.Starred)], [one for one in call.keywords if not one.arg]


def _with_own_parameters(call: ast.Call, file: File, trace: Trace) -> Rewording | None:
    """A function that only passes `*args, **kwargs` on to the run takes the run's parameters instead."""
    function, (starred, mapped) = file.scope_of(call), _spreads(call)
    if not isinstance(function, ast.FunctionDef | ast.Lambda) or function.args.kwonlyargs or not starred:
        return None
    own = [one for one in (function.args.vararg, function.args.kwarg) if one]
    spread: list[ast.Starred | ast.keyword] = [*starred, *mapped]
    names = [getattr(node, "id", None) or getattr(node, "arg", None) for node in walk(function)]
    if [getattr(one.value, "id", "") for one in spread] != [one.arg for one in own] or call.keywords != mapped:
        return None
    if call.args[-1] is not starred[0] or any(names.count(one.arg) > 2 for one in own):
        return None
    has_options = any("run_metadata" in other.text or "RunOptions" in other.text for other in _files_of(trace))
    missing = _PARAMETERS[len(call.args) - 1 : None if has_options else 2]
    if not missing or set(missing) & set(names) or (function.args.defaults and "fetches" in missing):
        return None
    declared = ", ".join(name if name == "fetches" else f"{name}=None" for name in missing)
    passed = ", ".join(f"{name}={name}" if name in _PARAMETERS[2:] else name for name in missing)
    first, last = (ast.copy_location(ast.Name(one.arg), one) for one in (own[0], own[-1]))
    parameters = file.text.rindex("*", 0, span(file, first)[0]), span(file, last)[1], declared
    return Rewording(file, (parameters, (span(file, spread[0])[0], span(file, spread[-1])[1], passed)))


def _files_of(trace: Trace) -> set[File]:
    return {frame.file for frame in trace.frames}


def _with_feed_picked_out(call: ast.Call, file: File, feed_at: int) -> Rewording | None:
    """Of a run's further arguments, only the feed changes a number."""
    starred, mapped = _spreads(call)
    plain = [one for one in call.args if one not in starred]
    if len(starred) > 1 or len(mapped) > 1 or (feed_at and not argument(call, 0, "fetches")):
        return None
    if starred and (len(plain) != feed_at or call.args[-1] is not starred[0] or call.keywords != mapped):
        return None
    if argument(call, feed_at, "feed_dict"):
        return None
    feed = f'{_operand(mapped[0].value, file)}.get("feed_dict")' if mapped else "None"
    feed = f"next(iter({source_of(file, starred[0].value)}), {feed})" if starred else feed
    spread: list[ast.Starred | ast.keyword] = [*starred, *mapped]
    return Rewording(file, ((span(file, spread[0])[0], span(file, spread[-1])[1], f"feed_dict={feed}"),))


def _operand(node: ast.expr, file: File) -> str:
    return source_of(file, node) if isinstance(node, ast.Name | ast.Attribute) else f"({source_of(file, node)})"


def wrap_handed_runs(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """`map(sess.run, ...)` and `sess.make_callable(...)` hide the place of the run, which a lambda shows."""
    for use in trace.uses if trace.problems else ():
        if type(use.value) is Method and special_of(use.value.owner, "session") and isinstance(use.node, ast.Attribute):
            parent = use.file.parents[use.node]
            call = use.file.parents[parent] if isinstance(parent, ast.keyword) else parent
            if isinstance(call, ast.Call) and call.func is not use.node and call in trace.foreign_calls:
                run = f"{source_of(use.file, use.node)}(fetches, feed_dict)"
                yield replacing(use.file, {use.node: f"lambda fetches, feed_dict=None: {run}"})
    for found in (one for one in trace.inspections if one.how == "make_callable"):
        match found.node:
            case ast.Call(ast.Attribute(session)) as call if fetches := argument(call, 0, "fetches"):
                listed, file = argument(call, 1, "feed_list"), found.file
                if not has_spread(call) and not argument(call, 2, "accept_options"):
                    inputs = (
                        source_of(file, listed) if listed and getattr(listed, "value", listed) is not None else "()"
                    )
                    run = f"{source_of(file, session)}.run(fetches, dict(zip(inputs, values)))"
                    text = f"(lambda *values, fetches={source_of(file, fetches)}, inputs={inputs}: {run})"
                    yield replacing(file, {call: text})
