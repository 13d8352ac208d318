"""Routes TensorFlow's random ops, and `Dataset.shuffle`, through `Draws`.

An op with a seed of its own is left alone: TensorFlow 1 and 2 give it the same stream.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import re
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import attr_value_pb2
from tensorflow.python.data.ops import dataset_ops
from tensorflow.python.eager import context
from tensorflow.python.framework import random_seed, tensor_util
from tensorflow.python.ops import gen_candidate_sampling_ops, gen_image_ops, gen_random_ops, while_v2

from .draws import Draws, Site

_SITE_NAME = "tf2_migrate_draw_{}_"
_real_uniform = gen_random_ops.random_uniform
_latest = threading.local()

# Ops too rare to imitate. They get a fixed seed, which agrees as long as each belongs to one step.
_GIVEN_A_SEED = {
    gen_random_ops: ("random_gamma", "random_poisson_v2", "parameterized_truncated_normal"),
    gen_image_ops: ("sample_distorted_bounding_box_v2",),
    gen_candidate_sampling_ops: tuple(
        f"{kind}_candidate_sampler" for kind in ("uniform", "log_uniform", "fixed_unigram", "learned_unigram")
    ),
}


def site_of(op_type: str, op_name: str) -> int | None:
    found = op_type == "PyFuncStateless" and re.search(_SITE_NAME.format(r"(\d+)"), op_name)
    return int(found.group(1)) if found else None


def install(draws: Draws) -> None:
    real_get_seed = random_seed.get_seed

    def get_seed(op_seed: Any) -> Any:  # Every random function calls this just before it makes its op.
        _latest.has_op_seed = op_seed is not None
        return real_get_seed(op_seed)

    random_seed.get_seed = get_seed
    source = _Source(draws)
    for name, imitation in _IMITATIONS.items():
        _replace(gen_random_ops, name, functools.partial(_imitate, imitation, source))
    for module, names in _GIVEN_A_SEED.items():
        for name in names:
            _replace(module, name, lambda real, arguments: real(**{**arguments, "seed": 1, "seed2": 2}))
    _match_shuffles()
    _take_rounds_in_turn()
    _follow_seeding(draws)


def _take_rounds_in_turn() -> None:
    """The rounds of a traced loop overlap, so they would draw in any order."""
    real_loop = while_v2.while_loop
    while_v2.while_loop = lambda *args, **options: real_loop(*args, **{**options, "parallel_iterations": 1})


def _take_open_rounds_in_turn(graph: Any) -> None:
    """The same for the TF1 loops around a draw. Others stay as they are: a gradient may need its rounds to overlap."""
    inner = graph._get_control_flow_context()
    while inner is not None:
        if inner.IsWhileContext() and inner.parallel_iterations > 1:
            inner._parallel_iterations = 1
            for op in graph.get_operations():
                if op.type in ("Enter", "RefEnter") and op.get_attr("frame_name") == inner.name.encode():
                    op._set_attr("parallel_iterations", attr_value_pb2.AttrValue(i=1))
        inner = inner.outer_context


def _follow_seeding(draws: Draws) -> None:
    """A seed restarts the streams when it is set eagerly, or on a graph that had none."""
    real_set_seed, real_seed = context.set_global_seed, tf.Graph.seed

    def set_global_seed(seed: Any) -> None:
        real_set_seed(seed)
        if seed is not None:
            draws.seeded(seed)

    def set_graph_seed(graph: Any, seed: Any) -> None:
        if seed is not None and graph.seed is None and type(graph) is tf.Graph:
            draws.seeded(seed)
        real_seed.fset(graph, seed)

    context.set_global_seed = set_global_seed
    tf.Graph.seed = property(real_seed.fget, set_graph_seed)


def _replace(module: Any, name: str, replacement: Callable[[Any, dict[str, Any]], Any]) -> None:
    real = getattr(module, name)

    def op(*args: Any, **kwargs: Any) -> Any:
        if getattr(_latest, "has_op_seed", False):
            return real(*args, **kwargs)
        return replacement(real, dict(inspect.signature(real).bind(*args, **kwargs).arguments))

    setattr(module, name, op)


def _imitate(imitation: Callable[..., Any], source: _Source, _real: Any, arguments: dict[str, Any]) -> Any:
    seeds = arguments.pop("seed", 0) or 0, arguments.pop("seed2", 0) or 0
    arguments.pop("name", None)
    return imitation(functools.partial(source.tensor, seeds), **arguments)


class _Source:
    """Makes the float64 tensor of one draw, eagerly or in a graph."""

    def __init__(self, draws: Draws) -> None:
        self._draws = draws
        self._ranks: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    def tensor(self, seeds: tuple[int, int], kind: str, shape: Any) -> Any:
        draws, is_seeded = self._draws, any(seeds)
        witness = _real_uniform([2], tf.float64, seed=seeds[0], seed2=seeds[1])
        shape = tf.convert_to_tensor(shape, dtype_hint=tf.int32)
        if tf.executing_eagerly():
            return tf.constant(draws.draw(kind, shape.numpy(), None, witness.numpy().tobytes() * is_seeded))
        _take_open_rounds_in_turn(witness.graph)
        site, static = len(draws.sites), tensor_util.constant_value_as_shape(shape)
        draws.sites.append(Site(kind, static, next(self._ranks.setdefault(witness.graph, itertools.count()))))

        # The support code computes initial values from such a graph outside its runs, as eager code would.
        gives_values = hasattr(witness.graph, "value_of")
        initial: dict[bytes, np.ndarray] = {}  # The real op runs once for all the variables that start from it.

        def draw(sizes: np.ndarray, sample: np.ndarray) -> np.ndarray:
            witnessed = sample.tobytes()
            if not gives_values or draws.is_planned(site):
                return draws.draw(kind, sizes.tolist(), site, witnessed * is_seeded)
            if witnessed not in initial:
                initial[witnessed] = draws.draw(kind, sizes.tolist(), None, witnessed * is_seeded)
            return initial[witnessed]

        # Stateless, so that it is pruned like the op it stands for. The witness keeps it from being folded.
        values = tf.compat.v1.py_func(draw, [shape, witness], tf.float64, stateful=False, name=_SITE_NAME.format(site))
        values.set_shape(static)
        return values


def _floats(kind: str) -> Callable[..., Any]:
    return lambda draw, shape, dtype: tf.cast(draw(kind, shape), dtype)


def _integers(draw: Any, shape: Any, minval: Any, maxval: Any) -> Any:
    span = tf.cast(maxval, tf.float64) - tf.cast(minval, tf.float64)
    return minval + tf.cast(tf.floor(draw("integers", shape) * span), minval.dtype)


def _shuffled(draw: Any, value: Any) -> Any:
    value = tf.convert_to_tensor(value)
    if value.shape.ndims == 0:
        return value
    shuffled = tf.gather(value, tf.argsort(draw("shuffle", tf.shape(value)[:1])))
    shuffled.set_shape(value.shape)
    return shuffled


def _categorical(draw: Any, logits: Any, num_samples: Any, output_dtype: Any = None) -> Any:
    bounds = tf.cumsum(tf.nn.softmax(tf.cast(logits, tf.float64)), axis=1)[:, None, :-1]
    points = draw("categorical", tf.stack([tf.shape(logits)[0], tf.cast(num_samples, tf.int32)]))
    return tf.reduce_sum(tf.cast(bounds <= points[:, :, None], output_dtype or tf.int64), axis=2)


_IMITATIONS: dict[str, Callable[..., Any]] = {
    "random_uniform": _floats("uniform"),
    "random_standard_normal": _floats("normal"),
    "truncated_normal": _floats("truncated"),
    "random_uniform_int": _integers,
    "random_shuffle": _shuffled,
    "multinomial": _categorical,
}


def _match_shuffles() -> None:
    """Seed each pass over a shuffled dataset by its number. The real op still shuffles, with the real buffer."""
    dataset_class = dataset_ops.DatasetV2
    real_shuffle = dataset_class.shuffle
    passes: Counter[int] = Counter()

    def next_seed(buffer_size: np.ndarray) -> np.int64:
        passes[int(buffer_size)] += 1
        return np.int64(passes[int(buffer_size)])

    def shuffle(
        self: Any, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: Any = None, **more: Any
    ) -> Any:
        if seed is not None:
            return real_shuffle(self, buffer_size, seed, reshuffle_each_iteration, **more)

        def one_pass(_: Any) -> Any:
            size = tf.cast(buffer_size, tf.int64)
            number = tf.constant(0x5EED, tf.int64)
            if reshuffle_each_iteration is not False:
                number = tf.reshape(tf.compat.v1.py_func(next_seed, [size], tf.int64), [])
            return _with_seeds(number, lambda: real_shuffle(self, size, None, False))

        shuffled = dataset_class.range(1).flat_map(one_pass)
        if tf.executing_eagerly() and hasattr(self, "cardinality") and self.cardinality() >= 0:
            shuffled = shuffled.apply(tf.data.experimental.assert_cardinality(self.cardinality()))
        return shuffled

    dataset_class.shuffle = shuffle


def _with_seeds(number: Any, make: Callable[[], Any]) -> Any:
    """Call `make` with both seeds decided, since a graph seed on one side only must not matter."""
    usual, random_seed.get_seed = random_seed.get_seed, lambda _: (1, number)
    try:
        return make()
    finally:
        random_seed.get_seed = usual
