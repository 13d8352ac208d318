"""What the source shows of a tensor's rank and type. Where it shows nothing, the rank is 0 and the type empty."""

from __future__ import annotations

import ast

from migrator.analyse.sources import argument, dotted_parts
from migrator.analyse.values import Node, upstream
from migrator.dataflow.syntax import elements, is_literal


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SHAPE_AT = {
    **dict.fromkeys(_names("zeros ones fill random_normal random_uniform truncated_normal"), 0),
    **dict.fromkeys(_names("placeholder placeholder_with_default get_variable reshape"), 1),
    "constant": 2,
}
_MATRICES = _names("matmul xw_plus_b dense fully_connected conv1d conv2d flatten")
_ELEMENTWISE = _names("""
    operator add subtract multiply div divide truediv mod pow square squared_difference sqrt exp log abs negative sign
    sigmoid tanh relu softmax softplus maximum minimum clip_by_value round floor ceil sin cos identity stop_gradient
    cast to_float equal greater less bias_add dropout transpose add_n assign assign_add assign_sub
    sigmoid_cross_entropy_with_logits
""")
_KEEP_THE_TYPE = _names("add subtract multiply identity reduce_sum reduce_prod reduce_max reduce_min abs")
_DTYPE_AT = {"placeholder": 0, "cast": 1}


class Forms:
    def __init__(self) -> None:
        self._ranks: dict[Node, int] = {}

    def least_rank(self, tensor: Node) -> int:
        for node in sorted(upstream([tensor], self._ranks), key=lambda node: node.time):
            if node not in self._ranks:
                self._ranks[node] = max(self._rank(node), 0)
        return self._ranks[tensor]

    def _rank(self, node: Node) -> int:
        name, call = node.op.rpartition(".")[2], node.site if isinstance(node.site, ast.Call) else None
        given = [self._ranks.get(one, 0) for one in node.inputs] or [0]
        if name in _ELEMENTWISE or name in _MATRICES:
            return max(given) if name in _ELEMENTWISE else 2 * (node.kind == "tensor")
        if call is None:
            return 0
        if name in _SHAPE_AT and (shape := argument(call, _SHAPE_AT[name], "shape", "dims")):
            return len(elements(shape) or ())
        if name in ("Variable", "get_variable", "constant"):
            value = argument(call, -1 if name == "get_variable" else 0, "initial_value", "initializer", "value")
            return _depth(value) or max(map(self.least_rank, node.initial[:1]), default=0)
        if name.startswith(("reduce_", "argm", "arg_m")):
            axis = argument(call, 1, "axis", "reduction_indices", "dimension")
            if is_literal(argument(call, -1, "keepdims", "keep_dims"), True):
                return given[0]
            is_all = name.startswith("reduce_") and (axis is None or is_literal(axis, None))
            return 0 if is_all else given[0] - len(elements(axis) or [axis])
        return given[0] + 1 if name == "expand_dims" else given[0] - 1 if name.endswith("entropy_with_logits") else 0

    def dtype(self, node: Node) -> str:
        while node.op.rpartition(".")[2] in _KEEP_THE_TYPE and node.inputs:
            node = node.inputs[0]
        name = node.op.rpartition(".")[2]
        if (
            name in _DTYPE_AT
            and isinstance(node.site, ast.Call)
            and (given := argument(node.site, _DTYPE_AT[name], "dtype"))
        ):
            return (dotted_parts(given) or [str(getattr(given, "value", ""))])[-1]
        return "int32" if name in ("to_int32", "size") else ""


def _depth(value: ast.AST | None) -> int:
    items = elements(value)
    return 0 if items is None else 1 + max(map(_depth, items[:1]), default=0)
