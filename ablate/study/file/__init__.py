"""Reading a study file, and the schema of its keys."""
