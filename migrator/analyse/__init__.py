"""Interprets a program abstractly, and records what each statement reads, makes and runs."""
