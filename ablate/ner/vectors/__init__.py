"""Word vectors: reading, fitting and storing them."""
