"""A call that freezes tensors by their names gets the tensors themselves, so that a step can compute them."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence

from migrator.analyse.sources import argument
from migrator.analyse.trace import Trace
from migrator.api.library.sessions import FREEZE
from migrator.dataflow.lists import grouped
from migrator.normalize.text import Batch, Rewording, name_of_tensorflow, replacing, source_of

_OF_FREEZING = {"tf.graph_util.convert_variables_to_constants", "graph.as_graph_def"}


def name_frozen_tensors(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    general = {call.row.name for call in trace.api_calls if "general" in call.row.traits} if trace.freezings else set()
    if trace.problems or not general <= _OF_FREEZING:
        return  # The general form freezes by name.
    for call, executed in grouped(trace.freezings, lambda one: one.node).items():
        file = executed[0].file
        if not isinstance(call, ast.Call) or len(call.args) + len(call.keywords) != 3 or "#" in source_of(file, call):
            continue
        session, names = argument(call, 0, "sess"), argument(call, 2, "output_node_names")
        is_whole_graph = _is_whole_graph(argument(call, 1, "input_graph_def"))
        if not (session and names and is_whole_graph and (tf := name_of_tensorflow(file))):
            continue
        if len({len(one.holders) for one in executed}) > 1:
            continue
        holders = [_holders_in_all(each) for each in zip(*(one.holders for one in executed), strict=True)]
        if holders and all(holders):
            tensors = ", ".join(min(texts, key=lambda text: (len(text), text)) for texts in holders)
            given = f"{source_of(file, session)}, [{tensors}], {source_of(file, names)}"
            yield replacing(file, {call: f"{tf}{FREEZE.name.removeprefix('tf')}({given})"})


def _holders_in_all(executions: Sequence[Mapping[str, bool]]) -> set[str]:
    fitting = set(executions[0]).intersection(*executions)
    return {text for text in fitting if any(holders[text] for holders in executions)}


def _is_whole_graph(given: ast.expr | None) -> bool:
    """Not a definition that the program may have edited."""
    match given:
        case ast.Attribute(attr="graph_def") | ast.Call(ast.Attribute(attr="as_graph_def"), [], []):
            return True
    return False
