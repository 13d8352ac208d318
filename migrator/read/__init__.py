"""Finds a project's Python files and turns each into plain text, or into a finding that says why not."""
