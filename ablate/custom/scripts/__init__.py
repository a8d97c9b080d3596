"""Any command or Python function as a run. Nothing here imports torch, or the user's code."""
