"""What a report says of taggers alone."""
