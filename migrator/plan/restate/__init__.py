"""Rewordings that keep the TensorFlow 1 meaning and suit the plan better. After each, the analysis starts again."""
