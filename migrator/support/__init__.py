"""What TensorFlow 2 removed, in plain TensorFlow 2. `migrator.bundle` copies the parts that a project uses into it."""
