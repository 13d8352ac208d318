"""Names for the kinds of value that TensorFlow 1's functions took."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

TensorLike = tf.Tensor | tf.Variable | np.ndarray | float | Sequence
IntLike = tf.Tensor | int
BoolLike = tf.Tensor | bool
ShapeLike = tf.TensorShape | tf.Tensor | Sequence[int | None]
DTypeLike = tf.DType | np.dtype | type | str
Sizes = int | Sequence[int]  # one number for all axes, or one for each
Gradient = tf.Tensor | tf.IndexedSlices
TensorFunction = Callable[[tf.Tensor], tf.Tensor]
InitializerLike = TensorLike | Callable[..., tf.Tensor]
Nest = Any  # a value, or lists, tuples and dicts of values to any depth
