"""How much memory a GPU has given out."""

from __future__ import annotations

import numpy as np
import tensorflow as tf


def _memory_info(key: str) -> tf.Tensor:
    """Of the GPU that this code is placed on, or else of the first. Only a GPU keeps count."""
    if not tf.config.list_physical_devices("GPU"):
        return tf.zeros([], tf.int64)
    device = f"GPU:{tf.DeviceSpec.from_string(tf.zeros([]).device).device_index or 0}"
    with tf.device("CPU:0"):
        size = tf.numpy_function(lambda: np.int64(tf.config.experimental.get_memory_info(device)[key]), [], tf.int64)
    return tf.ensure_shape(size, [])


def bytes_in_use() -> tf.Tensor:
    return _memory_info("current")


def max_bytes_in_use() -> tf.Tensor:
    return _memory_info("peak")
