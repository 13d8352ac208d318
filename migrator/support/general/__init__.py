"""The general form: builders that stay whole, and steps that take the handles of their outputs."""
