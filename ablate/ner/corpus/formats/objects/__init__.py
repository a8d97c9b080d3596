"""Formats made of JSON objects."""
