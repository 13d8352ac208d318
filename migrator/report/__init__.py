"""Presents a result: as text for a terminal, as JSON and SARIF for tools, and as a page for review."""
