"""Layers that turn vectors into tags."""
