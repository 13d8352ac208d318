"""Calls whose arguments stand in the order that they had before TensorFlow 1.0, and that 1.15 would reject."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Set

from migrator.analyse.sources import File, argument
from migrator.analyse.trace import Trace
from migrator.analyse.values import Const
from migrator.dataflow.syntax import has_spread
from migrator.normalize.text import Batch, Rewording, Splice, replacing, source_of, span

_GAP = re.compile(r"(?:[\s\\)]|#.*)*[(,](?:[\s\\]|#.*)*")  # from the end of one part of a call to the next
_ENTROPIES = tuple(f"tf.nn.{kind}_cross_entropy_with_logits" for kind in ("sigmoid", "softmax", "sparse_softmax"))
# The old parameters, and what each is called now.
_PARAMETERS = {
    "tf.concat": {"concat_dim": "axis", "values": "values"},
    "tf.split": {"split_dim": "axis", "num_split": "num_or_size_splits", "value": "value"},
    **{name: {"logits": "logits", "targets" if "sigmoid" in name else "labels": "labels"} for name in _ENTROPIES},
}


def reorder_old_arguments(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    calls = {call.node: call for call in trace.api_calls if call.row.name in _PARAMETERS}
    reads = trace.reads if calls else ()
    integers = {read.node for read in reads if type(read.value) is Const and type(read.value.value) is int}
    for node, call in calls.items():
        if not isinstance(node, ast.Call) or node.func not in trace.references or has_spread(node):
            continue
        given = old_arguments(node, call.row.name, integers)
        if given and call.row.name not in _ENTROPIES and len(node.args) >= len(given):
            swapped = zip(given, given[::-1], strict=True)
            yield replacing(call.file, {place: source_of(call.file, one) for place, one in swapped})
        elif given:
            yield Rewording(call.file, keyword_splices(node, call.row.name, call.file))


def old_arguments(call: ast.Call, name: str, integers: Set[ast.AST] = frozenset()) -> list[ast.expr]:
    """The arguments that changed places, if the call has the old order. `integers` are known to be such."""
    parameters = _PARAMETERS.get(name, {})
    given = [value for at, old in enumerate(parameters) if (value := argument(call, at, old))]
    return given if len(given) == len(parameters) > 0 and _is_old(call, name, integers) else []


def keyword_splices(call: ast.Call, name: str, file: File) -> tuple[Splice, ...]:
    """They give each argument its new keyword. `name` always came last."""
    parameters = _PARAMETERS[name]
    names = [*parameters.values(), *["dim"] * (name == _ENTROPIES[1]), "name"]
    splices = [(start, start, f"{new}=") for start, new in zip(_argument_starts(call, file), names, strict=False)]
    for keyword in (one for one in call.keywords if one.arg in parameters):
        start = span(file, keyword)[0]
        splices.append((start, start + len(keyword.arg or ""), parameters[keyword.arg or ""]))
    return tuple(splices)


def _argument_starts(call: ast.Call, file: File) -> Iterator[int]:
    """Where each positional argument begins, with the parentheses around it."""
    for before in [call.func, *call.args][: len(call.args)]:
        gap = _GAP.match(file.text, span(file, before)[1])
        assert gap
        yield gap.end()


def _is_old(call: ast.Call, name: str, integers: Set[ast.AST]) -> bool:
    if any(keyword.arg in ("concat_dim", "split_dim", "num_split", "targets") for keyword in call.keywords):
        return True
    if not call.args or name in _ENTROPIES:
        return bool(call.args)
    if name == "tf.concat" and isinstance(argument(call, 1, ""), ast.List | ast.Tuple | ast.ListComp):
        return True
    return _is_integer(call.args[0], integers)  # A number cannot be joined or split.


def _is_integer(node: ast.expr, integers: Set[ast.AST]) -> bool:
    match node:
        case ast.Constant(int()) | ast.UnaryOp(ast.USub(), ast.Constant(int())):
            return True
    return node in integers
