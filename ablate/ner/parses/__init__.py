"""Dependency trees, from a spaCy pipeline or from the corpus."""
