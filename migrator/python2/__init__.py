"""The pass that turns Python 2 into Python 3."""
