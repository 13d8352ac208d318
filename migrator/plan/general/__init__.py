"""The general form: builders stay whole, and the running program says what each step computes."""
