"""The `Pass` base class, plugins, and the passes that repair code. Importing this package does not load libcst."""
