"""One tape for all the gradients that a step takes."""

from __future__ import annotations

import contextlib
import logging
import threading
import weakref
from collections.abc import Iterator

import tensorflow as tf

from migrator.support.hints import Nest


class _Tapes(threading.local):
    open: tuple[tf.GradientTape, ...] = ()
    last: tf.GradientTape | None = None


_tapes = _Tapes()
# A tape sees trainable variables by itself.
_untrainable: weakref.WeakSet[tf.Variable] = weakref.WeakSet()


def _is_differentiable(value: Nest) -> bool:
    return isinstance(value, (tf.Tensor, tf.Variable)) and (value.dtype.is_floating or value.dtype.is_complex)


def watch(value: Nest) -> Nest:
    """Let gradients be taken with respect to the float tensors in `value`, and return it."""
    for one in tf.nest.flatten(value):
        one = one.values if isinstance(one, tf.SparseTensor) else one
        for tape in _tapes.open if _is_differentiable(one) else ():
            tape.watch(one)
    return value


def always_watch(variable: tf.Variable) -> tf.Variable:
    """Have every tape watch a variable, trainable or not."""
    if not variable.trainable:
        _untrainable.add(watch(variable))
    return variable


@contextlib.contextmanager
def gradient_tape(*watched: Nest) -> Iterator[tf.GradientTape]:
    """A persistent tape that watches the variables and these tensors. Optimizers and `gradients` use it."""
    with tf.GradientTape(persistent=True) as tape:
        _tapes.open += (tape,)
        try:
            watch([watched, list(_untrainable)])
            yield tape
        finally:
            _tapes.open, _tapes.last = _tapes.open[:-1], tape


def current_tape() -> tf.GradientTape:
    """The innermost open `gradient_tape`, or else the one that closed last."""
    tape = _tapes.open[-1] if _tapes.open else _tapes.last
    if tape is None:
        raise RuntimeError("a gradient needs its forward computation to run under `with gradient_tape():`")
    return tape


def tape_paused(tape: tf.GradientTape) -> contextlib.AbstractContextManager[None]:
    return tape.stop_recording() if tape in _tapes.open else contextlib.nullcontext()


def _not_about_open_tape(record: logging.LogRecord) -> bool:
    return "persistent tape inside its context" not in record.getMessage()


def backpropagate(tape: tf.GradientTape, ys: Nest, xs: list[tf.Tensor], grad_ys: Nest = None) -> list[Nest]:
    """The gradient of the sum of `ys` for each of `xs`, or None where there is none."""
    tf.get_logger().addFilter(_not_about_open_tape)  # the tape stays open on purpose, for higher derivatives
    sources = [x for x in xs if _is_differentiable(x)]
    found = iter(tape.gradient(ys, sources, grad_ys) if sources else ())
    return [next(found) if _is_differentiable(x) else None for x in xs]


def _holding_constant(
    tape: tf.GradientTape, stops: list[tf.Tensor], ys: Nest, xs: list[tf.Tensor], grad_ys: Nest
) -> list[Nest]:
    """Gradients less the part that flows through `stops`, since a tape cannot be cut afterwards."""
    sources = [*stops, *xs]
    totals = found = backpropagate(tape, ys, sources, grad_ys)
    for _ in stops:  # each round settles one more of the stops that depend on each other
        reached = [(stop, g) for stop, g in zip(stops, found, strict=False) if g is not None]
        found = list(totals)
        for stop, gradient in reached:
            for at, part in enumerate(backpropagate(tape, stop, sources, tf.convert_to_tensor(gradient))):
                if part is not None and sources[at] is not stop:
                    found[at] = tf.subtract(found[at], part)
    return found[len(stops) :]


def gradients(
    ys: Nest,
    xs: Nest,
    grad_ys: Nest = None,
    name: str | None = None,
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: object = None,
    stop_gradients: Nest = None,
    unconnected_gradients: tf.UnconnectedGradients | str = "none",
) -> list[Nest]:
    """The gradient of the sum of `ys` for each of `xs`. The result can be differentiated again."""
    ys, xs = tf.nest.flatten(ys), tf.nest.flatten(xs)
    if any(y is None for y in ys):  # this step lacks an input of it
        return [None] * len(xs)
    tape = current_tape()
    with contextlib.nullcontext() if tape in _tapes.open else tape:
        ys = [tf.convert_to_tensor(y) for y in ys]
        if grad_ys is not None:
            pairs = zip(ys, grad_ys if isinstance(grad_ys, (list, tuple)) else [grad_ys], strict=True)
            grad_ys = [tf.ones_like(y) if g is None else tf.convert_to_tensor(g, y.dtype) for y, g in pairs]
        stops = [] if stop_gradients is None else tf.nest.flatten(stop_gradients)
        found = _holding_constant(tape, stops, ys, xs, grad_ys)
    if tf.UnconnectedGradients(unconnected_gradients) == tf.UnconnectedGradients.ZERO:
        return [tf.zeros_like(x) if g is None else g for x, g in zip(xs, found, strict=True)]
    return found
