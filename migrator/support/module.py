"""The base of model classes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from migrator.support.replay import Record


class _Assignable:
    """A property that gives way to an attribute of the same name."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else self.compute(instance)


def _held_by(value: Any, seen: set[int]) -> Iterator[Any]:
    """The variables and modules that can be reached from a value."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, (tf.Variable, tf.Module)):
        yield value
    if isinstance(value, (tf.Module, Record)):
        value = vars(value)
    if isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _held_by(item, seen)


class Module(tf.Module):
    """A `tf.Module` that leaves its lists and dicts as they are, reserves no names, and needs no `__init__` call."""

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, (tf.Variable, tf.Module)):
            super().__setattr__(name, value)
        else:
            object.__setattr__(self, name, value)

    def _held(self, kind: type) -> tuple[Any, ...]:
        return tuple(item for item in _held_by(self, set()) if isinstance(item, kind) and item is not self)

    name = _Assignable(lambda self: vars(self).get("_name", type(self).__name__))
    name_scope = _Assignable(lambda self: tf.name_scope(self.name))
    submodules = _Assignable(lambda self: self._held(tf.Module))
    variables = _Assignable(lambda self: self._held(tf.Variable))
    trainable_variables = _Assignable(lambda self: tuple(v for v in self._held(tf.Variable) if v.trainable))
    non_trainable_variables = _Assignable(lambda self: tuple(v for v in self._held(tf.Variable) if not v.trainable))
