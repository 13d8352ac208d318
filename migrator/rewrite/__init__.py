"""Carries out the plan on the text. Whatever no edit touches keeps its bytes."""
