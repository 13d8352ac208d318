"""Passes: the steps of a migration, built in or a user's own. Importing this package does not load libcst."""
