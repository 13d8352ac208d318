"""An optimizer without a `var_list` took the trainable variables of that moment. A tape knows only those it saw."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import argument, dotted_parts
from migrator.analyse.trace import Event, Trace, Use
from migrator.analyse.values import Node, options, upstream
from migrator.dataflow.lists import grouped
from migrator.dataflow.syntax import has_spread, is_literal
from migrator.normalize.text import Batch, Positioned, Rewording, name_of_tensorflow, span


def list_trained_variables(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """Spells the list out where the difference shows."""
    uses = [use for use in trace.inspections if use.how in ("minimize", "compute_gradients")]
    edits = [call.time for call in trace.api_calls if _edits_the_list(call.node, call.row.name)] if uses else []
    for call, same in grouped(uses, lambda use: use.node).items():
        if not isinstance(call, ast.Call) or has_spread(call) or not (tf := name_of_tensorflow(same[0].file)):
            continue
        if argument(call, 2 if same[0].how == "minimize" else 1, "var_list") or not (call.args or call.keywords):
            continue
        if any(time > use.time for use in same for time in edits) or any(_shows_unused(use, trace) for use in same):
            given: list[Positioned] = [*call.args, *call.keywords]
            last = max(span(same[0].file, one)[1] for one in given)
            closing = len(same[0].file.text[last : span(same[0].file, call)[1] - 1].rstrip(" ,\n"))
            if "#" not in same[0].file.text[last : last + closing]:
                yield Rewording(
                    same[0].file, ((last + closing, last + closing, f", var_list={tf}.trainable_variables()"),)
                )


def _edits_the_list(call: ast.AST, name: str) -> bool:
    return name == "tf.get_collection_ref" and "trainable_variables" in ast.unparse(call).lower()


def _shows_unused(use: Use, trace: Trace) -> bool:
    """Whether pairs with None for a gradient were in the result, and the program may count on them."""
    if use.how != "compute_gradients" or not _may_be_counted(use, trace):
        return False
    made = [node for node in trace.nodes if node.site is use.node and node.execution is use.execution]
    if any(found.how == "none" and not set(made).isdisjoint(options(found.value)) for found in trace.inspections):
        return True  # One layer in a loop stands for all its rounds, of which the loss may use only some.
    reached = {node.site for node in upstream(made)}  # A layer that shares its variables has a node for each call.
    earlier = (node for gradient in made for node in gradient.graph.nodes if node.time < use.time)
    return any(_is_trainable(node) and node.site not in reached for node in earlier)


def _is_trainable(node: Node) -> bool:
    given = argument(node.site, -1, "trainable") if isinstance(node.site, ast.Call) else None
    is_state = node.op in ("slot", "average") or node.op.endswith("global_step") or "metrics" in node.op
    return node.kind == "variable" and not is_state and not is_literal(given, False)


def _may_be_counted(use: Use, trace: Trace) -> bool:
    """Not if each reader hands the pairs to `apply_gradients`, or keeps those that have a gradient."""
    parent = use.file.parents[use.node]
    if not isinstance(parent, ast.Assign):
        return not _ignores_none(use.node, use)
    reads = (read for read in trace.reads if any(made.node in parent.targets for made in read.definitions))
    return not all(_ignores_none(read.node, read) for read in reads)


def _ignores_none(pairs: ast.AST, place: Event) -> bool:
    match place.file.parents[pairs]:
        case ast.Call(function):
            return dotted_parts(function)[-1:] == ["apply_gradients"]
        case ast.comprehension(ifs=[test, *_]) | ast.For(body=[ast.If(test, _, [])]):
            return ast.unparse(test).endswith(("is not None", "!= None"))
    return False
