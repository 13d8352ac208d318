"""Plans for programs that have no run to cut a step for: eager ones, and those that an estimator drives."""
