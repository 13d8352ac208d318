"""Passes for half-migrated code: TensorFlow 1 habits inside TensorFlow 2 layers, modules and functions."""
