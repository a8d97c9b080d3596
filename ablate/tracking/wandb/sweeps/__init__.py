"""W&B sweep files, with W&B's agents or with no server."""
