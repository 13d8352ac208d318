"""Which class gets each unit, and which step replaces each run."""
