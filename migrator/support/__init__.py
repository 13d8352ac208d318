"""What TensorFlow 2 removed, in plain TensorFlow 2. `write/bundle.py` copies the parts that a project uses."""
