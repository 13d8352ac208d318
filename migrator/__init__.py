"""Migrates TensorFlow 1 graph code to native TensorFlow 2."""

__version__ = "0.1.0"
