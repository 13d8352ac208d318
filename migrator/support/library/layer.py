"""The base of layer objects and recurrent cells."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from migrator.support.collections import Computed
from migrator.support.gradients import always_watch
from migrator.support.initializers import glorot_uniform_initializer, ones_initializer, zeros_initializer
from migrator.support.replay import once
from migrator.support.scopes import get_variable, name_scope, variable_scope
from migrator.support.store import current_store


class Layer:
    """Makes its variables on its first call, in a variable scope named after it.

    The code that constructs a layer may run again in each trace. All the objects from one place share `_made`,
    the attributes that the first of them got from `build`.
    """

    def __init__(self, trainable: bool = True, name: Any = None, dtype: Any = None, _reuse: Any = None) -> None:
        self.trainable = trainable
        self.dtype = dtype
        self.built = False
        self._name = name
        self._reuse = _reuse
        self._weights: list[tf.Variable] = []
        self._scope: Any = None
        self._made: dict[str, Any] = once(dict)
        vars(self).update(self._made)

    def build(self, input_shape: Any) -> None:
        """Create the variables, with `add_weight`."""

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return inputs

    def __call__(self, inputs: Any, *args: Any, scope: Any = None, **kwargs: Any) -> Any:
        inputs = tf.nest.map_structure(tf.convert_to_tensor, inputs)
        reuse = once(lambda: self._build_first(inputs, scope))
        vars(self).update(self._made)
        for weight in self._weights:
            always_watch(weight)
        names = self._scope.original_name_scope
        with variable_scope(self._scope, reuse=reuse, auxiliary_name_scope=False), name_scope(names):
            return self.call(inputs, *args, **kwargs)

    apply = __call__

    def _build_first(self, inputs: Any, scope: Any) -> Any:
        """Build the layer unless that is done. Says whether this call reuses variables."""
        if self._made:
            return True
        before = dict(vars(self))
        if scope is None and self._reuse:
            scope = self.name
        with variable_scope(scope, default_name=self.name, reuse=self._reuse) as self._scope:
            self.dtype = self.dtype or tf.nest.flatten(inputs)[0].dtype
            self._weights = []
            self.build(tf.nest.map_structure(lambda tensor: tensor.shape, inputs))
        self.built = True
        self._made.update({key: value for key, value in vars(self).items() if value is not before.get(key, self)})
        return self._reuse

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool = True,
        constraint: Any = None,
    ) -> tf.Variable:
        if isinstance(initializer, str):
            named: dict[str, Any] = {
                "zeros": zeros_initializer,
                "ones": ones_initializer,
                "glorot_uniform": glorot_uniform_initializer,
            }
            if initializer not in named:
                raise NotImplementedError(f"pass an initializer object in place of the name {initializer!r}")
            initializer = named[initializer]()
        trainable = trainable and self.trainable
        weight = layer_variable(name, shape, dtype or self.dtype, initializer, regularizer, trainable, constraint)
        if not isinstance(weight, tf.Variable):
            raise NotImplementedError("a layer keeps its weights, so a custom getter must give it variables")
        self._weights.append(weight)
        return weight

    add_variable = add_weight

    @property
    def name(self) -> Any:
        return self._name or re.sub("(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()

    @property
    def weights(self) -> list[tf.Variable]:
        return sorted(self._made.get("_weights", ()), key=lambda weight: not weight.trainable)

    variables = property(lambda self: self.weights)
    trainable_weights = trainable_variables = property(lambda self: [w for w in self.weights if w.trainable])
    non_trainable_weights = non_trainable_variables = property(
        lambda self: [w for w in self.weights if not w.trainable]
    )
    scope_name = property(lambda self: self._made["_scope"].name)


def layer_variable(
    name: str,
    shape: Any,
    dtype: Any,
    initializer: Any,
    regularizer: Any,
    trainable: bool,
    constraint: Any = None,
    collections: list[str] | None = None,
) -> tf.Variable:
    """A variable of a layer. Its regularizer counts besides the scope's, not in place of it."""
    store = current_store()
    known = len(store.created)
    weight = get_variable(name, shape, dtype, initializer, None, trainable, collections, constraint=constraint)

    def regularize() -> None:
        made = store.created[known] if len(store.created) > known else None
        if made is not None and regularizer is not None and regularizer(made) is not None:
            penalty = Computed(f"{made.op.name}/Regularizer/", lambda: regularizer(made))
            store.collections.setdefault("regularization_losses", []).append(penalty)

    once(regularize)
    return weight


def apply_layer(layer: Layer, inputs: Any, **kwargs: Any) -> Any:
    """Call a layer as the function forms do: a name that was given is the scope as it stands, never numbered."""
    return layer(inputs, scope=layer._name or None, **kwargs)


def activation_function(activation: Any) -> Callable[[tf.Tensor], tf.Tensor]:
    if activation is None or activation == "linear":
        return lambda tensor: tensor
    if activation in ("elu", "relu", "selu", "sigmoid", "softmax", "softplus", "softsign", "tanh"):
        return getattr(tf.nn, activation)
    if not callable(activation):
        raise NotImplementedError(f"pass a function in place of the activation {activation!r}")
    return activation


def known_size(shape: tf.TensorShape, axis: int) -> int:
    """The size of the axis that a layer's variables depend on."""
    if shape.rank is None or shape[axis] is None:
        raise ValueError(f"axis {axis} of a layer's input needs a known size, but the shape is {shape}")
    return shape[axis]


def refuse_arguments(**arguments: Any) -> None:
    """Raise if any of these arguments, which are not implemented, was given."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise NotImplementedError(f"the argument `{name}` is not supported")
