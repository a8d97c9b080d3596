"""The named-entity task."""
