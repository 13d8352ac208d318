"""The text of the new methods and classes, and where they go."""
