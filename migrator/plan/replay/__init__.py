"""What it takes for code that ran once to run in every step: effects, guards, host work and variables."""
