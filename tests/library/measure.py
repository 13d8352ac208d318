"""What the recorder and the tests must do alike. Must stay valid Python 3.7."""

import contextlib
from unittest import mock


def pinned_draws(tf):
    """A context in which each draw without a seed depends on its shape alone, the same in both versions."""
    from tensorflow.python.ops import gen_random_ops

    def pinned(original, stateless):
        def draw(shape, dtype, seed=0, seed2=0, name=None):
            if seed or seed2:
                return original(shape, dtype, seed=seed, seed2=seed2, name=name)
            return stateless(shape=shape, seed=[1, 2], dtype=dtype)

        return draw

    stack = contextlib.ExitStack()
    for name, stateless in [
        ("random_uniform", tf.raw_ops.StatelessRandomUniform),
        ("random_standard_normal", tf.raw_ops.StatelessRandomNormal),
        ("truncated_normal", tf.raw_ops.StatelessTruncatedNormal),
    ]:
        stack.enter_context(mock.patch.object(gen_random_ops, name, pinned(getattr(gen_random_ops, name), stateless)))
    return stack


def weighted_total(tf, tensors):
    """One number to differentiate. A plain sum would hide errors, since normalized outputs have a constant one."""
    total = tf.constant(0.0)
    for tensor in tensors:
        if tensor.dtype.is_floating:
            flat = tf.cast(tf.reshape(tensor, [-1]), tf.float32)
            total += tf.reduce_sum(flat * tf.cos(tf.cast(tf.range(tf.size(flat)), tf.float32)))
    return total
