"""Work out how the arguments of a TF1 function reach its TF2 counterpart, from the two signatures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from migrator.api.row import Row

Parameters = Mapping[str, str | None]

# Old spellings that mean the same wherever TF2 has the new one instead.
_SPELLINGS = {
    "keep_dims": "keepdims",
    "reduction_indices": "axis",
    "reduction_axes": "axis",
    "dim": "axis",
    "dimension": "axis",
    "squeeze_dims": "axis",
    "concat_dim": "axis",
    "split_dim": "axis",
    "seq_dim": "seq_axis",
    "batch_dim": "batch_axis",
    "filter": "filters",
    "dilation_rate": "dilations",
    "value": "input",
    "tensor": "input",
    "input_tensor": "input",
    "string_tensor": "input",
}
# Hints about kernels, placement and checks.
_HINTS = frozenset({"use_cudnn_on_gpu", "validate_indices", "optimize", "colocate_gradients_with_ops", "name"})


def map_arguments(row: Row, old: Parameters, new: Parameters) -> Row:
    """Complete a row whose rule settled some parameters. One that has no place in TF2 is rejected."""
    renamed, dropped, rejected = dict(row.renamed), set(row.dropped), set(row.rejected)
    open_ended = any(name.startswith("**") for name in new)
    for name in old:
        if name in new or name in renamed or name in dropped or name.startswith("*") or open_ended:
            continue
        if _SPELLINGS.get(name) in new:
            renamed[name] = _SPELLINGS[name]
        else:
            (dropped if name in _HINTS else rejected).add(name)
    moved = (
        position
        for position, (name, there) in enumerate(zip(old, [*new, *[""] * len(old)], strict=False))
        if renamed.get(name, name) != there and not name.startswith("*")
    )
    return replace(
        row,
        same_positions=min(row.same_positions, next(moved, row.same_positions)),
        renamed=renamed,
        dropped=frozenset(dropped),
        rejected=frozenset(rejected),
    )
