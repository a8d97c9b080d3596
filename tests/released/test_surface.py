"""A program written against a release keeps working. Lines are added to `surface.txt`, and never changed."""

from tests.released.surface import facts, released

CHANGED = {"key search.warmup is by default 5"}
"""A search that began with this default keeps it: see tests/search/test_warmup.py."""


def test_all_that_a_release_offered_is_still_offered():
    promised = released()
    assert {fact.split()[0] for fact in promised} == {"command", "key", "python", "report", "json"}
    assert promised - facts() == CHANGED
