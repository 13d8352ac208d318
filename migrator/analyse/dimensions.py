"""Static shapes and their sizes. TensorFlow 1 had a class for a size; now it is an int, or None where it is unknown.

Each knows its tensor and the range of axes that it may be about, so that the plan can tell which may be unknown.
"""

from __future__ import annotations

from collections.abc import Iterable

from migrator.analyse.values import Choice, Const, Host, Node, Seq, Special, Value, leaves

GIVE_SHAPES = ("with_rank", "with_rank_at_least", "with_rank_at_most", "merge_with", "concatenate")  # methods of one


def _about(kind: str, tensor: Value | None, first: int, last: int) -> Special:
    return Special(kind, source=tensor, keywords={"axes": Const((first, last))})


def shape_of(tensor: Node) -> Special:
    return _about("shape", tensor, 0, -1)


def axes_of(sizes: Special) -> tuple[int, int]:
    """The first and the last, each of which may count from the end."""
    return getattr(sizes.keywords.get("axes"), "value", (0, -1))


def _axis(shape: Special, index: Value | int) -> int | None:
    at, (first, last) = index if isinstance(index, int) else getattr(index, "value", None), axes_of(shape)
    if type(at) is not int:
        return None
    return first + at if at >= 0 else last + 1 + at


def item_of(shape: Special, index: Value | int | None = None) -> Special:
    """A slice gives a shape, and no index any of its sizes."""
    first, last = axes_of(shape)
    if isinstance(index, Seq) and len(index.items) == 3:
        start, stop = _axis(shape, index.items[0]), _axis(shape, index.items[1])
        return _about("shape", shape.source, first if start is None else start, last if stop is None else stop - 1)
    axis = None if index is None else _axis(shape, index)
    return _about("dimension", shape.source, *((first, last) if axis is None else (axis, axis)))


def _listed_sizes(sizes: Value) -> Host | None:
    only = sizes.items[0] if type(sizes) is Seq and len(sizes.items) == 1 and not sizes.mutations else None
    return only if type(only) is Host and only.size and only.size.kind == "shape" else None


def listed_shape(sizes: Value) -> Special | None:
    """The shape whose `as_list()` gave this, while that is as it was."""
    return only.size if (only := _listed_sizes(sizes)) else None


def plain_item(sizes: Value, index: Value | int) -> Host | None:
    """An item or a slice of such a list."""
    only = _listed_sizes(sizes)
    return Host(born=only.born, size=item_of(only.size, index)) if only and only.size else None


def is_dimension(value: Value) -> bool:
    if type(value) is Choice:
        return any(map(is_dimension, value.options))
    return type(value) is Special and value.kind == "dimension"


def computed_from(values: Iterable[Value]) -> Special | None:
    """The result of arithmetic, if sizes are among the values. It holds those that tensors gave."""
    sizes = [one for one in leaves(*values) if type(one) is Special and one.kind in ("shape", "dimension")]
    held = dict.fromkeys(part for size in sizes for part in size.held or [size])
    return Special("dimension", held=list(held)) if sizes else None
