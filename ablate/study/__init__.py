"""What to run and what came back. Knows no task and imports no torch."""
