"""Reads the scores that a script prints, or writes to its result files."""
