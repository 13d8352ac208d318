"""Several tensors that are ready together."""

from __future__ import annotations

import tensorflow as tf

from migrator.support.hints import Nest
from migrator.support.updates import control_dependencies


def tensor_tuple(tensors: Nest, name: str | None = None) -> list[Nest]:
    """Runs the updates and reads the variables among them. On TensorFlow 2.16, `tf.tuple` fails for a variable."""
    values = [one() if getattr(one, "is_update", False) else one for one in tensors]
    with control_dependencies(values):
        return [one if one is None or isinstance(one, tf.IndexedSlices) else tf.identity(one) for one in values]
