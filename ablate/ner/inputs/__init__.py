"""From a study's names and files to the tensors of a batch."""
