"""What an estimator computes, told as the runs of a session. The rules about runs and their results then apply."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from migrator.analyse.trace import ApiCall, Run, Trace
from migrator.analyse.values import Choice, Entry, Host, Map, Node, Seq, Special, Value, nodes_in, options, text_of
from migrator.api.library.estimators import MODES

_FETCHED = {
    "train": ("loss", "train_op"),
    "eval": ("loss", "eval_metric_ops", "eval_metrics"),
    "infer": ("predictions", "export_outputs"),
}


def mode_of(end: Special) -> str:
    assert isinstance(end.source, Special)
    return text_of(end.source.held[0]) or ""


def specs_of(end: Special, trace: Trace) -> list[Special]:
    """Those that the call of `model_fn` made which `end` marks."""
    assert isinstance(end.source, Special)
    return [one for one in trace.specials if one.kind == "spec" and end.source.time <= one.time < end.time]


def fetched_in(end: Special, trace: Trace) -> list[Node]:
    return nodes_in(*(spec.keywords.get(field) for spec in specs_of(end, trace) for field in _FETCHED[mode_of(end)]))


def with_runs(trace: Trace) -> Trace:
    ends = [one for one in trace.specials if one.kind == "mode_end"]
    specs = [spec for end in ends if mode_of(end) == MODES["PREDICT"] for spec in specs_of(end, trace)]
    predictions = [
        one for spec in specs if "predictions" in spec.keywords for one in options(spec.keywords["predictions"])
    ]
    given = [(call, _result(call, predictions)) for call in trace.api_calls]
    results = [_run(call, result, nodes_in(result)) for call, result in given if result]
    return replace(trace, runs=[*_training_runs(ends, trace), *results])


def _run(call: ApiCall, fetch: Value, nodes: list[Node]) -> Run:
    return Run(
        call.node, call.file, call.execution, call.frame, call.time, "run", None, fetch, [], nodes, [], None, [], [], []
    )


def _training_runs(ends: list[Special], trace: Trace) -> Iterator[Run]:
    """Each stands at the spec that has the training op."""
    for end in (end for end in ends if mode_of(end) == MODES["TRAIN"]):
        ops = {spec.site: nodes_in(spec.keywords.get("train_op")) for spec in specs_of(end, trace)}
        calls = [call for call in trace.api_calls if ops.get(call.node) and call.time < end.time]
        yield from (_run(call, Host(), ops[call.node]) for call in calls[-1:])


def _result(call: ApiCall, predictions: list[Value]) -> Value | None:
    """What a method gives to host code. A variable, or the prediction of a ready-made estimator, may be a matrix."""
    matrix = _node(call, "dense")
    if call.row.name == "estimator.get_variable_value":
        return None if "step" in ast.unparse(call.node) else matrix
    if call.row.name != "estimator.predict":
        return None
    rows = [_one_row(one, call) for one in predictions or [Map(entries=[Entry(Host(), matrix)])]]
    return Seq(items=[Choice(rows)], exact=False)


def _one_row(batch: Value, call: ApiCall) -> Value:
    if isinstance(batch, Map):
        return Map(entries=[Entry(one.key, _one_row(one.value, call)) for one in batch.entries])
    return _node(call, "row", nodes_in(batch))


def _node(call: ApiCall, op: str, inputs: list[Node] | None = None) -> Node:
    time = call.time + bool(inputs)  # A node comes after its inputs.
    return Node("tensor", call.node, call.execution, time, call.graph, op, inputs or [])
