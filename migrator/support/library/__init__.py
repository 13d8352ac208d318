"""Native versions of the layers, losses, cells and readers that TensorFlow 2 removed."""
