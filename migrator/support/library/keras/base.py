"""The base of Keras's layers and models. Their variables go by name scopes, and take no notice of `reuse`."""

from __future__ import annotations

import collections
import contextvars
import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from migrator.support.collections import get_collection
from migrator.support.gradients import always_watch
from migrator.support.hints import BoolLike, DTypeLike, InitializerLike, Nest, ShapeLike, TensorFunction
from migrator.support.library.keras.functions import keras_initializer, keras_regularizer
from migrator.support.library.layer import Layer
from migrator.support.replay import Record, once
from migrator.support.scopes import name_scope
from migrator.support.store import current_store, variable

_outer_training: contextvars.ContextVar[BoolLike | None] = contextvars.ContextVar("training", default=None)


def set_learning_phase(value: int) -> None:
    """Layers that are called from here on, and are not told otherwise, train if this is 1."""
    once(lambda: vars(current_store()).update(learning_phase=bool(value)))


def is_training(training: BoolLike | None) -> BoolLike:
    if training is None:
        return once(lambda: vars(current_store()).get("learning_phase", False))
    return tf.cast(training, tf.bool) if tf.is_tensor(training) else bool(training)


def _numbered_name(kind: str) -> str:
    name = re.sub("(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z])(?=[A-Z])", "_", kind).lower()
    counts = vars(current_store()).setdefault("layer_counts", collections.Counter())
    counts[name] += 1
    if name == "input":
        return f"input_{counts[name]}"
    return f"{name}_{counts[name] - 1}" if counts[name] > 1 else name


class LayerCall(NamedTuple):
    """How a tensor came about. A functional model follows these back to its inputs."""

    layer: KerasLayer
    inputs: Nest
    args: tuple
    kwargs: dict[str, Nest]
    outputs: list[tf.Tensor]


def _traceable(outputs: Nest, call: LayerCall) -> Nest:
    """Only what comes from `symbolic_keras_input` needs to be."""

    def marked(one: tf.Tensor) -> tf.Tensor:
        call.outputs.append(tf.identity(one))  # A layer may hand its input on.
        call.outputs[-1].made_by = call
        return call.outputs[-1]

    is_functional = all(hasattr(one, "made_by") for one in tf.nest.flatten(call.inputs))
    return tf.nest.map_structure(marked, outputs) if is_functional else outputs


class KerasLayer(Layer):
    """It also lists the variables, penalties and updates of the layers among its attributes."""

    def __init__(
        self,
        *args: Nest,
        input_shape: Sequence[int | None] | None = None,
        input_dim: int | None = None,
        trainable: bool = True,
        dtype: DTypeLike | None = None,
        **kwargs: Nest,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.trainable, self.dtype = self.trainable and trainable, dtype
        self.first_shape = input_shape or (input_dim and [input_dim])
        kind = type(self).__name__.replace("KerasFunctional", "Model").removeprefix("Keras")
        self._name = self._name or once(lambda: _numbered_name(kind))
        self._made.setdefault("_held", [])

    def __call__(self, inputs: Nest, *args: Nest, **kwargs: Nest) -> Nest:
        inputs = tf.nest.map_structure(tf.convert_to_tensor, inputs)
        names, call = list(inspect.signature(self.call).parameters)[1:], LayerCall(self, inputs, args, {**kwargs}, [])
        given = [dict(zip(names, args, strict=False)).get("training"), kwargs.pop("training", None)]
        training = next((one for one in (*given, _outer_training.get()) if one is not None), None)
        if training is not None and "training" in names[len(args) :]:
            kwargs["training"] = training
        token = _outer_training.set(training)
        try:
            with name_scope(self.name):
                self.prepare(inputs)
                for weight in self._made["_held"]:
                    always_watch(weight)
                outputs = self.call(inputs, *args, **kwargs)
        finally:
            _outer_training.reset(token)
        return _traceable(outputs, call)

    apply = __call__

    def prepare(self, inputs: Nest) -> None:
        """Build the layer for such inputs, in the open name scope."""
        self._made.setdefault("_build_record", once(Record))
        self.dtype = self._made.setdefault("dtype", self.dtype or tf.nest.flatten(inputs)[0].dtype)
        if self._needs_build:
            self._build(inputs)

    def add_weight(
        self,
        name: str | None = None,
        shape: ShapeLike = (),
        dtype: DTypeLike | None = None,
        initializer: InitializerLike | str | None = None,
        regularizer: TensorFunction | str | None = None,
        trainable: bool | None = None,
        constraint: TensorFunction | None = None,
    ) -> tf.Variable:
        dtype, sizes = tf.as_dtype(dtype or self.dtype or tf.float32), tf.TensorShape(shape).as_list()
        draw = keras_initializer(initializer or ("glorot_uniform" if dtype.is_floating else "zeros"))
        is_trained = trainable in (None, True) and self.trainable
        weight = variable(lambda: draw(sizes, dtype=dtype), is_trained, name=name, constraint=constraint)
        weight.regularizer = keras_regularizer(regularizer)
        once(lambda: self._made["_held"].append(weight))
        return weight

    add_variable = add_weight

    def _attributes(self, kind: type) -> list[Nest]:
        values = (value for key, value in vars(self).items() if key not in ("_made", "_held"))
        found = (one for value in values for one in (value if isinstance(value, list | tuple) else [value]))
        return list({id(one): one for one in found if isinstance(one, kind)}.values())

    def _own_weights(self) -> list[tf.Variable]:
        return list({id(one): one for one in (*self._made["_held"], *self._attributes(tf.Variable))}.values())

    @property
    def layers(self) -> list[KerasLayer]:
        return self._attributes(KerasLayer)

    @property
    def weights(self) -> list[tf.Variable]:
        found = [*self._own_weights(), *(weight for layer in self.layers for weight in layer.weights)]
        return sorted({id(one): one for one in found}.values(), key=lambda one: not one.trainable)

    @property
    def trainable_weights(self) -> list[tf.Variable]:
        """A layer that is not trainable hides those of the layers within it."""
        found = [*self._own_weights(), *(weight for layer in self.layers for weight in layer.trainable_weights)]
        return [one for one in self.weights if self.trainable and one.trainable and any(one is own for own in found)]

    @property
    def non_trainable_weights(self) -> list[tf.Variable]:
        trained = set(map(id, self.trainable_weights))
        return [one for one in self.weights if id(one) not in trained]

    trainable_variables = property(lambda self: self.trainable_weights)
    non_trainable_variables = property(lambda self: self.non_trainable_weights)

    @property
    def losses(self) -> list[tf.Tensor]:
        return [one.regularizer(one) for one in self.weights if getattr(one, "regularizer", None)]

    @property
    def updates(self) -> list[Callable[[], tf.Tensor]]:
        """Those of this step's calls. Keras keeps them out of `update_ops`."""
        own = set(map(id, self.weights))
        return [one for one in get_collection("keras_updates") if id(one.variable) in own]

    def get_weights(self) -> list[np.ndarray]:
        return [one.numpy() for one in self.weights]

    def set_weights(self, weights: Iterable[np.ndarray]) -> None:
        for one, value in zip(self.weights, weights, strict=True):
            one.assign(np.asarray(value, one.dtype.as_numpy_dtype))


class KerasModel(KerasLayer):
    @property
    def weights(self) -> list[tf.Variable]:
        """Layer by layer."""
        own = sorted(self._own_weights(), key=lambda one: not one.trainable)
        found = [*(weight for layer in self.layers for weight in layer.weights), *own]
        return list({id(one): one for one in found}.values())


class KerasSequential(KerasModel):
    """If its first layer is given a shape, each layer is built when it is added."""

    def __init__(self, layers: Iterable[KerasLayer] | None = None, name: str | None = None) -> None:
        super().__init__(name=name)
        self._stack: list[KerasLayer] = []
        self._top: tf.TensorSpec | None = None
        for layer in layers or ():
            self.add(layer)

    def add(self, layer: KerasLayer) -> None:
        del self._stack[once(lambda: len(self._stack)) :]  # A later trace adds the same layers again.
        if layer.first_shape and not self._stack:
            self._top = tf.TensorSpec([None, *layer.first_shape], layer.dtype or tf.float32)
        self._stack.append(layer)
        if (spec := self._top) is not None:
            trace = tf.function(lambda inputs: layer(inputs, training=False), autograph=False)
            self._top = once(lambda: tf.TensorSpec.from_tensor(trace.get_concrete_function(spec).structured_outputs))

    def call(self, inputs: Nest, training: BoolLike | None = None) -> Nest:
        for layer in self._stack:
            inputs = layer(inputs)
        return inputs
