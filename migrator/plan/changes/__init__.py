"""The changes to code that stays where it is, by concern."""
