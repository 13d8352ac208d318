"""The classes that get the methods, what they keep in attributes, and where new ones go."""
