"""Saving and restoring variables by name."""

from __future__ import annotations

import glob
import json
import os
import re
import tempfile
import time

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import types_pb2

from migrator.support.collections import global_variables
from migrator.support.hints import IntLike, Nest
from migrator.support.replay import once

CHECKPOINT_FORMAT = 1


class CheckpointReader:  # bundle: members in use
    """Reads by variable name, from a file that `Checkpoints` wrote or from one of TensorFlow 1."""

    def __init__(self, path: str | os.PathLike) -> None:
        path = os.fspath(path)
        if tf.io.gfile.isdir(path) and tf.io.gfile.exists(f"{path}.index"):  # TF2 would look for the folder's latest
            self._copy = tempfile.TemporaryDirectory()
            for file in [f"{path}.index", *tf.io.gfile.glob(f"{path}.data-*")]:
                tf.io.gfile.copy(file, os.path.join(self._copy.name, f"copy.{file.rpartition('.')[2]}"))
            path = os.path.join(self._copy.name, "copy")
        self._reader = tf.train.load_checkpoint(path)
        self._keys = {key: key for key in self._reader.get_variable_to_shape_map()}
        value = "/.ATTRIBUTES/VARIABLE_VALUE"
        if f"format_version{value}" in self._keys:
            version = self._reader.get_tensor(f"format_version{value}")
            if version > CHECKPOINT_FORMAT:
                raise ValueError(f"{path} has format {version}, but this code reads only up to {CHECKPOINT_FORMAT}")
            # An object path spells a slash as ".S", and a dot as "..".
            escaped = {key.split("/")[1]: key for key in self._keys if key.startswith("named/")}
            self._keys = {re.sub(r"\.[.S]", lambda m: m[0][1].replace("S", "/"), e): key for e, key in escaped.items()}

    def has_tensor(self, name: str) -> bool:
        return name in self._keys

    def get_tensor(self, name: str) -> np.ndarray:
        if name not in self._keys:
            raise tf.errors.NotFoundError(None, None, f"Key {name} not found in checkpoint")
        return self._reader.get_tensor(self._keys[name])

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        shapes = self._reader.get_variable_to_shape_map()
        return {name: shapes[key] for name, key in self._keys.items()}

    def get_variable_to_dtype_map(self) -> dict[str, tf.DType]:
        dtypes = self._reader.get_variable_to_dtype_map()
        return {name: dtypes[key] for name, key in self._keys.items()}

    def debug_string(self) -> bytes:
        """A line for each variable, with its type and shape."""
        shapes, dtypes = self.get_variable_to_shape_map(), self.get_variable_to_dtype_map()
        kinds = {name: types_pb2.DataType.Name(dtype.as_datatype_enum) for name, dtype in dtypes.items()}
        lines = (f"{name} ({kinds[name]}) [{','.join(map(str, shapes[name]))}]\n" for name in sorted(shapes))
        return "".join(lines).encode()


def load_checkpoint(ckpt_dir_or_file: str | os.PathLike) -> CheckpointReader:
    return CheckpointReader(ckpt_dir_or_file)


def load_variable(ckpt_dir_or_file: str | os.PathLike, name: str) -> np.ndarray:
    return CheckpointReader(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: str | os.PathLike) -> list[tuple[str, list[int]]]:
    return sorted(CheckpointReader(ckpt_dir_or_file).get_variable_to_shape_map().items())


def _by_name(var_list: Nest) -> dict[str, tf.Variable]:
    if isinstance(var_list, dict):
        named = dict(var_list)
        if len({id(one) for one in named.values()}) < len(named):
            raise ValueError("a variable cannot be saved under two names")
        return named
    named = {}
    for one in tf.nest.flatten(list(var_list)):
        if named.setdefault(one.name.removesuffix(":0"), one) is not one:
            raise ValueError(f"two variables have the name {one.name}")
    return named


class VariableCheckpoints:  # bundle: members in use
    """Saves variables with `tf.train.Checkpoint`, and restores them from its files or from TensorFlow 1's.

    It deletes only files that it wrote itself.
    """

    def __init__(
        self,
        var_list: Nest,
        reshape: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
    ) -> None:
        self.named = _by_name(var_list)
        self.reshape, self.max_to_keep = reshape, max_to_keep
        self.pad_step_number, self.save_relative_paths = pad_step_number, save_relative_paths
        self._keep_every = keep_checkpoint_every_n_hours * 3600
        self._keep_after = time.monotonic() + self._keep_every
        self._written: dict[str, float] = {}  # the time of each path, oldest first

    _max_to_keep = property(lambda self: self.max_to_keep)  # bundle: for the project

    @property
    def last_checkpoints(self) -> list[str]:
        return list(self._written)

    def recover_last_checkpoints(self, checkpoint_paths: list[str]) -> None:
        """Count these files of an earlier run towards `max_to_keep`."""
        self._written.clear()
        self._written.update({path: 0.0 for path in checkpoint_paths if os.path.exists(f"{path}.index")})

    def set_last_checkpoints(self, last_checkpoints: list[str]) -> None:
        self.set_last_checkpoints_with_time([(path, float("inf")) for path in last_checkpoints])

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: list[tuple[str, float]]) -> None:
        """The times are those of `time.time`."""
        self._written.clear()
        offset = time.monotonic() - time.time_ns() / 1e9
        self._written.update({path: written_at + offset for path, written_at in last_checkpoints_with_time})

    def save(
        self,
        save_path: str | os.PathLike,
        global_step: IntLike | None = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str:
        """Write a checkpoint and return its path."""
        path = os.fspath(save_path)
        if global_step is not None:
            path += f"-{int(global_step):08d}" if self.pad_step_number else f"-{int(global_step)}"
        version = tf.Variable(CHECKPOINT_FORMAT, trainable=False, name="tf_support")
        tf.train.Checkpoint(format_version=version, named=dict(self.named)).write(path)
        if write_meta_graph:  # There is no graph to put in it, but scripts look for this file before they resume.
            open(f"{path}.{meta_graph_suffix}", "wb").close()
        if write_state:
            if self.max_to_keep:
                self._written.pop(path, None)
                self._written[path] = time.monotonic()
            excess = self.last_checkpoints[: -self.max_to_keep][:1] if self.max_to_keep else []  # one for each save
            expired = {old: self._written.pop(old) for old in excess}
            self._write_state(path, latest_filename or "checkpoint")
            for old, written_at in expired.items():
                self._retire(old, written_at)
        return path

    def _write_state(self, path: str, filename: str) -> None:
        """Write the file that `tf.train.latest_checkpoint` reads."""
        folder = os.path.dirname(path)
        entries = [("model_checkpoint_path", path)]
        entries += [("all_model_checkpoint_paths", one) for one in self.last_checkpoints]
        entries += [("all_model_checkpoint_paths", path)] * (self.last_checkpoints[-1:] != [path])
        state = os.path.join(folder, filename)
        with open(f"{state}.tmp", "w", encoding="utf-8") as file:
            for key, one in entries:
                if self.save_relative_paths or not os.path.isabs(one):
                    one = os.path.relpath(one, folder or ".")
                file.write(f"{key}: {json.dumps(one, ensure_ascii=False)}\n")
        os.replace(f"{state}.tmp", state)

    def _retire(self, path: str, written_at: float) -> None:
        if written_at > self._keep_after:
            self._keep_after += self._keep_every
            return
        for suffix in (".index", ".meta", ".data-?????-of-?????"):
            for file in glob.glob(glob.escape(path) + suffix):
                os.remove(file)

    def restore(self, save_path: str | os.PathLike) -> None:
        """Load every variable, or raise and change none."""
        if save_path is None or not (os.path.isfile(f"{save_path}.index") or os.path.isfile(save_path)):
            raise ValueError(f"The passed save_path is not a valid checkpoint: {save_path}")
        reader = CheckpointReader(save_path)
        values = {name: reader.get_tensor(name) for name in self.named}
        dtypes = reader.get_variable_to_dtype_map()
        for name, one in self.named.items():
            if self.reshape:
                values[name] = np.reshape(values[name], one.shape)
            shape = np.shape(values[name])
            if dtypes[name] != one.dtype or not one.shape.is_compatible_with(shape):
                message = f"{name} is {one.dtype.name} {one.shape}, but {dtypes[name].name} {shape} in the checkpoint"
                raise tf.errors.InvalidArgumentError(None, None, message)
        for name, one in self.named.items():
            one.assign(values[name])
            if hasattr(one, "mark_initialized"):
                one.mark_initialized(True)


class Checkpoints(VariableCheckpoints):
    """With the arguments of TensorFlow 1's `Saver`. By default it covers the global variables that exist by now."""

    def __init__(
        self,
        var_list: Nest = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: object = None,
        builder: object = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = 2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if saver_def or builder or defer_build:
            raise NotImplementedError("`saver_def`, `builder` and `defer_build` are not supported")
        options = (reshape, max_to_keep, keep_checkpoint_every_n_hours, pad_step_number, save_relative_paths)
        super().__init__(global_variables() if var_list is None else var_list, *options)
        if not self.named and not allow_empty:
            raise ValueError("No variables to save")
        self._written = once(dict)  # shared with the copies that later traces construct
