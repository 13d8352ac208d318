"""Keras's learning phase was a hidden placeholder. It becomes one that the program passes to the layers."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import File
from migrator.analyse.trace import Trace, Use
from migrator.normalize.text import Batch, Rewording, name_of_tensorflow, span


def name_learning_phase(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    uses = {use.node: use for use in trace.learning_phases}
    if not any(use.how == "asked" for use in uses.values()) or len({use.file for use in uses.values()}) > 1:
        return
    file, calls = trace.learning_phases[0].file, [node for node in uses if isinstance(node, ast.Call)]
    tf, first = name_of_tensorflow(file), _first_statement(calls, file)
    if not tf or not first or len(calls) < len(uses) or not _can_be_passed(list(uses.values()), first, trace):
        return
    name, start = batch.fresh(file, "learning_phase", "keras_phase"), span(file, first)[0]
    line = f"{name} = {tf}.placeholder_with_default(False, [])\n{file.lines[first.lineno - 1][: first.col_offset]}"
    splices = [(start, start, line)]
    for call in calls:
        if uses[call].how == "asked":
            splices.append((*span(file, call), name))
        else:
            end = span(file, call)[1] - 1
            has_comma = file.text[:end].rstrip().endswith(",")
            splices.append((end, end, f"{'' if has_comma else ', '}training={name}"))
    yield Rewording(file, tuple(splices), name)


def _first_statement(calls: list[ast.Call], file: File) -> ast.stmt | None:
    """The first one to hold a call, in the innermost block that holds them all and is in no loop."""
    chains = [[one for one in file.ancestors(call) if isinstance(one, ast.stmt)][::-1] for call in calls]
    found = None
    for level in zip(*chains, strict=False):
        if not all(one in file.block_of(level[0]) for one in level):
            break
        if not isinstance(file.parents[level[0]], ast.ClassDef):
            found = min(level, key=lambda one: one.lineno)
        if len(set(level)) > 1 or isinstance(level[0], ast.For | ast.While):
            break
    is_clear = found and not file.lines[found.lineno - 1][: found.col_offset].strip()
    return found if is_clear and not getattr(found, "decorator_list", ()) else None


def _can_be_passed(uses: list[Use], first: ast.stmt, trace: Trace) -> bool:
    """Not where a layer may be told its phase already, or the call may also reach something that takes none."""
    names = {call.row.name for call in trace.api_calls}
    if any(use.how == "told" for use in uses) or "tf.keras.backend.set_learning_phase" in names:
        return False
    sites = {use.node for use in uses if use.how == "untold"}
    others = [frame.call for frame in trace.frames if frame.direct and frame.instance is None]
    others += [call.node for call in trace.api_calls if not call.row.name.startswith("keras_layer")]
    graphs = {one.graph for one in trace.executions if one.node is first} | {use.execution.graph for use in uses}
    return sites.isdisjoint(others) and len(graphs) == 1
