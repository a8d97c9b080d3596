"""A study's stored runs: choosing and checking them, cleaning and merging."""
