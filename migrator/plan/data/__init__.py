"""The plan: typed data that cannot be changed. It names parts of the source by their `ast` nodes, and holds no code."""
