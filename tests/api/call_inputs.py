"""The inputs of the expressions in calls.txt, and the form of their results. Runs on both versions."""

from pathlib import Path

import numpy as np
import tensorflow as tf

DIFFERENTIATED = ("x", "y", "positive", "images", "kernel")


def expressions():
    lines = Path(__file__).with_name("calls.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def inputs():
    random = np.random.RandomState(0)

    def uniform(low, *shape):
        return tf.constant(random.uniform(low, 1, shape).round(3), tf.float32)

    indices = [[0, 0], [0, 2], [1, 1], [2, 0]]
    return {
        "x": uniform(-1, 3, 3),
        "y": uniform(-1, 3, 3),
        "positive": uniform(0.1, 3, 3),
        "images": uniform(-1, 2, 4, 6, 3),
        "kernel": uniform(-1, 2, 2, 3, 3),
        "pixels": tf.constant(random.randint(0, 256, [4, 6, 3]), tf.uint8),
        "ids": tf.constant([3, 0, 4, 1, 3]),
        "sparse": tf.SparseTensor(indices, [1.0, 2.0, 0.5, 4.0], [3, 3]),
        "sparse_ids": tf.SparseTensor(indices, tf.constant([2, 1, 0, 1], tf.int64), [3, 3]),
    }


def tensors_of(result):
    return tf.nest.flatten(result, expand_composites=True)


def objective(tensors):
    """A number to differentiate. Entries have unequal weights, so that a gradient cannot hide in a constant sum."""
    floats = [tf.reshape(tensor, [-1]) for tensor in tensors if tensor.dtype == tf.float32]
    return sum((tf.reduce_sum(each * tf.cos(tf.cast(tf.range(tf.size(each)), tf.float32))) for each in floats), 0.0)
