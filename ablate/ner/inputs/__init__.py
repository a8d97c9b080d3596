"""From sentences to the tensors of a batch."""
