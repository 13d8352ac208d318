"""The base of model classes."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

import tensorflow as tf

from migrator.support.ownership import TraceCache, adopt, held_by, holds_state
from migrator.support.replay import running


class _Assignable:
    """A property that gives way to an attribute of the same name."""

    def __init__(self, compute: Callable[[Any], object]) -> None:
        self.compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self if instance is None else self.compute(instance)


def _leaves(path: str, value: object, outer: tuple[int, ...] = ()) -> Iterator[tuple[str, object]]:
    """What holds state in a nest, each with its path. A nest may contain itself."""
    if holds_state(value):
        yield path, value
    elif isinstance(value, (dict, list, tuple)) and id(value) not in outer:
        for position, (key, item) in enumerate(value.items() if isinstance(value, dict) else enumerate(value)):
            yield from _leaves(f"{path}/{key if isinstance(key, str) else position}", item, (*outer, id(value)))


def _share_leftovers(value: object, memo: dict, seen: set[int]) -> None:
    """Tell `deepcopy` to pass over what it cannot copy: tensors that a trace left behind, datasets and open files."""
    if id(value) in seen or isinstance(value, (type, ModuleType, tf.Variable, TraceCache)):
        return
    seen.add(id(value))
    if tf.is_symbolic_tensor(value) or isinstance(value, (tf.data.Dataset, tf.io.TFRecordWriter)):
        memo[id(value)] = value
    elif inspect.ismethod(value):
        _share_leftovers(value.__self__, memo, seen)
    elif not isinstance(value, tf.types.experimental.PolymorphicFunction):
        parts = getattr(value, "__dict__", {}) if not isinstance(value, (dict, list, tuple)) else value
        for part in parts.values() if isinstance(parts, dict) else parts:
            _share_leftovers(part, memo, seen)


class Module(tf.Module):
    """A `tf.Module` that also owns the variables which its `__init__` makes through helpers, and those its steps use.

    It leaves its lists and dicts as they are, reserves no names, and needs no `__init__` call.
    """

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        construct = cls.__init__

        @functools.wraps(construct)
        def owning(self: Module, /, *args: object, **kwargs: object) -> None:
            with running(constructing=self):
                construct(self, *args, **kwargs)

        if "__init__" in vars(cls):
            type.__setattr__(cls, "__init__", owning)

    def __setattr__(self, name: str, value: object) -> None:
        if holds_state(value):
            super().__setattr__(name, value)
        else:
            object.__setattr__(self, name, value)

    def __deepcopy__(self, memo: dict) -> Module:
        _share_leftovers(self, memo, set())
        twin: tf.Module = object.__new__(type(self))
        memo[id(self)] = memo["model"] = twin  # "model" tells layers to copy their variables too
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def _adopt_from_steps(self, untraced_too: bool) -> dict[str, Exception]:
        """Gives the steps that cannot be traced, as happens to one that the options leave out."""
        failures = {}
        names = {name for holder in (self, *type(self).__mro__) for name in vars(holder)}  # `dir` may run properties
        for name in () if tf.inside_function() else sorted(names):
            if isinstance(inspect.getattr_static(self, name, None), tf.types.experimental.PolymorphicFunction):
                step = getattr(self, name)
                if step.experimental_get_tracing_count() or (untraced_too and step.input_signature is not None):
                    try:
                        with ThreadPoolExecutor() as pool:  # A restore stops every tape in its thread.
                            for trace in pool.submit(step._list_all_concrete_functions).result():
                                adopt(self, trace)
                    except Exception as failure:
                        failures[name] = failure
        return failures

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: object) -> dict[str, object]:
        """TensorFlow asks for these before it saves or restores."""
        failures = self._adopt_from_steps(untraced_too=True)
        for name, failure in failures.items() if save_type == "savedmodel" else ():
            tf.get_logger().warning("The export leaves out `%s`, which cannot be traced: %r", name, failure)
        self._untraceable = frozenset(failures)
        children = super()._trackable_children(save_type, **kwargs)
        for name, value in vars(self).items():
            if name not in children and not name.startswith("_self_"):  # TensorFlow's own bookkeeping
                children.update(_leaves(name, value))
        return children

    def __dir__(self) -> list[str]:
        """An export traces each step that is listed here."""
        return [name for name in super().__dir__() if name not in vars(self).get("_untraceable", ())]

    def _held(self, kind: type) -> tuple:
        self._adopt_from_steps(untraced_too=False)
        return tuple(item for item in held_by(self, set()) if isinstance(item, kind) and item is not self)

    name = _Assignable(lambda self: vars(self).get("_name", type(self).__name__))
    name_scope = _Assignable(lambda self: tf.name_scope(self.name))
    submodules = _Assignable(lambda self: self._held(tf.Module))
    variables = _Assignable(lambda self: self._held(tf.Variable))
    trainable_variables = _Assignable(lambda self: tuple(v for v in self._held(tf.Variable) if v.trainable))
    non_trainable_variables = _Assignable(lambda self: tuple(v for v in self._held(tf.Variable) if not v.trainable))
