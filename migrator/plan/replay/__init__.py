"""TensorFlow 1 ran graph code once, and a step runs it for every trace. This finds what must not happen again."""
