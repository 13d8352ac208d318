"""Sizes that may be unknown."""

from __future__ import annotations

import operator
from collections.abc import Callable

import tensorflow as tf

_Operation = Callable[["Size", float | None], object]


def _unless_unknown(operation: Callable[..., object]) -> tuple[_Operation, _Operation]:
    """An operator of `Size` and its mirror image."""

    def apply(*operands: object) -> object:
        return None if any(one is None for one in operands) else operation(*operands)

    return (lambda self, other: apply(self.value, other)), (lambda self, other: apply(other, self.value))


def comparable_shape(shape: tf.TensorShape) -> object:
    """A shape with an unknown size is equal to no other."""
    return shape if shape.is_fully_defined() else object()


class Size:  # bundle: members in use
    """The size of an axis as an operand. If either side is None, so is the result, also that of a comparison."""

    __array_ufunc__ = None  # NumPy leaves the operation to this class.

    def __init__(self, value: int | None) -> None:
        self.value = value

    def is_compatible_with(self, other: int | None) -> bool:
        return self.value is None or other is None or self.value == other

    def assert_is_compatible_with(self, other: int | None) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"the sizes {self.value} and {other} are not compatible")

    def merge_with(self, other: int | None) -> int | None:
        self.assert_is_compatible_with(other)
        return other if self.value is None else self.value

    __add__, __radd__ = _unless_unknown(operator.add)
    __sub__, __rsub__ = _unless_unknown(operator.sub)
    __mul__, __rmul__ = _unless_unknown(operator.mul)
    __floordiv__, __rfloordiv__ = _unless_unknown(operator.floordiv)
    __mod__, __rmod__ = _unless_unknown(operator.mod)
    __lt__, __gt__ = _unless_unknown(operator.lt)
    __le__, __ge__ = _unless_unknown(operator.le)
    __eq__ = _unless_unknown(operator.eq)[0]  # type: ignore[assignment]
    __ne__ = _unless_unknown(operator.ne)[0]  # type: ignore[assignment]
