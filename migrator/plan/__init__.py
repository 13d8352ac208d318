"""Decides what the migrated program looks like. `planner.py` lists the stages, and `data/` is what they give."""
