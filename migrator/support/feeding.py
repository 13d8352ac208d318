"""What TF1 let a program do with tensors from the host's side, other than feeding placeholders."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf


def feeding_variables(step: Callable) -> Callable:
    """Let variables be keys of the step's feed. Each has the value that it is fed for that call only."""

    def call(*args: Any, feed: dict[Any, Any], **options: Any) -> Any:
        before = {key: key.numpy() for key in feed or () if isinstance(key, tf.Variable)}
        try:
            for key in before:
                key.assign(np.asarray(feed[key], key.dtype.as_numpy_dtype))
            return step(*args, feed=feed, **options)
        finally:
            for key, value in before.items():
                key.assign(value)

    return call


def tensor_key(tensor: tf.Tensor) -> object:
    """Stands for a tensor's name as the key of a dict. An eager tensor has no name."""
    return tensor.ref()


def same_as(one: Any, other: Any) -> Any:
    """`==` as TF1 had it: a tensor equals only itself."""
    return one is other if tf.is_tensor(one) or tf.is_tensor(other) else one == other
