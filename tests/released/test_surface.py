"""A program written against a release keeps working. Lines are added to `surface.txt`, and never changed."""

from tests.released.surface import facts, released


def test_all_that_a_release_offered_is_still_offered():
    promised = released()
    assert {fact.split()[0] for fact in promised} == {"command", "key", "python", "report", "json"}
    assert sorted(promised - facts()) == []
