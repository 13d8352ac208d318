"""Steps whose signature is known only once their model is."""

from __future__ import annotations

import copy

import tensorflow as tf


def copyable(function: tf.types.experimental.PolymorphicFunction) -> tf.types.experimental.PolymorphicFunction:
    """Let `copy.deepcopy` copy the model of a function that has been traced. The copy traces its own."""

    def deep_copy(memo: dict[int, object]) -> tf.types.experimental.PolymorphicFunction:
        method = copy.deepcopy(function.python_function, memo)
        return copyable(tf.function(method, input_signature=function.input_signature, autograph=False))

    function.__deepcopy__ = deep_copy
    return function
