"""Layers that read the whole sentence."""
