"""One module per file format. Each escapes all text, so that names and tokens stay text."""
