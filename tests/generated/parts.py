"""The parts of TensorFlow 1 that a program may use besides the core."""

from __future__ import annotations

from collections.abc import Collection

from tests.generated.model import Choices

# Each part, and one in how many programs has it. The last two are rare because they take longest to run.
PARTS = {
    "layers": 3,
    "contrib": 5,
    "losses": 3,
    "collections": 4,
    "data": 4,
    "host": 3,
    "queues": 10,
    "managed": 8,
    "cells": 8,
    "estimator": 16,
}
NOT_IN_COMPAT = {
    "layers": "tf.layers needs Keras 2",
    "cells": "the cells need Keras 2",
    "contrib": "TensorFlow 2 has no tf.contrib",
    "estimator": "TensorFlow 2 has no tf.estimator",
}
# A program has one kind of session, and one of input.
_RIVALS = (("estimator", "managed"), ("estimator", "queues"), ("estimator", "data"), ("queues", "data"))


def left_out(version: str) -> dict[str, str]:
    """The parts that an old side with this version of TensorFlow cannot run, each with the reason."""
    return {} if version.startswith("1.") else NOT_IN_COMPAT


def draw_parts(choose: Choices, without: Collection[str], always: Collection[str]) -> frozenset[str]:
    """Each program gets a few parts and uses them heavily, which finds more than a little of everything."""
    parts = {part for part, odds in PARTS.items() if choose.one_in(odds)}.difference(without).union(always)
    for pair in _RIVALS:
        if parts.issuperset(pair):
            parts.remove(pair[0] if pair[1] in always else pair[1])
    return frozenset(parts)
