"""What depends on what in a trace: its units, the values between them, and what each run executes."""
