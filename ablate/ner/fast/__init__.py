"""Faster stand-ins for parts of PyTorch on a CPU."""
