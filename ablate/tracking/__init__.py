"""Mirroring runs to an experiment tracker. The store stays the record."""
