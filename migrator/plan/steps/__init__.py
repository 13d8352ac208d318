"""What each step computes and takes, and how its run reaches it."""
