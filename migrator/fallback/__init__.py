"""`--fallback compat`: moves refused programs to `tensorflow.compat.v1`, which runs TF1 graphs on TensorFlow 2."""

from migrator.fallback.programs import fall_back, mark_candidates

__all__ = ["fall_back", "mark_candidates"]
