"""The file that tells TensorBoard's projector which variables are embeddings."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Iterator
from typing import Any

import tensorflow as tf


class _Message:
    """Fields that print in the text format of protocol buffers."""

    __slots__: tuple[str, ...] = ()

    def __init__(self, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self, name, value)

    def _lines(self) -> Iterator[str]:
        for name in self.__slots__:
            value = getattr(self, name, "")
            for one in value if isinstance(value, list) else [value]:
                if not isinstance(one, _Message):
                    yield from [f"{name}: {json.dumps(one, ensure_ascii=False, default=int)}"] * (one != "")
                elif inner := [f"  {line}" for line in one._lines()]:
                    yield from (f"{name} {{", *inner, "}")

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())


class _Sprite(_Message):
    __slots__ = ("image_path", "single_image_dim")


class _EmbeddingInfo(_Message):
    __slots__ = ("tensor_name", "metadata_path", "bookmarks_path", "tensor_shape", "sprite", "tensor_path")


class _Embeddings(list):
    def add(self, **fields: Any) -> Any:
        self.append(_EmbeddingInfo(**{"tensor_shape": [], "sprite": _Sprite(single_image_dim=[]), **fields}))
        return self[-1]


class ProjectorConfig(_Message):
    __slots__ = ("model_checkpoint_path", "embeddings", "model_checkpoint_dir")

    def __init__(self, **fields: Any) -> None:
        super().__init__(embeddings=_Embeddings(), **fields)


def visualize_embeddings(summary_writer: Any, config: Any) -> None:
    """Each variable is named as `Checkpoints` stores it, since the projector reads it from there."""
    written = copy.deepcopy(config)
    for one in written.embeddings:
        if getattr(one, "tensor_name", "") and not getattr(one, "tensor_path", ""):
            key = one.tensor_name.removesuffix(":0").replace(".", "..").replace("/", ".S")
            one.tensor_name = f"named/{key}/.ATTRIBUTES/VARIABLE_VALUE"
    with tf.io.gfile.GFile(os.path.join(summary_writer.get_logdir(), "projector_config.pbtxt"), "w") as file:
        file.write(str(written))
