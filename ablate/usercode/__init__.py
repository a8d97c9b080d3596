"""Users' own code: finding it, copying it into the store, and importing it from there."""
