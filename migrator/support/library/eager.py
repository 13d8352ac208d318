"""What TensorFlow 1 offered to programs that ran eagerly."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

import tensorflow as tf

from migrator.support.gradients import gradient_tape
from migrator.support.hints import DTypeLike, Nest, TensorLike
from migrator.support.store import current_store


class _Passing(list):
    """A collection that keeps nothing. An update that is added to it runs."""

    def append(self, item: Nest) -> None:
        if getattr(item, "is_update", False):
            item()


class _Unshared(dict):
    def __contains__(self, name: object) -> bool:
        return False


def act_at_once() -> None:
    """From now on layers update their averages when they are called, and each `get_variable` makes a new variable."""
    store = current_store()
    store.collections.update({key: _Passing() for key in ("update_ops", "losses", "summaries")})
    store.shared = _Unshared()


def iterate(dataset: tf.data.Dataset) -> Iterator:
    return iter(dataset)


def gpu_count() -> int:
    return len(tf.config.list_logical_devices("GPU"))


def implicit_value_and_gradients(f: Callable[..., tf.Tensor]) -> Callable[..., tuple]:
    """A function that gives `f`'s value, and a gradient for each trainable variable that `f` read."""

    def differentiated(*args: object, **kwargs: object) -> tuple:
        with tf.GradientTape() as tape:
            value = f(*args, **kwargs)
        variables = tape.watched_variables()
        if not variables:
            raise ValueError("No trainable variables were accessed while the function was being computed")
        return value, list(zip(tape.gradient(value, variables), variables, strict=True))

    return differentiated


def implicit_gradients(f: Callable[..., tf.Tensor]) -> Callable[..., list]:
    return lambda *args, **kwargs: implicit_value_and_gradients(f)(*args, **kwargs)[1]


def value_and_gradients_function(f: Callable[..., Nest], params: Sequence | None = None) -> Callable[..., tuple]:
    """A function that gives `f`'s value, and its gradients for the arguments at these positions or of these names."""

    def differentiated(*args: TensorLike, dy: TensorLike | None = None) -> tuple:
        names = f.__code__.co_varnames if any(isinstance(one, str) for one in params or ()) else ()
        positions = [names.index(one) if isinstance(one, str) else one for one in params or range(len(args))]
        # An argument that is passed twice gets two gradients.
        given = [tf.identity(one) if at in positions else one for at, one in enumerate(args)]
        sources = [given[at] for at in positions]
        with tf.GradientTape() as tape:
            tape.watch([one for one in sources if one.dtype.is_floating or one.dtype.is_complex])
            value = f(*given)
        return value, tape.gradient(value, sources, None if dy is None else tf.convert_to_tensor(dy))

    return differentiated


def gradients_function(f: Callable[..., Nest], params: Sequence | None = None) -> Callable[..., list]:
    @functools.wraps(f)
    def differentiated(*args: TensorLike, dy: TensorLike | None = None) -> list:
        return value_and_gradients_function(f, params)(*args, dy=dy)[1]

    return differentiated


class RunningMean(tf.Module):
    """Call it with each batch of values. It sums in float64."""

    def __init__(
        self, name: str | None = None, dtype: DTypeLike = tf.float64, use_global_variables: bool = False
    ) -> None:
        super().__init__()
        self.numer = tf.Variable(0, False, name="numer", dtype=dtype)
        self.denom = tf.Variable(0, False, name="denom", dtype=dtype)

    def __call__(self, values: TensorLike, weights: TensorLike | None = None) -> Nest:
        items = tf.cast(tf.convert_to_tensor(values), self.numer.dtype)
        scale = tf.ones_like(items) if weights is None else tf.cast(weights, items.dtype)
        self.numer.assign_add(tf.reduce_sum(items * scale))
        self.denom.assign_add(tf.reduce_sum(scale))
        return values if weights is None else (values, weights)

    def result(self, write_summary: bool = True) -> tf.Tensor:
        return self.numer / self.denom

    def init_variables(self) -> None:
        self.numer.assign(0)
        self.denom.assign(0)


class RunningAccuracy(RunningMean):
    def __call__(self, labels: TensorLike, predictions: TensorLike, weights: TensorLike | None = None) -> Nest:  # type: ignore[override]
        tf.debugging.assert_equal(tf.shape(labels), tf.shape(predictions), "Shapes of labels and predictions differ")
        super().__call__(tf.equal(labels, predictions), weights)
        return (labels, predictions) if weights is None else (labels, predictions, weights)


def _unwrapped_variables(nest: Nest) -> Nest:
    """Keras 3 wraps its variables."""
    return tf.nest.map_structure(lambda one: one.value if isinstance(one, tf.keras.Variable) else one, nest)


def minimize(optimizer: Nest, loss: Callable[[], tf.Tensor], *args: Nest, **kwargs: Nest) -> None:
    """One step on the value of the function `loss`, for an optimizer of this module or of Keras."""
    if not isinstance(optimizer, tf.keras.optimizers.Optimizer):
        with gradient_tape():
            optimizer.minimize(loss(), *_unwrapped_variables(args), **_unwrapped_variables(kwargs))
        return
    with tf.GradientTape() as tape:
        value = loss()
    listed = args[0] if args else kwargs["var_list"]
    variables = tf.nest.flatten(listed() if callable(listed) else listed)
    optimizer.apply_gradients(zip(tape.gradient(value, variables), variables, strict=True))


def compute_gradients(optimizer: Nest, loss: Callable[[], tf.Tensor], *args: Nest, **kwargs: Nest) -> list[tuple]:
    with gradient_tape():
        return optimizer.compute_gradients(loss(), *_unwrapped_variables(args), **_unwrapped_variables(kwargs))


def apply_gradients(optimizer: Nest, grads_and_vars: Iterable[tuple], *args: Nest, **kwargs: Nest) -> None:
    """Lets an optimizer of this module update the variables of a Keras model."""
    pairs = list(grads_and_vars)
    is_keras = isinstance(optimizer, tf.keras.optimizers.Optimizer)
    optimizer.apply_gradients(pairs if is_keras else _unwrapped_variables(pairs), *args, **kwargs)
