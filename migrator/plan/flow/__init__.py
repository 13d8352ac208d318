"""What depends on what: the units of a program, the values between them, and what each run demands."""
