"""Effects that are described in one place, and run only by the steps that ask for them."""

from __future__ import annotations

import contextlib
import contextvars
import operator
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from migrator.support.hints import DTypeLike, Nest
from migrator.support.replay import part_record, replaying, step_state

_prerequisites: contextvars.ContextVar[tuple[Any, ...]] = contextvars.ContextVar("prerequisites", default=())


def _on_value(operation: Callable[[Any, Any], Any]) -> tuple[Nest, Nest]:
    """An operator of `Update` and its mirror image."""
    return (lambda self, other: operation(self(), other)), (lambda self, other: operation(other, self()))


class Update:
    """A postponed effect. Calling it, or using it as a tensor, runs it if it has not run yet, and gives its value."""

    is_update = True
    __array_priority__ = 100

    def __new__(cls, effect: Callable[[], Any] | None = None) -> Any:
        postpone = (step_state() or {}).get("postpone")  # A `@builder` keeps its effects itself.
        return postpone(effect) if postpone else super().__new__(cls)

    def __init__(self, effect: Callable[[], Any]) -> None:
        self._effect = effect
        self._after = _prerequisites.get()
        self._record = part_record(getattr(effect, "__code__", "update"))
        self._result: list[Any] = []
        if (step_state() or {}).get("is_build"):
            self()  # a build runs nothing, and the effect may have variables to create

    def __call__(self) -> Nest:
        if not self._result:
            run_updates(self._after)
            with replaying(self._record):
                value = self._effect()
            self._result.append(value() if getattr(value, "is_update", False) else value)
        return self._result[0]

    def __tf_tensor__(self, dtype: DTypeLike | None = None, name: str | None = None) -> tf.Tensor:
        return tf.convert_to_tensor(self(), dtype)

    @property
    def op(self) -> Update:
        """The effect without its value."""
        return group(self)

    __add__, __radd__ = _on_value(operator.add)
    __sub__, __rsub__ = _on_value(operator.sub)
    __mul__, __rmul__ = _on_value(operator.mul)
    __truediv__, __rtruediv__ = _on_value(operator.truediv)
    __floordiv__, __rfloordiv__ = _on_value(operator.floordiv)
    __mod__, __rmod__ = _on_value(operator.mod)
    __pow__, __rpow__ = _on_value(operator.pow)
    __matmul__, __rmatmul__ = _on_value(operator.matmul)
    __lt__, __gt__ = _on_value(operator.lt)
    __le__, __ge__ = _on_value(operator.le)
    __getitem__ = _on_value(operator.getitem)[0]
    shape = property(lambda self: self().shape)
    dtype = property(lambda self: self().dtype)

    def __neg__(self) -> Nest:
        return -self()

    def get_shape(self) -> tf.TensorShape:
        return self.shape


def run_updates(*nests: Nest) -> None:
    """Run each update in the nests. Anything else in them has been computed already."""
    for nest in nests:
        if isinstance(nest, (dict, list, tuple, set)):
            run_updates(*(nest.values() if isinstance(nest, dict) else nest))
        elif getattr(nest, "is_update", False):
            nest()
        elif tf.is_symbolic_tensor(nest):
            tf.identity(nest)  # In a `@builder`, this is how one effect needs another.


def group(*inputs: Nest, name: str | None = None) -> Update:
    inputs = tuple(tf.nest.flatten(inputs))  # a list may grow before the group runs
    return Update(lambda: run_updates(inputs))


def no_op(name: str | None = None) -> Update:
    return Update(lambda: None)


@contextlib.contextmanager
def postponed_dependencies(control_inputs: Nest) -> Iterator[None]:
    """Updates made in the block run these first; nothing runs now. None drops the dependencies of outer blocks."""
    token = _prerequisites.set(() if control_inputs is None else (*_prerequisites.get(), *control_inputs))
    try:
        yield
    finally:
        _prerequisites.reset(token)


@contextlib.contextmanager
def control_dependencies(control_inputs: Nest) -> Iterator[None]:
    """Run the updates among `control_inputs`, then the block."""
    run_updates(_prerequisites.get(), *(control_inputs or ()))
    with (step_state() or {}).get("depending_on", contextlib.nullcontext)(control_inputs):  # in a `@builder`
        yield


def skip(*labels: str) -> None:
    """Leave out the effects with these labels for the rest of this step."""
    step = step_state()
    assert step is not None, "only a step can skip effects"
    step["skipped"] = labels


def unless_skipped(label: str, effect: Callable[[], Any], otherwise: Any = None) -> Nest:
    """Run `effect` now, or if this step skips it, give `otherwise`."""
    with replaying(part_record(label)):
        return otherwise if _is_skipped(label) or _skipping.get() else effect()


def _is_skipped(label: str) -> bool:
    return label in (step_state() or {}).get("skipped", ())


_skipping = contextvars.ContextVar("skipping", default=False)


@contextlib.contextmanager
def skippable(label: str) -> Iterator[None]:
    """A step that skips this label skips every `unless_skipped` effect within the block."""
    token = _skipping.set(_skipping.get() or _is_skipped(label))
    try:
        yield
    finally:
        _skipping.reset(token)
