"""Layers that pass messages along a sentence's graph."""
