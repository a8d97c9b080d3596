"""Tagging new text with a trained run."""
