"""The base of layer objects and recurrent cells."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from migrator.support.collections import get_collection, regularization
from migrator.support.gradients import always_watch
from migrator.support.hints import DTypeLike, InitializerLike, Nest, ShapeLike, TensorFunction
from migrator.support.initializers import glorot_uniform_initializer, ones_initializer, zeros_initializer
from migrator.support.replay import Record, once, replaying
from migrator.support.scopes import get_variable, name_scope, variable_scope
from migrator.support.store import VariableScope, current_store


class Layer:  # bundle: members in use
    """Makes its variables on its first call, in a variable scope named after it.

    The code that constructs a layer may run again in each trace. All the objects from one place share `_made`: their
    scope, their variables, and the attributes that `build` set.
    """

    def __init__(
        self,
        trainable: bool = True,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        _reuse: bool | str | None = None,
    ) -> None:
        self.trainable = trainable
        self.dtype = dtype
        self.built = False
        self._name = name
        self._reuse = _reuse
        self._needs_build = True
        self._made: dict[str, Any] = once(dict)
        vars(self).update(self._made)

    def __deepcopy__(self, memo: dict) -> Layer:
        """A layer with the same settings, that makes variables of its own unless this one has been called."""
        twin = memo[id(self)] = copy.copy(self)
        if "model" in memo:  # It is a part of a `Module` that is being copied, variables and all.
            vars(twin).update(copy.deepcopy(vars(self), memo))
            return twin
        for key, value in vars(self).items():
            if key not in self._made and any(isinstance(one, Layer) for one in tf.nest.flatten([value])):
                setattr(twin, key, copy.deepcopy(value, memo))
            elif type(value) in (list, dict):
                setattr(twin, key, value.copy())
        # In a later trace the original may have been built since, and the copy must find its own variables again.
        twin._made, twin._needs_build = once(self._made.copy), True
        return twin

    def build(self, input_shape: object) -> None:
        """Create the variables, with `add_weight`."""

    def call(self, inputs: Nest, *args: Any, **kwargs: Any) -> Nest:
        return inputs

    def __call__(self, inputs: Nest, *args: Any, scope: VariableScope | str | None = None, **kwargs: Any) -> Nest:
        inputs = tf.nest.map_structure(tf.convert_to_tensor, inputs)
        own, reuse = once(lambda: self._start_call(inputs, scope))
        self.dtype = self._made["dtype"]
        with variable_scope(own, reuse=reuse, auxiliary_name_scope=False) as scope, name_scope(own.original_name_scope):
            if self._needs_build:
                self._build(inputs)
            for weight in self._made["_held"]:
                always_watch(weight)
            if "scope" in inspect.signature(self.call).parameters:
                kwargs["scope"] = scope
            return self.call(inputs, *args, **kwargs)

    apply = __call__

    def _claim_scope(self, scope: VariableScope | str | None = None) -> VariableScope:
        if not self._made:
            scope = self.name if scope is None and self._reuse else scope
            with variable_scope(scope, default_name=self.name, reuse=self._reuse) as own:
                self._made.update(_own_scope=own, _held=[])
        return self._made["_own_scope"]

    def _start_call(self, inputs: Nest, scope: VariableScope | str | None) -> tuple[VariableScope, bool | str | None]:
        """The layer's scope, and whether this call reuses variables."""
        own = self._claim_scope(scope)
        if "_build_record" in self._made:
            return own, True
        self._made.update(_build_record=Record(), dtype=self.dtype or tf.nest.flatten(inputs)[0].dtype)
        return own, self._reuse

    def _build(self, inputs: Nest) -> None:
        before = dict(vars(self))
        with replaying(self._made["_build_record"]):
            self.build(tf.nest.map_structure(lambda tensor: tensor.shape, inputs))
        self.built = True
        new = {key: value for key, value in vars(self).items() if value is not before.get(key, self)}
        # A tensor that was computed from the variables must be computed again after they have changed.
        self._needs_build = any(isinstance(one, tf.Tensor) for one in tf.nest.flatten(list(new.values())))
        if not self._needs_build:
            self._made.update(new)

    def add_weight(
        self,
        name: str,
        shape: ShapeLike,
        dtype: DTypeLike | None = None,
        initializer: InitializerLike | None = None,
        regularizer: TensorFunction | None = None,
        trainable: bool = True,
        constraint: TensorFunction | None = None,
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
        options = (dtype or self.dtype, initializer, regularizer, trainable in (None, True) and self.trainable)
        with variable_scope(once(self._claim_scope), reuse=self.built or self._reuse, auxiliary_name_scope=False):
            weight = layer_variable(name, shape, *options, constraint)
        if not isinstance(weight, tf.Variable):
            raise NotImplementedError("a layer keeps its weights, so a custom getter must give it variables")
        once(lambda: self._made["_held"].append(weight))
        return weight

    add_variable = add_weight

    @property
    def name(self) -> str:
        return self._name or re.sub("(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()

    @property
    def weights(self) -> list[tf.Variable]:
        return sorted(self._made.get("_held", ()), key=lambda weight: not weight.trainable)

    @property
    def losses(self) -> list[tf.Tensor]:  # bundle: for the project
        return [weight.penalty.compute() for weight in self.weights if getattr(weight, "penalty", None)]

    @property
    def updates(self) -> list[Callable[[], tf.Tensor]]:  # bundle: for the project
        """Those of this step's calls of the layer."""
        return [
            one
            for one in get_collection("update_ops")
            if any(getattr(one, "variable", None) is w for w in self.weights)
        ]

    def count_params(self) -> int:
        return sum(weight.shape.num_elements() for weight in self.weights)

    variables = property(lambda self: self.weights)
    trainable_weights = trainable_variables = property(lambda self: [w for w in self.weights if w.trainable])
    non_trainable_weights = non_trainable_variables = property(
        lambda self: [w for w in self.weights if not w.trainable]
    )
    scope_name = property(lambda self: self._made["_own_scope"].name)


def layer_variable(
    name: str,
    shape: ShapeLike,
    dtype: DTypeLike,
    initializer: InitializerLike,
    regularizer: TensorFunction | None,
    trainable: bool,
    constraint: TensorFunction | None = None,
    collections: list[str] | None = None,
    role: str | None = None,
) -> tf.Variable:
    """A variable of a layer. Its regularizer counts besides the scope's, not in place of it.

    The penalty is named after the variable's `role`, or else its name, in the open name scope.
    """
    store = current_store()
    known = len(store.created)
    weight = get_variable(name, shape, dtype, initializer, None, trainable, collections, constraint=constraint)

    def regularize() -> None:
        made = store.created[known] if len(store.created) > known else None
        if made is not None and regularizer is not None:
            made.penalty = regularization(store.name_scope + (role or name), regularizer, made)

    once(regularize)
    return weight


def apply_layer(layer: Layer, inputs: Nest, **kwargs: Any) -> Nest:
    """Call a layer as the function forms do: a name that was given is the scope as it stands, never numbered."""
    return layer(inputs, scope=layer._name or None, **kwargs)


def activation_function(activation: TensorFunction | str | None) -> Callable[[tf.Tensor], tf.Tensor]:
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


def refuse_arguments(**arguments: object) -> None:
    """Raise if any of these arguments, which are not implemented, was given."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise NotImplementedError(f"the argument `{name}` is not supported")
