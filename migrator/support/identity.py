"""TF1's tensors were told apart by identity and by name."""

from __future__ import annotations

from typing import Any

import tensorflow as tf


def tensor_key(tensor: tf.Tensor) -> object:
    """Stands for a tensor's name as the key of a dict. An eager tensor has no name."""
    return tensor.ref()


def same_as(one: Any, other: Any) -> Any:
    """`==` as TF1 had it: a tensor equals only itself."""
    return one is other if tf.is_tensor(one) or tf.is_tensor(other) else one == other
