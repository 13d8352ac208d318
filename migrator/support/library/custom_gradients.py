"""Gradients that a program writes itself, and attaches to ops by name."""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from migrator.support.control import py_func
from migrator.support.hints import DTypeLike, Nest, TensorLike
from migrator.support.library.activations import activation_stand_ins

_gradient_functions: dict[str, Callable[..., Nest]] = {"Identity": lambda op, gradient: gradient}
_gradient_overrides: contextvars.ContextVar[dict[str, str]] = contextvars.ContextVar("gradient_overrides")


class _Op(NamedTuple):
    """What a gradient function is told about the call that it is for."""

    inputs: Sequence[tf.Tensor]
    outputs: Sequence[tf.Tensor]


def _with_gradient(function: Callable[..., Nest], gradient: Callable[..., Nest], inputs: Sequence[TensorLike]) -> Nest:
    @tf.custom_gradient
    def call(*tensors: tf.Tensor) -> tuple[Nest, Callable[..., Nest]]:
        outputs = function(*tensors)
        return outputs, lambda *slopes: gradient(_Op(tensors, tf.nest.flatten(outputs)), *slopes)

    return call(*map(tf.convert_to_tensor, inputs))


def register_gradient(op_type: str) -> Callable[[Callable[..., Nest]], Callable[..., Nest]]:
    """A decorator that names a function of an op and its outputs' gradients, for ops of that type and for overrides."""

    def register(function: Callable[..., Nest]) -> Callable[..., Nest]:
        if op_type not in _gradient_functions:  # The name may be that of an op, and a trace may register it again.
            tf.RegisterGradient(op_type)(lambda op, *slopes: _gradient_functions[op_type](op, *slopes))
        _gradient_functions[op_type] = function
        return function

    return register


@contextlib.contextmanager
def gradient_override_map(op_type_map: Mapping[str, str]) -> Iterator[None]:
    """In this block, the `overridable` ops of these types get the gradients with these names."""
    token = _gradient_overrides.set({**_gradient_overrides.get({}), **op_type_map})
    names = ("relu", "relu6", "elu", "selu", "tanh", "sigmoid")
    stand_ins = activation_stand_ins.set({id(getattr(tf.nn, name)): getattr(overridable, name) for name in names})
    try:
        yield
    finally:
        activation_stand_ins.reset(stand_ins)
        _gradient_overrides.reset(token)


class _Overridable:
    """`overridable.sign` is `tf.sign` with the gradient that `gradient_override_map` has chosen, and so on."""

    def __getattr__(self, name: str) -> Callable[..., tf.Tensor]:
        if name.startswith("_"):
            raise AttributeError(name)
        function = getattr(tf.nn, name, None) or getattr(tf.math, name, None) or getattr(tf, name)
        op_type = name.capitalize()
        return lambda x, name=None: self._call(op_type, function, [x])

    def py_func(
        self, func: Callable, inp: Sequence[TensorLike], Tout: Nest, stateful: bool = True, name: str | None = None
    ) -> Nest:
        op_type = "PyFunc" if stateful else "PyFuncStateless"
        return self._call(op_type, lambda *inputs: py_func(func, inputs, Tout, stateful), inp)

    def _call(self, op_type: str, function: Callable[..., Nest], inputs: Sequence[TensorLike]) -> Nest:
        name = _gradient_overrides.get({}).get(op_type)
        return function(*inputs) if name is None else _with_gradient(function, _gradient_functions[name], inputs)


overridable = _Overridable()


def defun(
    *input_types: DTypeLike,
    grad_func: Callable[..., Nest] | None = None,
    python_grad_func: Callable[..., Nest] | None = None,
    **hints: object,
) -> Callable[[Callable[..., Nest]], Callable[..., Nest]]:
    """A decorator. `grad_func` gets the inputs and the outputs' gradients; `python_grad_func` an op and those."""
    gradient = python_grad_func or (grad_func and (lambda op, *slopes: grad_func(*op.inputs, *slopes)))

    def decorate(function: Callable[..., Nest]) -> Callable[..., Nest]:
        @functools.wraps(function)
        def call(*inputs: TensorLike, name: str | None = None) -> Nest:
            tensors = list(map(tf.convert_to_tensor, inputs, input_types or [None] * len(inputs)))
            return _with_gradient(function, gradient, tensors) if gradient else function(*tensors)

        return call

    return decorate
