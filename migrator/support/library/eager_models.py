"""Models of eager programs that Keras 3 cannot hold as they are written."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import tensorflow as tf

from migrator.support.hints import Nest, ShapeLike
from migrator.support.replay import running

Tracked = TypeVar("Tracked")


def _weights_in(value: object) -> Iterator[tf.Variable]:
    if isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _weights_in(item)
    elif isinstance(value, tf.Variable):
        yield value
    elif callable(value):
        yield from getattr(value, "weights", ())


class Network(tf.Module):
    """A model whose `call` uses this module's layers, which a Keras model would not count among its weights."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._tracked: tuple[object, ...] = ()

    def track_layer(self, layer: Tracked) -> Tracked:
        object.__setattr__(self, "_tracked", (*self._tracked, layer))
        return layer

    def call(self, *args: Nest, **kwargs: Nest) -> Nest:
        raise NotImplementedError

    def __call__(self, inputs: Nest, *args: Nest, **kwargs: Nest) -> Nest:
        inputs = tf.convert_to_tensor(inputs) if isinstance(inputs, np.ndarray) else inputs
        with running(constructing=self):  # It owns the variables that its layers make, so a checkpoint fills them.
            return self.call(inputs, *args, **kwargs)

    @property
    def weights(self) -> list[tf.Variable]:
        held = [value for name, value in vars(self).items() if not name.startswith("_self_")]
        # Those of its layers come before its own.
        ordered = _weights_in(sorted(held, key=lambda value: isinstance(value, tf.Variable)))
        return list({id(one): one for one in ordered}.values())

    variables = property(lambda self: self.weights)
    trainable_weights = trainable_variables = property(lambda self: [one for one in self.weights if one.trainable])


def keras_input(shape: ShapeLike | int | None = None, *args: Nest, **kwargs: Nest) -> Nest:
    """`tf.keras.Input`, which once took a number for a shape."""
    return tf.keras.Input((int(shape),) if isinstance(shape, (int, np.integer)) else shape, *args, **kwargs)


def as_layer(function: Callable[..., Nest]) -> Callable[..., Nest]:
    """Lets a TensorFlow function take the symbolic tensors of a Keras model, by putting it in a layer."""

    def apply(*args: Nest, **kwargs: Nest) -> Nest:
        leaves = tf.nest.flatten((args, kwargs))
        symbolic = [at for at, leaf in enumerate(leaves) if tf.keras.backend.is_keras_tensor(leaf)]

        class Operation(tf.keras.layers.Layer):
            def call(self, inputs: list[tf.Tensor]) -> Nest:
                given = dict(zip(symbolic, inputs, strict=True))
                filled = [given.get(at, leaf) for at, leaf in enumerate(leaves)]
                positional, keywords = tf.nest.pack_sequence_as((args, kwargs), filled)
                return function(*positional, **keywords)

        return Operation(autocast=False)([leaves[at] for at in symbolic]) if symbolic else function(*args, **kwargs)

    return apply
