"""Cuts the steps into methods, and names those and their locals."""
