"""All that knows of Weights & Biases."""
