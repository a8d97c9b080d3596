"""A study as files that work in another place: the recipe in a report, and a pack for a co-author."""
