"""Checks the rewritten text. A failure here is a refusal, never output."""
