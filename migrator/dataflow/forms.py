"""A tensor's likely rank and type, from what the source shows. Where it shows nothing, they are 0 and empty."""

from __future__ import annotations

import ast
import re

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
_MATRICES = _names("matmul xw_plus_b dense fully_connected conv1d conv2d flatten multinomial categorical")
_GIVE_A_SCALAR = re.compile(r"losses|metrics|summary|regulariz|collect|(l2_loss|global_norm|size|rank|sequence_loss)$")
_DROP_AN_AXIS = ("entropy_with_logits", "entropy_with_logits_v2", "squeeze", "gather_nd")
_KEEP_THE_TYPE = _names("""
    operator part row add subtract multiply identity abs negative square maximum minimum clip_by_value add_n cumsum
    reduce_sum reduce_prod reduce_max reduce_min reshape squeeze expand_dims transpose concat stack tile slice gather
    boolean_mask assign assign_add assign_sub read_value
""")
_GIVE_A_TYPE = {
    **dict.fromkeys(_names("to_int32 size shape rank range confusion_matrix bincount"), "int32"),
    **dict.fromkeys(_names("decode_jpeg decode_png decode_image decode_gif decode_bmp"), "uint8"),
    **dict.fromkeys(_names("get_or_create_global_step create_global_step get_global_step"), "int64"),
}
_TYPE = re.compile(r"(u?int|float)\d+")


class Forms:
    def __init__(self) -> None:
        self._ranks: dict[Node, int] = {}
        self._types: dict[Node, str] = {}

    def rank(self, tensor: Node) -> int:
        """An op that is not listed here is taken to keep the rank of its operands."""
        for node in sorted(upstream([tensor], self._ranks), key=lambda node: node.time):
            if node not in self._ranks:
                self._ranks[node] = max(self._rank(node), 0)
        return self._ranks[tensor]

    def _rank(self, node: Node) -> int:
        name, call = node.op.rpartition(".")[2], node.site
        given = [self._ranks.get(one, 0) for one in node.inputs] or [0]
        if _GIVE_A_SCALAR.search(node.op) or (node.kind == "effect" and "valued" not in node.traits):
            return 0
        if name in _MATRICES:
            return 2 * (node.kind == "tensor")
        if name == "row":  # of a batch
            return max(given) - 1
        if name == "part":
            return given[0] - len(single_indices(call)) if isinstance(call, ast.Subscript) else 0
        if not isinstance(call, ast.Call):
            return max(given)
        if name in _SHAPE_AT and (shape := argument(call, _SHAPE_AT[name], "shape", "dims")):
            return int(not is_literal(shape, None)) if (sizes := elements(shape)) is None else len(sizes)
        if name in ("Variable", "get_variable", "constant"):
            value = argument(call, -1 if name == "get_variable" else 0, "initial_value", "initializer", "value")
            return _depth(value) or max(map(self.rank, node.initial[:1]), default=0)
        if name.startswith(("reduce_", "argm", "arg_m")) or name in ("norm", "count_nonzero"):
            axis = argument(call, 2 if name == "norm" else 1, "axis", "reduction_indices", "dimension")
            if is_literal(argument(call, -1, "keepdims", "keep_dims"), True):
                return given[0]
            is_all = not name.startswith("arg") and (axis is None or is_literal(axis, None))
            return 0 if is_all else given[0] - len(elements(axis) or [axis])
        return max(given) + (name in ("expand_dims", "stack", "one_hot")) - name.endswith(_DROP_AN_AXIS)

    def dtype(self, tensor: Node) -> str:
        for node in sorted(upstream([tensor], self._types), key=lambda node: node.time):
            if node not in self._types:
                self._types[node] = self._dtype(node)
        return self._types[tensor]

    def _dtype(self, node: Node) -> str:
        name, call = node.op.rpartition(".")[2], node.site
        if name in _KEEP_THE_TYPE:
            is_converted = isinstance(call, ast.Compare) or isinstance(getattr(call, "op", None), ast.Div)
            return "" if is_converted or not node.inputs else self._types.get(node.inputs[0], "")
        if not isinstance(call, ast.Call):
            return ""
        for given in (*call.args, *(one.value for one in call.keywords)):
            spelled = (dotted_parts(given) or [getattr(given, "value", "")])[-1]
            if isinstance(spelled, str) and _TYPE.fullmatch(spelled):
                return spelled
        if name in ("Variable", "constant"):
            is_whole = type(getattr(argument(call, 0, "initial_value", "value"), "value", None)) is int
            return "int32" if is_whole else ""
        return _GIVE_A_TYPE.get(name, "")


def single_indices(subscript: ast.Subscript) -> list[ast.expr]:
    """Those that each take an axis away."""
    indices = elements(subscript.slice) or [subscript.slice]
    return [one for one in indices if not isinstance(one, ast.Slice) and getattr(one, "value", 0) not in (None, ...)]


def _depth(value: ast.AST | None) -> int:
    items = elements(value)
    return 0 if items is None else 1 + max(map(_depth, items[:1]), default=0)
