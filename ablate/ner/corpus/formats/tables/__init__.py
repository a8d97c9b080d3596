"""Formats with a token in each row."""
