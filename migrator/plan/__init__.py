"""Decides what the migrated program looks like: its modules, methods and steps, and each edit that leads there."""
