"""Edits in place: TensorFlow's names and arguments, and the code that only served a session."""
