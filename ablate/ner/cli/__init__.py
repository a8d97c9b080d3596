"""The commands for taggers and corpora."""
