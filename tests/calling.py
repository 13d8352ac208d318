"""Calls a step as migrated host code does."""

from migrator.support.inputs import tensors_like
from migrator.support.nests import to_numpy


def call_with(step, inputs, *values):
    """Each value is converted as a feed of its input was, and the results become NumPy values."""
    return to_numpy(step(*(tensors_like(one, value) for one, value in zip(inputs, values, strict=True))))
