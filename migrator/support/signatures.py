"""Steps whose signature is known only once their model is."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable

import tensorflow as tf

from migrator.support.hints import Nest


def with_signature(method: Callable, *inputs: Nest) -> tf.types.experimental.PolymorphicFunction:
    """`tf.function(method, input_signature=inputs)`, for a model that can be copied or run with functions off."""
    method = getattr(method, "plain_method", method)  # A model that is built again gets a new function.
    specs = tf.nest.map_structure(lambda one: getattr(one, "spec", one), inputs)

    def convert(spec: Nest, value: Nest) -> Nest:
        return tf.convert_to_tensor(value, spec.dtype) if isinstance(spec, tf.TensorSpec) else value

    @functools.wraps(method)
    def step(*args: object, **kwargs: object) -> Nest:
        call = inspect.signature(method).bind(*args, **kwargs)
        call.apply_defaults()
        for name, spec in zip(call.arguments, specs, strict=False):  # TensorFlow skips this with functions off.
            call.arguments[name] = convert(spec, call.arguments[name])
        return method(*call.args, **call.kwargs)

    function = tf.function(step, input_signature=specs, autograph=False)
    function.plain_method = method
    function.__deepcopy__ = lambda memo: with_signature(copy.deepcopy(method, memo), *specs)
    return function
