"""How runs are run. Knows no task."""
