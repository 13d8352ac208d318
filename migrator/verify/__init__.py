"""Runs a program before and after its migration, and compares the numbers. Nothing else runs the user's code."""
