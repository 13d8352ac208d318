"""Ties variables to the module that makes or uses them, so that checkpoints and SavedModels hold them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import tensorflow as tf

from migrator.support.creation import unused_name, whole_variable


class TraceCache(dict):
    """Holds what belongs to traces. A copy of its module starts with an empty one."""

    def __deepcopy__(self, memo: dict[int, object]) -> TraceCache:
        return TraceCache()


def holds_state(value: object) -> bool:
    kinds = (tf.Variable, tf.Module, tf.random.Generator, tf.saved_model.experimental.TrackableResource)
    return isinstance(value, kinds)


def own(module: tf.Module, key: str, value: object) -> None:
    """Make the module track a value. If a checkpoint was restored earlier, the value is filled from it now."""
    if "_made_variables" not in vars(module):
        module._made_variables = tf.Module()
    setattr(module._made_variables, unused_name(key, vars(module._made_variables)), value)


def held_by(value: object, seen: set[int]) -> Iterator[tf.Variable | tf.Module]:
    """The variables and modules that can be reached from a value."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, (tf.Variable, tf.Module)):
        yield value
    if isinstance(value, tf.Module):
        value = vars(value)
    if isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from held_by(item, seen)


class _Used(tf.Module):
    """Variables that a module's steps use and that were made elsewhere, by name."""

    def __deepcopy__(self, memo: dict[int, object]) -> _Used:
        return _Used()  # The copy's code finds the originals, if they are globals.


def adopt(module: object, trace: tf.types.experimental.ConcreteFunction) -> None:
    """Let a module own the variables, lookup tables, iterators and queues that one of its steps uses."""
    owners = (getattr(handle, "_parent_trackable", object)() for handle in trace.captured_inputs)
    resources = (one for one in owners if isinstance(one, tf.saved_model.experimental.TrackableResource))
    adopt_state(module, [*map(whole_variable, trace.variables), *resources])


def adopt_state(module: object, used: Iterable[tf.Variable]) -> None:
    if not isinstance(module, tf.Module):
        return
    list(held_by(module, held := set[int]()))
    for one in (one for one in used if id(one) not in held):
        held.add(id(one))
        if "_used_variables" not in vars(module):
            module._used_variables = _Used()
        name = (one.name or "table").removesuffix(":0")
        setattr(module._used_variables, unused_name(name, vars(module._used_variables)), one)
