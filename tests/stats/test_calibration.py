"""Quick versions of benchmarks/calibration.py. They catch a gross error; the benchmark measures the rates."""

import pytest

from benchmarks.calibration import cases, rules

CASES = cases()


def of_kind(kind):
    return [case for case in CASES if case.kind == kind]


@pytest.mark.parametrize(
    "kind",
    [
        "difference",
        "margin",
        "any verdict",
        "no warning",
        "family",
        "pooled",
        "heterogeneity",
        "effect",
        "looks",
    ],
)
def test_false_claims_are_rare_and_true_ones_are_found(kind):
    false = {case.name: case.rate(case.false_at, 150) for case in of_kind(kind)}
    power = [case.rate(case.true_at, 20) for case in of_kind(kind) if case.true_at is not None]
    assert max(false.values()) < 11, false
    assert sum(false.values()) / len(false) < 6.5, false
    assert not power or sum(power) / len(power) > 40


def test_the_simulations_expose_the_tests_that_are_not_used():
    false = {case.name: case.rate(0, 300) for case in of_kind("not used")}
    assert min(false.values()) > 7, false


def test_counting_the_noise_once_finds_more_at_five_seeds():
    five = [row for row in rules(80) if row["gain"] and "5 seeds" in row["case"]]
    assert all(row["ours"] == row["no caution"] for row in five)
    assert sum(row["ours"] for row in five) > sum(row["twice"] for row in five)
