"""Keras's layers as they were in a TensorFlow 1 graph."""
