"""Several tensors that are ready together."""

from __future__ import annotations

from typing import Any

import tensorflow as tf


def tensor_tuple(tensors: Any, name: str | None = None) -> list[Any]:
    """Runs the updates and reads the variables among them. On TensorFlow 2.16, `tf.tuple` fails for a variable."""
    values = [one() if getattr(one, "is_update", False) else one for one in tensors]
    return [one if one is None or isinstance(one, tf.IndexedSlices) else tf.convert_to_tensor(one) for one in values]
