"""Idioms that have a plainer spelling. They are reworded before anything is planned."""

from __future__ import annotations

import ast

from migrator.analyse.sources import File, argument
from migrator.analyse.trace import Trace
from migrator.analyse.values import Node, Special, is_none, options
from migrator.plan.names import Names
from migrator.plan.restate.loops import join_looped_runs
from migrator.plan.restate.text import Positioned, restate, separator, source_of


def restate_idioms(trace: Trace) -> None:
    _call_graph_methods_as_functions(trace)
    _list_cases(trace)
    _test_flags_for_built_tensors(trace)
    join_looped_runs(trace)


def _call_graph_methods_as_functions(trace: Trace) -> None:
    """`graph.name_scope(...)` is `tf.name_scope(...)` while that graph is the default."""
    for file in dict.fromkeys(trace.default_graph_calls.values()):
        if tf := _name_of_tensorflow(file):
            calls = [call for call, home in trace.default_graph_calls.items() if home is file]
            restate(file, {call.func.value: tf for call in calls if isinstance(call.func, ast.Attribute)})


def _name_of_tensorflow(file: File) -> str | None:
    aliases = (alias for statement in file.tree.body if isinstance(statement, ast.Import) for alias in statement.names)
    named = [
        alias
        for alias in aliases
        if alias.name == "tensorflow" or alias.name == "tensorflow.compat.v1" and alias.asname
    ]
    return (named[-1].asname or named[-1].name) if named else None


def _list_cases(trace: Trace) -> None:
    """TensorFlow 2's tensors cannot key a dict. Where cases exclude each other, their order does not matter."""
    for call in trace.api_calls:
        if call.row.name != "tf.case" or not isinstance(call.node, ast.Call):
            continue
        cases, exclusive = argument(call.node, 0, "pred_fn_pairs"), argument(call.node, 2, "exclusive")
        if not isinstance(cases, ast.Dict) or "#" in source_of(call.file, cases):
            continue
        if len(cases.keys) == 1 or getattr(exclusive, "value", None) is True:
            entries = [(key, value) for key, value in zip(cases.keys, cases.values, strict=True) if key]
            pairs = [f"({source_of(call.file, key)}, {source_of(call.file, value)})" for key, value in entries]
            if len(pairs) == len(cases.keys):
                restate(call.file, {cases: f"[{', '.join(pairs)}]"})


def _test_flags_for_built_tensors(trace: Trace) -> None:
    """`if self.loss is None: self.build()` asks about an attribute that goes away, so it asks a flag instead."""
    for latch in trace.latches.values():
        stores = [made for made in trace.definitions if made.owner is latch.owner and made.name == latch.name]
        values = [value for made in stores for value in options(made.value)]
        if not any(isinstance(value, Node) and value.kind in ("tensor", "effect") for value in values):
            continue
        file = latch.file
        statements = {file.parents[made.node]: made.value for made in stores if made.file is file}
        tests = _none_tests(latch.name, file)
        if len(statements) < len({made.node for made in stores}) or not tests:
            continue
        flag = Names(_attributes_in(file)).fresh(f"has_{latch.name.strip('_')}")
        edits: dict[Positioned, str] = {}
        for statement, value in statements.items():
            if not isinstance(statement, ast.Assign) or not (is_none(value) or isinstance(value, Node | Special)):
                return
            edits[statement] = (
                f"self.{flag} = {not is_none(value)}{separator(file, statement)}{source_of(file, statement)}"
            )
        for test in tests:
            edits[test] = f"not self.{flag}" if isinstance(test.ops[0], ast.Is | ast.Eq) else f"self.{flag}"
        restate(file, edits)


def _none_tests(name: str, file: File) -> list[ast.Compare]:
    comparisons = (node for node in file.parents if isinstance(node, ast.Compare))
    spellings = [f"self.{name} {operator} None" for operator in ("is", "is not", "==", "!=")]
    return [node for node in comparisons if ast.unparse(node) in spellings]


def _attributes_in(file: File) -> set[str]:
    return {node.attr for node in file.parents if isinstance(node, ast.Attribute)}
