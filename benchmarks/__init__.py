"""Speed as ratios, both sides measured in one run. docs/performance.md gives the method."""
