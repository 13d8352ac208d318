"""One transformer for each concern of the plan, and two that finish their work."""
