"""Branches and loops whose bodies may create variables and return updates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from migrator.support.gradients import watch
from migrator.support.hints import BoolLike, DTypeLike, IntLike, Nest
from migrator.support.nests import map_nest, settled
from migrator.support.replay import Record, once, replaying
from migrator.support.seeds import separate_stream


def _as_tensors(nest: Nest) -> Nest:
    """What a trace would make of the values, so that running eagerly gives the same types."""
    host = (bool, int, float, str, bytes, np.ndarray, np.generic)
    return map_nest(lambda one: tf.convert_to_tensor(one) if isinstance(one, host) else one, settled(nest))


def recorded_body(function: Callable) -> Callable[..., Nest]:
    """A branch or loop body with its own record, since a call may run it any number of times."""
    record = once(Record)

    def body(*args: Any) -> Nest:
        separate_stream()
        with replaying(record):
            return _as_tensors(function(*watch(args)))

    return body


def _unwrapped(result: Nest) -> Nest:
    return result[0] if isinstance(result, (list, tuple)) and len(result) == 1 else result


def _without_gradient(nest: Nest) -> Nest:
    return map_nest(lambda one: tf.stop_gradient(one) if isinstance(one, tf.Tensor) else one, nest)


def cond(
    pred: BoolLike,
    true_fn: Callable | None = None,
    false_fn: Callable | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Callable | None = None,
    fn2: Callable | None = None,
) -> Nest:
    """Unless `strict`, a result that is a list of one is unwrapped."""

    def branch(function: Callable[[], Nest] | None) -> Callable[[], Nest]:
        if function is None:
            raise TypeError("cond needs both of its branches")
        return recorded_body(function if strict else lambda: _unwrapped(function()))

    return tf.cond(tf.convert_to_tensor(pred), branch(true_fn or fn1), branch(false_fn or fn2))


def case(
    pred_fn_pairs: Any, default: Any = None, exclusive: bool = False, strict: bool = False, name: str | None = None
) -> Nest:
    pairs = [(tf.convert_to_tensor(pred), recorded_body(function)) for pred, function in pred_fn_pairs]
    result = tf.case(pairs, default and recorded_body(default), exclusive, strict=True)
    return result if strict else _unwrapped(result)


def both_ways(choose: Callable[..., Nest]) -> Callable[..., Nest]:
    """`cond` or `case`, traced even with `tf.function` off: what only another branch uses then gets zeros, not None."""

    def choosing(*args: Nest, **kwargs: Nest) -> Nest:
        if not tf.executing_eagerly():
            return choose(*args, **kwargs)
        return tf.function(lambda: choose(*args, **kwargs), autograph=False).get_concrete_function()()

    return choosing


def _without_rounds(body: Callable[..., Nest], start: Nest) -> Nest:
    """`start`, with gradients of zeros for what `body` uses, if that can be traced on these values."""
    if not all(isinstance(one, tf.Tensor) for one in tf.nest.flatten(start)):
        return start
    try:
        return both_ways(tf.cond)(tf.constant(False), lambda: body(*start), lambda: start)
    except (TypeError, ValueError, NotImplementedError, tf.errors.OpError):  # It may index an empty input.
        return start


def while_loop(
    cond: Callable,
    body: Callable,
    loop_vars: Nest,
    shape_invariants: Nest = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: IntLike | None = None,
    return_same_structure: bool = False,
) -> Nest:
    """Unless `return_same_structure`, a single loop variable is unwrapped."""
    start, rounds = _as_tensors(list(loop_vars)), 0

    def advance(*values: Nest) -> Nest:
        nonlocal rounds
        rounds += 1
        results = tf.nest.flatten(settled(body(*values)))
        for at, (result, before) in enumerate(zip(results, tf.nest.flatten(start), strict=True)):
            if isinstance(before, tf.Tensor):
                results[at] = tf.convert_to_tensor(result, before.dtype)
        return tf.nest.pack_sequence_as(start, results)

    goes_on, one_round = recorded_body(cond), recorded_body(advance)
    result = tf.while_loop(
        goes_on,
        one_round,
        start,
        None if shape_invariants is None else list(shape_invariants),
        parallel_iterations,
        maximum_iterations=maximum_iterations,
    )
    if tf.executing_eagerly() and back_prop and not rounds:
        result = _without_rounds(one_round, start)
    result = list(result if back_prop else _without_gradient(result))
    if len(tf.nest.flatten(result) if maximum_iterations is None else result) == 1 and not return_same_structure:
        return result[0]
    return tf.nest.pack_sequence_as(loop_vars, tf.nest.flatten(result))


def map_fn(
    fn: Callable[[Any], Any],
    elems: Nest,
    dtype: DTypeLike | None = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
) -> Nest:
    body = tf.autograph.experimental.do_not_convert(recorded_body(fn))
    result = tf.map_fn(body, elems, None, parallel_iterations, infer_shape=infer_shape, fn_output_signature=dtype)
    return result if back_prop else _without_gradient(result)


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Nest,
    initializer: Nest = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Nest:
    result = tf.scan(
        recorded_body(fn), elems, initializer, parallel_iterations, infer_shape=infer_shape, reverse=reverse
    )
    return result if back_prop else _without_gradient(result)


def py_func(func: Callable, inp: Any, Tout: Any, stateful: bool = True, name: str | None = None) -> Nest:
    """Call a NumPy function when the step runs. A list of types gives a list of tensors."""
    several = isinstance(Tout, (list, tuple))
    inputs = [tf.convert_to_tensor(one) for one in inp]
    results = tf.numpy_function(func, inputs, list(Tout) if several else [Tout], stateful)
    results = [tf.stop_gradient(one) for one in tf.nest.flatten(results) if tf.is_tensor(one)]
    return (results or None) if several else results[0]
