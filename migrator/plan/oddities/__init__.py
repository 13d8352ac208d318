"""Where a result came from an oddity of TensorFlow 1 that migrated code does not imitate. Each gives a warning."""
