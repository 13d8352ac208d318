"""A trainer for the `model_fn` and `input_fn` of an estimator."""
