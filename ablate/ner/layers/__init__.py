"""The parts of a tagger. Each maps [tokens, width] to the same, given the batch, and has a `width`."""
