"""From a study's `datasets` to splits in the store."""
