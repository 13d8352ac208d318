"""Rows that a loop's body looks up. Their gradient was sparse, and TensorFlow 2's loops make it dense."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.trace import Problem
from migrator.analyse.values import Node, Special, nodes_in, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import problem_at
from migrator.findings import Code
from migrator.plan.data.changes import Rename

_LOOKUPS = ("tf.nn.embedding_lookup", "tf.gather")
_LOOPS = ("tf.while_loop", "tf.map_fn", "tf.scan", "tf.foldl", "tf.foldr")
_RECURRENT = ("dynamic_rnn", "raw_rnn", "dynamic_decode")
_EMBEDDING_HELPERS = ("EmbeddingHelper", "EmbeddingTrainingHelper")
_NORMS = ("tf.clip_by_global_norm", "tf.clip_by_norm")
_KEEP_ROWS = ("part", *_NORMS)
_MOVE_ALL_ROWS = ("Momentum", "RMSProp", "Adadelta", "Ftrl")  # when the gradient is dense
_DENSE = "in a loop this now has a dense gradient, so the optimizer also moves the other rows"
_CLIPPED = "in a loop this now sums the gradients of a repeated row before they are clipped, so their norm differs"


def loop_lookups(facts: Facts) -> Iterator[Rename | Problem]:
    trace = facts.trace
    loops = {call.node for call in trace.api_calls if call.row.name in _LOOPS or call.row.name.endswith(_RECURRENT)}
    bodies = (frame for frame in trace.frames if frame.call in loops and not frame.direct) if loops else ()
    inner = [node for frame in bodies for node in facts.between(trace.nodes, frame) if node.op in _LOOKUPS]
    helpers = [one for one in trace.specials if one.row and one.row.name.endswith(_EMBEDDING_HELPERS)]
    for use in (use for use in trace.inspections if (inner or helpers) and use.how in ("minimize", "apply_gradients")):
        row = use.value.row if isinstance(use.value, Special) else None
        needed = upstream(node for node in facts.nodes_at[use.node] if node.execution is use.execution)
        changed = facts.downstream(node for node in needed if "gradient" in node.traits) & needed
        moves_all, is_clipped = row and row.target.endswith(_MOVE_ALL_ROWS), any(one.op in _NORMS for one in changed)
        for helper in helpers if any(node.op.endswith("dynamic_decode") for node in needed) else ():
            tables = [node for node in nodes_in(helper) if node.kind == "variable" and node in needed]
            if tables and helper.execution and (moves_all or is_clipped):
                message = f"{_DENSE}; use Adam, Adagrad or plain descent" if moves_all else _CLIPPED
                yield problem_at(helper.execution, message, Code.ODD_GRADIENT)
        for lookup in (node for node in inner if node in needed and node.inputs[0].kind == "variable"):
            users = (user for user in facts.consumers[lookup.inputs[0]] if user in needed and user.kind == "tensor")
            if not all(user.op in _LOOKUPS or "gradient" in user.traits for user in users):
                continue  # Another use made it dense then too.
            if is_clipped:
                yield problem_at(lookup, f"{_CLIPPED}; look the rows up before the loop", Code.ODD_GRADIENT)
            if not moves_all:
                continue
            call = lookup.site
            if _stays_sparse(changed) and isinstance(call, ast.Call) and _is_plain(call):
                yield Rename(call.func, "support.lookup_in_loop")
            else:
                yield problem_at(lookup, f"{_DENSE}; look the rows up before the loop", Code.ODD_GRADIENT)


def _stays_sparse(changed: set[Node]) -> bool:
    """Whether the gradients reach their optimizer through nothing that would have made them dense."""
    return all(node.kind == "effect" or "gradient" in node.traits or node.op in _KEEP_ROWS for node in changed)


def _is_plain(call: ast.Call) -> bool:
    return len(call.args) <= 2 and all(given.arg in ("params", "ids", "name") for given in call.keywords)
