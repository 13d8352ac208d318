"""Taking some variables' values from another model's checkpoint."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping

import tensorflow as tf

from migrator.support.checkpoints import CheckpointReader, VariableCheckpoints
from migrator.support.hints import Nest
from migrator.support.replay import once
from migrator.support.store import current_store
from migrator.support.updates import Update


def _mapped_variables(source: str, target: Nest) -> Iterator[tuple[str, tf.Variable]]:
    """The variables that one entry of an assignment map stands for, each with its name in the checkpoint."""
    shared = current_store().shared
    if not isinstance(target, str):
        yield from ((source, one) for one in tf.nest.flatten(target))
    elif target in shared:
        yield source, shared[target]
    elif not source.endswith("/"):
        raise ValueError(f"{target} is no variable, so {source} must be a scope that ends in a slash")
    else:
        scope = target[: target.rfind("/") + 1].lstrip("/")
        for name in sorted(name for name in shared if name.startswith(scope)):
            yield source.lstrip("/") + name.removeprefix(scope), shared[name]


def init_from_checkpoint(ckpt_dir_or_file: str | os.PathLike, assignment_map: Mapping[str, Nest]) -> None:
    """Give variables their values in a checkpoint, now and at each later initialization.

    The map leads from a name or a scope in the checkpoint to a variable, its name, or a scope.
    """

    def start_from_file() -> None:
        reader = CheckpointReader(ckpt_dir_or_file)
        for name, one in [pair for entry in assignment_map.items() for pair in _mapped_variables(*entry)]:
            if not reader.has_tensor(name):
                raise ValueError(f"Tensor {name} is not found in {ckpt_dir_or_file} checkpoint")
            one.assign(reader.get_tensor(name))
            one.draw, one.unused_draw = lambda name=name: reader.get_tensor(name), None

    once(start_from_file)


def _by_stored_name(model_path: str, var_list: Nest, ignore_missing_vars: bool) -> dict[str, tf.Variable]:
    named = var_list if isinstance(var_list, dict) else {one.op.name: one for one in var_list}
    reader = CheckpointReader(model_path) if ignore_missing_vars else None
    return {name: one for name, one in named.items() if reader is None or reader.has_tensor(name)}


def assign_from_checkpoint(model_path: str, var_list: Nest, ignore_missing_vars: bool = False) -> tuple[Update, dict]:
    """An effect that gives these variables the values that the checkpoint has now, and its feed, which is empty."""

    def read() -> list[tuple[tf.Variable, Nest]]:
        reader, named = CheckpointReader(model_path), _by_stored_name(model_path, var_list, ignore_missing_vars)
        return [(one, tf.constant(reader.get_tensor(name))) for name, one in named.items()]

    def assign() -> None:
        for one, value in values:
            one.assign(value)

    with tf.init_scope():
        values = once(read)
    return Update(assign), {}


def assign_from_checkpoint_fn(
    model_path: str, var_list: Nest, ignore_missing_vars: bool = False, reshape_variables: bool = False
) -> Callable[..., None] | None:
    """A function that restores these variables, or None if the checkpoint has none of them."""
    if not var_list:
        raise ValueError("var_list cannot be empty")
    named = _by_stored_name(model_path, var_list, ignore_missing_vars)
    return (lambda session=None: VariableCheckpoints(named, reshape_variables).restore(model_path)) if named else None
