"""Calls one signature of a SavedModel on host values."""

from __future__ import annotations

import os
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from migrator.support.hints import TensorLike


class SavedModelPredictor:
    def __init__(self, export_dir: str | bytes | os.PathLike, signature_def_key: str | None = None) -> None:
        self._model = tf.saved_model.load(os.fsdecode(export_dir))  # It owns the variables.
        self._function = self._model.signatures[signature_def_key or "serving_default"]
        self.feed_tensors = self._function.structured_input_signature[1]
        self.fetch_tensors = self._function.structured_outputs

    def __call__(self, input_dict: Mapping[str, TensorLike]) -> dict[str, np.ndarray]:
        given = {key: tf.constant(value, self.feed_tensors[key].dtype) for key, value in input_dict.items()}
        return {key: value.numpy() for key, value in self._function(**given).items()}
